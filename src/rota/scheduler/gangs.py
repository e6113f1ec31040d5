"""Jobs as the scheduler knows them: what they ask for, and what they hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rota.lifecycle.model import Placement
from rota.scheduler.resources import BASIC, Need

Roles = tuple[tuple[Need, int], ...]
"""What each role's tasks need and how many they are, in file order."""


class Shape:
    """What a gang asks for. All the requests for the same share one, and what is learnt about it."""

    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self.needs = [need for need, count in roles for _ in range(count)]
        """One for each task."""
        self.counts = Counter(self.needs)
        self.charge = charge_of(self.counts)
        self.gpu = self.charge.get("gpu", 0)
        self.together = roles[0][0].constraints.together
        self.order = sorted(range(len(self.needs)), key=lambda at: _size(self.needs[at]), reverse=True)
        """The tasks' positions, the hardest to place first."""
        self.waiting = 0
        """How many requests."""
        self._variants: dict[frozenset[str], Shape] = {}

    def without(self, models: frozenset[str]) -> "Shape":
        """The same, but kept off these GPU models."""
        if not (models and self.gpu):
            return self
        if models not in self._variants:
            self._variants[models] = Shape(constrained(self.roles, barred=models))
        return self._variants[models]


@dataclass(eq=False, slots=True)
class Request:
    id: str
    queue: str
    user: str
    priority: int
    seq: int
    shape: Shape
    preemptible: bool = False
    timeout: float | None = None
    grace: float = 0
    evictions: int = 0
    is_due: bool = False
    """When it was submitted, its queue's guarantee had room for it and for all that waited before it."""
    passed_at: float | None = None
    """When a later job of its queue first went ahead of it."""
    reserved_at: float | None = None
    """When room was first reserved for it."""
    has_searched: bool = False
    """For victims."""
    had_turn: bool = False
    """It last started while it held a reservation, so it passed no other queue's job."""
    label: str | None = None
    """The queue that its job names, if that is not defined and so counts as the default one."""

    def name_for(self, queue: str) -> str:
        """What the members of `queue` may be told of it."""
        own = self.label or self.queue
        return f"job {self.id}" if own == queue else f"a job of the queue {own}"


@dataclass(eq=False, slots=True)
class Holding:
    request: Request
    tasks: Sequence[tuple[Need, Placement]]
    started_at: float
    ends_by: float | None = None
    """By its timeout and grace."""
    leaves_by: float | None = None
    """It is being stopped."""
    promised_until: float | None = None
    """It has not started: it waits for others to leave the room."""
    charge: Mapping[str, int] = field(default_factory=dict)
    size: float = 0
    """The largest part that it holds of any resource of the cluster's."""


def constrained(roles: Roles, **constraints: object) -> Roles:
    return tuple(
        (replace(need, constraints=replace(need.constraints, **constraints)), count)  # type: ignore[arg-type]
        for need, count in roles
    )


def charge_of(counts: Mapping[Need, int]) -> dict[str, int]:
    """The resources that these tasks ask for, and how much of each."""
    total: dict[str, int] = {}
    for need, count in counts.items():
        for resource, amount in (*zip(BASIC, (need.gpu, need.cpu, need.memory), strict=True), *need.others):
            if amount:
                total[resource] = total.get(resource, 0) + amount * count
    return {resource: total[resource] for resource in BASIC if resource in total} | total


def _size(need: Need) -> tuple[int, ...]:
    # A task that only some nodes suit must choose before the others fill them.
    choosy = len(need.constraints.labels) + bool(need.constraints.gpu_models)
    return choosy, need.gpu, len(need.others), need.cpu, need.memory
