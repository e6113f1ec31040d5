"""Describes jobs as the scheduler sees them: what they request, and what is allocated to them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rota.lifecycle.model import Placement
from rota.scheduler.resources import BASIC, NodeState, ResourceRequest

Roles = tuple[tuple[ResourceRequest, int], ...]
"""Each role has the request of one task and a number of tasks. Roles are in file order."""


class Shape:
    """A shape is what all the tasks of a job request. Equal requests share one object."""

    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self.needs = [need for need, count in roles for _ in range(count)]
        self.counts = Counter(self.needs)
        self.charge = charge_of(self.counts)
        self.gpu = self.charge.get("gpu", 0)
        self.together = roles[0][0].constraints.together
        self.order = sorted(range(len(self.needs)), key=lambda at: _size(self.needs[at]), reverse=True)
        """The tasks' positions are sorted with the hardest to place first."""
        self.waiting = 0
        self._variants: dict[frozenset[str], Shape] = {}

    def without(self, models: frozenset[str]) -> "Shape":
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
    is_guaranteed: bool = False
    """At the job's submission, the queue's guarantee covered it and all the jobs that waited before it."""
    passed_at: float | None = None
    """A later job of the same queue first went ahead of this one at this time."""
    reserved_at: float | None = None
    """Capacity was first reserved for the job at this time."""
    has_searched: bool = False
    """A search for victims has been made for the job."""
    had_reservation: bool = False
    """The job last started while it held a reservation, so it passed no other queue's job."""
    label: str | None = None
    """The job names this queue, which is not defined and so counts as the default one."""

    def name_for(self, queue: str) -> str:
        """Returns how the job may be named to the members of `queue`."""
        own = self.label or self.queue
        return f"job {self.id}" if own == queue else f"a job of the queue {own}"


@dataclass(eq=False, slots=True)
class Allocation:
    request: Request
    tasks: Sequence[tuple[ResourceRequest, Placement]]
    started_at: float
    ends_by: float | None = None
    """The job's timeout and grace end it by this time."""
    leaves_by: float | None = None
    """The job is being stopped, and should be gone by this time."""
    nominated_until: float | None = None
    """The job is nominated: it has its nodes, and waits until this time for its victims to leave them."""
    charge: Mapping[str, int] = field(default_factory=dict)
    size: float = 0
    """The size is the job's dominant share: the largest part of any cluster resource that it holds."""

    def vacate(self, node_state: NodeState) -> None:
        """Frees what the job holds in this copy of a node's state."""
        for need, placement in self.tasks:
            if placement.node == node_state.node.name:
                node_state.release(need, placement.gpus)


def constrained(roles: Roles, **constraints: object) -> Roles:
    return tuple(
        (replace(need, constraints=replace(need.constraints, **constraints)), count)  # type: ignore[arg-type]
        for need, count in roles
    )


def charge_of(counts: Mapping[ResourceRequest, int]) -> dict[str, int]:
    total: dict[str, int] = {}
    for need, count in counts.items():
        for resource, amount in (*zip(BASIC, (need.gpu, need.cpu, need.memory), strict=True), *need.others):
            if amount:
                total[resource] = total.get(resource, 0) + amount * count
    return {resource: total[resource] for resource in BASIC if resource in total} | total


def _size(need: ResourceRequest) -> tuple[int, ...]:
    # A task that only some nodes suit must choose before the others fill them.
    choosy = len(need.constraints.labels) + bool(need.constraints.gpu_models)
    return choosy, need.gpu, len(need.others), need.cpu, need.memory
