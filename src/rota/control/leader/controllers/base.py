"""The reconciler drives sweeps, workflows, services and federated jobs through this one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rota.backends.protocol import PlacedBackend
from rota.control.leader.scheduling import Planner
from rota.lifecycle.model import Job, Placement
from rota.store.jobs.unit_of_work import UnitOfWork


@dataclass
class Pass:
    """A pass is one transaction of the reconciler, in which the controllers act."""

    changes: UnitOfWork
    now: float
    _planner: Planner
    _backend: PlacedBackend
    enqueue: Callable[[Sequence[str]], None]
    """This function queues jobs for a later pass."""
    placed: dict[str, tuple[Job, list[Placement], float | None]] = field(default_factory=dict)

    def changed(self, job: Job) -> None:
        """Tells the scheduler that the controller has changed this job."""
        self._planner.update(job, self.now)

    def begin(self, job: Job, placements: list[Placement]) -> bool:
        """Asks for an attempt to be rendered and begun after the commit. Returns False if a node has gone."""
        if not {each.node for each in placements} <= {node.name for node in self._backend.nodes()}:
            return False
        self.placed[job.id] = job, placements, job.placed_at
        return True


class Controller:
    """Moves on one kind of job. The reconciler calls these methods in order. Each is optional.

    Quick steps belong in the pass. A controller that must read metrics or the network is also a `Worker`,
    and does that on its own thread.
    """

    def close_attempt(self, job: Job, now: float) -> bool:
        """Returns True if it has decided what follows an attempt whose tasks are gone."""
        return False

    def reconcile(self, current: Pass, jobs: Sequence[Job]) -> None:
        """Acts on the jobs of the pass, once the backend's facts have been applied to them."""

    def reserve(self, job: Job, placements: list[Placement], now: float) -> bool:
        """Returns True if the job is to hold what the scheduler gave it, and not start yet."""
        return False

    def start_reserved(self, current: Pass) -> None:
        """Begins the attempts that have held a reservation, and may now use it."""

    def before_render(self, job: Job) -> None:
        """Prepares what an attempt needs beside its tasks, with no lock held. It may raise RotaError."""

    def may_begin(self, current: Pass, job: Job) -> bool:
        """Returns False if the attempt that has been rendered for the job must be dropped."""
        return True

    def before_sync(self, job: Job) -> None:
        """Runs after the commit, before the backend is told of the job."""

    def notice(self, jobs: Sequence[Job]) -> None:
        """Receives the jobs of each pass, as they were committed."""
