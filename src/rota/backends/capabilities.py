"""Defines the optional features of a backend, which inherits the classes of those that it has.

A caller that can do without a capability tests for it with `isinstance`. Any other calls `require`.
"""

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import ClassVar, Literal, NamedTuple, Protocol, TypeVar

from rota.backends.exec import Channel, Terminal
from rota.backends.protocol import Backend
from rota.errors import Conflict
from rota.lifecycle.federated_model import Reach
from rota.lifecycle.model import Job, RunKey, Task
from rota.spec.models import NativeSpec
from rota.store.files.overlay import FileOverlay
from rota.wire import ConfinedBy, ServerImage, VolumeInfo

FileArea = Literal["outputs", "checkpoints"]


class Sample(NamedTuple):
    cpu: float
    memory: int
    gpu: float | None = None
    """Utilisation is the mean over the task's GPUs, in per cent."""
    gpu_memory: int | None = None
    busiest_gpu: float | None = None
    """The value is None unless every one of the task's GPUs could be read."""
    is_active: bool | None = None
    """An active task moves data or keeps asking for a CPU. Only jobs with an `idle_timeout` are checked."""


class PrivateNetwork(Protocol):
    """Only one job's tasks are on a private network."""

    async def connect(self, port: int) -> socket.socket: ...

    async def accept_all(self, port: int, on_socket: Callable[[socket.socket], object]) -> None:
        """Accepts the connections that tasks make to a tunnel port, until it is cancelled."""


class Capability:
    purpose: ClassVar[str]
    """These words follow "the backend cannot" in the error of `require`."""


class Exec(Capability, ABC):
    purpose = "run commands in a task or connect to its ports"

    @abstractmethod
    def exec(
        self, job: Job, task: Task, argv: Sequence[str], terminal: Terminal | None
    ) -> AbstractAsyncContextManager[Channel]:
        """Runs a command in a task's environment and folder, until it, the task or the block ends."""

    @abstractmethod
    async def connect(self, job: Job, task: Task, port: int) -> socket.socket:
        """Returns a non-blocking socket to a task's port. A refusal is an OSError, or an immediate close."""


class Files(Capability, ABC):
    purpose = "reach the files that tasks write"

    @abstractmethod
    def task_files(self, job: Job, area: FileArea) -> FileOverlay:
        """Returns the files that the job's tasks have written so far."""

    @abstractmethod
    def keeps_checkpoints(self, job: Job) -> bool:
        """Returns whether the job would find its checkpoints again after a preemption."""

    @abstractmethod
    def copy_checkpoints(self, original: Job, clone: Job) -> list[str]:
        """Copies the checkpoints and the working folder. Returns warnings, or raises `nothing_to_resume`."""

    @abstractmethod
    def drop_outputs(self, job: Job) -> None:
        """Deletes the backend's copy of outputs that are now in the store."""

    @abstractmethod
    def purge(self, jobs: Sequence[Job]) -> None:
        """Deletes all that the backend keeps of these jobs outside the server's storage."""


class Tunnel(Capability, ABC):
    purpose = "connect tasks to those of other sites"

    @abstractmethod
    def tunnel_address(self) -> tuple[str, str]:
        """Returns the server's bind address and the host that tasks dial. Raises Conflict if they cannot."""

    @abstractmethod
    def addresses(self, job: Job, task: Task) -> Sequence[str]:
        """Returns the task's address, and then any other that its connections may seem to come from."""


class Confinement(Capability, ABC):
    purpose = "confine tasks"

    @abstractmethod
    def confinement(self, job: Job | None, *, has_network: bool) -> ConfinedBy:
        """Returns how this job from another site, or any, would be confined. Conflict says why it cannot."""


class SameMachine(Capability, ABC):
    """Tasks are processes on the server's machine, and can use the submitter's folder and environment."""

    purpose = "see the server's files"

    @abstractmethod
    def bytes_on_disk(self, job: Job) -> int:
        """Returns the size of the job's checkpoints and unsaved files."""

    @abstractmethod
    def check_grant(self, path: str, *, writes: bool) -> None:
        """Raises InvalidInput if a project may not open this path to other sites' jobs."""

    @abstractmethod
    def link_out_of(self, job: Job, reach: Reach) -> str | None:
        """Describes a link that leads out of the paths in `reach`, if a short search finds one."""

    @abstractmethod
    def private_network(self, job: Job) -> PrivateNetwork | None:
        """Returns the network of the job's live attempt, if that has one of its own."""

    @abstractmethod
    def is_from_a_task(self, job: Job, connection: socket.socket) -> bool:
        """Returns whether a loopback connection can be from the job's tasks, and is not another user's."""


class UnixAccounts(Capability, ABC):
    """Users' tasks share a machine, where only Unix accounts can keep them apart."""

    purpose = "run tasks as a Unix user"

    @abstractmethod
    def require_privacy(self) -> None:
        """Raises Conflict unless several users can be kept apart, or need not be."""

    @abstractmethod
    def unix_user(self, user: str, chosen: str | None) -> str | None:
        """Returns the account for a user's tasks, or None for the server's. Conflict if they cannot run."""


class Containers(Capability, ABC):
    purpose = "run images or mount volumes"

    @abstractmethod
    def pin_images(self, job: Job) -> NativeSpec:
        """Returns the job's spec with every image named by digest. Raises InvalidInput if one cannot be."""

    @abstractmethod
    def volumes(self) -> list[VolumeInfo]:
        """Returns the volumes that the server's settings name."""


class UsageSamples(Capability, ABC):
    purpose = "measure what tasks use"

    @abstractmethod
    def sample(self, jobs: Sequence[Job]) -> Mapping[RunKey, Sample]:
        """Measures these jobs' tasks. A task that cannot be measured is left out."""


class SelfUpgrade(Capability, ABC):
    purpose = "upgrade the server, which is not deployed on Kubernetes; upgrade it with pip"

    @abstractmethod
    def server_image(self, new: str | None) -> ServerImage:
        """Returns the image that the server runs from, after changing it to `new` if that is given."""


class RemoteApi(Capability, ABC):
    """The backend reaches its tasks through a remote API, so a timeout says nothing of a task."""

    purpose = "call a remote API"

    @abstractmethod
    def api_call_counts(self) -> Mapping[str, int]:
        """Returns how many calls this replica has made, by method."""

    @abstractmethod
    def close(self) -> None:
        """Closes the connections, and leaves the tasks running."""


Wanted = TypeVar("Wanted", bound=Capability)


def require(backend: Backend, capability: type[Wanted]) -> Wanted:
    """Returns the backend as that capability. Raises Conflict if it lacks it."""
    if not isinstance(backend, capability):
        raise Conflict(f"the {backend.name} backend cannot {capability.purpose}")
    return backend


def unix_user_on(backend: Backend, user: str, chosen: str | None) -> str | None:
    return backend.unix_user(user, chosen) if isinstance(backend, UnixAccounts) else None


def keeps_checkpoints(backend: Backend, job: Job) -> bool:
    return isinstance(backend, Files) and backend.keeps_checkpoints(job)


def with_pinned_images(backend: Backend, job: Job) -> NativeSpec:
    return backend.pin_images(job) if isinstance(backend, Containers) else job.spec


def nothing_to_resume(job: Job) -> Conflict:
    places = "its working folder or ROTA_CHECKPOINT_DIR"
    return Conflict(f"job {job.id} left nothing in {places}; clone it without resuming")
