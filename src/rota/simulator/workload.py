from dataclasses import dataclass, field

from rota.scheduler.requests import Roles
from rota.scheduler.resources import Node
from rota.spec.models import NativeSpec
from rota.spec.queues import QueueSpec

USUAL_GRACE: float = NativeSpec.model_fields["grace"].default


@dataclass(frozen=True, slots=True)
class Arrival:
    name: str
    queue: str
    submitted_at: float
    duration: float
    roles: Roles
    user: str = ""
    priority: int = 0
    preemptible: bool | None = None
    timeout: float | None = None
    grace: float = USUAL_GRACE


@dataclass
class Workload:
    nodes: list[Node] = field(default_factory=list)
    queues: dict[str, QueueSpec] = field(default_factory=dict)
    jobs: list[Arrival] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
