"""What the rest of the server asks of a backend."""

import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, NamedTuple, Protocol

from rota.backends.visits import Channel, Terminal
from rota.errors import Conflict
from rota.lifecycle.facts import Fact
from rota.lifecycle.federated.model import Reach
from rota.lifecycle.model import Job, RunKey, Task
from rota.scheduler.resources import Need, Node
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.problems import Problem
from rota.store.lease import Term
from rota.store.merging import Merged
from rota.wire import Check, ConfinedBy, ServerImage, VolumeInfo

Rendering = dict[str, Any]
"""What a backend made of an attempt. It is stored and shown to users, so it holds no secret."""

Report = Callable[[Sequence[Fact]], None]
"""May be called from any thread. With no facts, it says that the nodes have changed."""

WrittenArea = Literal["outputs", "checkpoints"]

KEY_WAS_LOST = "key_was_lost"
"""A rendering has this if its attempt's variables and secrets are gone, so that no more tasks can start."""


class Launch(NamedTuple):
    rendering: Rendering
    inherited: dict[str, str] | None
    """The submitter's environment."""
    secrets: dict[str, str]
    """The stored ones that the job names, and those that the backend made for the attempt."""


class Sample(NamedTuple):
    """What a task uses."""

    cpu: float
    memory: int
    gpu: float | None = None
    """How busy its GPUs are, in per cent."""
    gpu_memory: int | None = None
    busiest_gpu: float | None = None
    """None unless every one of its GPUs could be read."""
    is_active: bool | None = None
    """Whether it moves data, or keeps asking for a CPU. That is looked for in jobs with an `idle_timeout`."""


class Review(NamedTuple):
    errors: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()


class PrivateNetwork(Protocol):
    """A network that only one job's tasks are on."""

    async def connect(self, port: int) -> socket.socket: ...

    async def accept_all(self, port: int, on_socket: Callable[[socket.socket], object]) -> None:
        """Takes the connections that tasks make to a port of the tunnel, until it is cancelled."""


class Runner(Protocol):
    """Starts and stops tasks, for as long as this replica leads."""

    def render(self, job: Job) -> tuple[Rendering, dict[str, str]]:
        """Plans the attempt that has just been placed, and makes its own secrets. It may raise RotaError."""

    def sync(self, job: Job, launch: Callable[[], Launch]) -> None:
        """Makes what runs match the stored job: starts, adopts and stops tasks. Harmless to repeat."""

    def flush(self) -> None:
        """Follows some calls of `sync`, which may hold their work back until then."""

    def recovered(self) -> None:
        """Every open job has been through `sync`, so whatever else is running belongs to none."""

    def last_output(self, job: Job) -> float:
        """When a task of the job last printed, or may have for all that is known."""

    def seen_running(self, job: Job) -> float | None:
        """When the attempt was last known to be under way. None if news of it has yet to be applied."""

    def close(self) -> None:
        """Leaves the tasks running."""


class Backend(Protocol):
    """What every replica can do."""

    name: str
    inherits: bool
    """Whether tasks can run in the submitter's folder and environment."""

    def lead(self, report: Report, term: Term) -> Runner: ...

    def close(self) -> None: ...

    def nodes(self) -> Sequence[Node]:
        """Empty while they are not known."""

    def needs(self, spec: NativeSpec) -> Mapping[str, Need]:
        """Of one task of each role."""

    def review(self, job: Job, loaded: LoadedJob) -> Review:
        """What this backend has against a submission."""

    def require_privacy(self) -> None:
        """Raises Conflict unless several users can be kept apart, or need not be."""

    def unix_user(self, user: str, chosen: str | None) -> str | None:
        """Whom a user's tasks run as on this machine, if anyone. Conflict if they cannot run."""

    def confinement(self, job: Job | None, *, has_network: bool) -> ConfinedBy:
        """How it would confine that job of another site's, or any. Conflict gives the cause if it cannot."""

    def check_grant(self, path: str, *, writes: bool) -> None:
        """Raises InvalidInput if a project may not open that path to other sites' jobs."""

    def link_out_of(self, job: Job, reach: Reach) -> str | None:
        """Describes a link that leads out of that reach, if a short search finds one."""

    def private_network(self, job: Job) -> PrivateNetwork | None:
        """The network of its live attempt, if that has one of its own on the server's machine."""

    def is_from_a_task(self, job: Job, connection: socket.socket) -> bool:
        """Whether a connection from one of its tasks' addresses can be a task's, and not another user's."""

    def keeps_checkpoints(self, job: Job) -> bool:
        """Whether it would find them again after a preemption."""

    def checkpoint_bytes(self, job: Job) -> int:
        """Of its checkpoints and unsaved files that lie in folders on the server's own machine."""

    def with_fixed_images(self, job: Job) -> NativeSpec:
        """Its spec, with every image that it runs named by digest. InvalidInput if one cannot be."""

    def visit(
        self, job: Job, task: Task, argv: Sequence[str], terminal: Terminal | None
    ) -> AbstractAsyncContextManager[Channel]:
        """Runs a command in a task's environment and folder, until it, the task or the block ends."""

    async def connect(self, job: Job, task: Task, port: int) -> socket.socket:
        """To a port on a task's loopback. It does not block, and may raise OSError or be closed at once."""

    def addresses(self, job: Job, task: Task) -> Sequence[str]:
        """Where the server reaches a task, and then where else its connections may seem to come from."""

    def tunnel_address(self) -> tuple[str, str]:
        """Where the server listens for tasks, and the host that they dial. Conflict if they cannot."""

    def sample(self, jobs: Sequence[Job]) -> Mapping[RunKey, Sample]:
        """Of those of their tasks that it can tell of."""

    def preview(self, job: Job) -> Rendering:
        """What `render` would give, with nothing reserved."""

    def written(self, job: Job, area: WrittenArea) -> Merged:
        """The files as they are now."""

    def drop_outputs(self, job: Job) -> None:
        """They are in the store now."""

    def copy_checkpoints(self, original: Job, clone: Job) -> list[str]:
        """Also copies the working folder. Returns warnings, or raises Conflict if nothing is there."""

    def forget(self, jobs: Sequence[Job]) -> None:
        """Deletes what is kept of them outside the server's storage."""

    def examine(self) -> list[Check]:
        """For `rota doctor`."""

    def requests(self) -> Mapping[str, int]:
        """How many it has made of a cluster, by method."""

    def volumes(self) -> list[VolumeInfo]:
        """Those that administrators have named."""

    def own_image(self, new: str | None) -> ServerImage:
        """The image that the server runs from, after changing it to `new`. Conflict if it runs from none."""


def nothing_to_resume(job: Job) -> Conflict:
    return Conflict(
        f"job {job.id} left nothing in its working folder or ROTA_CHECKPOINT_DIR; clone it without --resume"
    )
