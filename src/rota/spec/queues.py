from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rota.spec.cluster import ONE_OR_MORE, DeviceName
from rota.spec.fields import (
    Duration,
    Identifier,
    Line,
    Section,
    Size,
    TimeLimit,
    in_any_case,
    reads,
    whole_number,
)
from rota.spec.models import Priority
from rota.spec.units import describe, parse_number

_Review = Literal["never", "always"]


def _parse_amount(value: object) -> float:
    expected = "a number from 0 to 10,000,000"
    if not 0 <= (amount := parse_number(value, expected)) <= 1e7:
        raise ValueError(f"expected {expected}, not {describe(value)}")
    return round(amount, 3)


Amount = Annotated[float, reads(_parse_amount, float)]


class Quota(Section):
    gpu: Amount | None = None
    cpu: Amount | None = None
    memory: Size | None = None
    gpu_models: dict[Line, Amount] = Field(default_factory=dict)
    """GPUs of one model, such as {A100: 8}."""
    devices: dict[DeviceName, Annotated[int, whole_number(0, 10**7)]] = Field(default_factory=dict)

    def entries(self) -> Iterator[tuple[str, float]]:
        basic = {"gpu": self.gpu, "cpu": self.cpu, "memory": self.memory}
        yield from ((name, amount) for name, amount in basic.items() if amount is not None)
        yield from ((f"gpu:{model}", amount) for model, amount in self.gpu_models.items())
        yield from self.devices.items()


class QueueSpec(Section):
    description: Line | None = None
    organisation: Identifier | None = None
    guarantee: Quota = Quota()
    """The resources that the queue can always have. They are lent to others while idle."""
    ceiling: Quota = Quota()
    user_limit: Quota = Quota()
    user_storage: Size | None = None
    weight: Annotated[Amount, Field(gt=0)] | None = None
    """The queue's relative share of idle resources. By default, its guaranteed GPUs."""
    min_priority: Priority | None = None
    max_priority: Priority | None = None
    max_time: TimeLimit | None = None
    max_grace: Duration = 300
    preemptible: bool | None = None
    """The default for the queue's jobs. If unset, it is true when any queue has a guarantee."""
    nodes: Annotated[list[Line], ONE_OR_MORE] = Field(default_factory=list)
    review: Annotated[_Review, in_any_case(_Review)] = "never"
    review_above_gpus: Amount | None = None
    shells_after_review: bool = False
    """Allows `rota exec` and `rota ssh` in a job that needed approval."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        ceiling = dict(self.ceiling.entries())
        for name, amount in self.guarantee.entries():
            if amount > ceiling.get(name, amount):
                advice = "lower one or raise the other"
                raise ValueError(f"its guarantee of {name} is above its ceiling; {advice}")
        if self.guarantee.gpu is not None and sum(self.guarantee.gpu_models.values()) > self.guarantee.gpu:
            raise ValueError("`guarantee.gpu` counts all models, so it cannot be less than their sum")
        least, most = self.min_priority, self.max_priority
        if least is not None and most is not None and least > most:
            raise ValueError("`min_priority` is above `max_priority`")
        return self


def preemptible_by_default(queues: Mapping[str, QueueSpec], name: str) -> bool:
    if name in queues and (chosen := queues[name].preemptible) is not None:
        return chosen
    return any(any(queue.guarantee.entries()) for queue in queues.values())


class SchedulerSettings(Section):
    half_life: TimeLimit = 86400
    """The half-life of the usage that fair share is based on."""
    patience: TimeLimit = 86400
    """A job that has been its queue's oldest for this long goes ahead of all others."""
    set_aside_for: Duration = 3600
    """A node that keeps losing jobs is quarantined for this long."""
