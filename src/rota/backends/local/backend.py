"""The local backend."""

import asyncio
import os
import socket
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from rota.backends.commands import folder_of
from rota.backends.local import loopback, mpi, visiting
from rota.backends.local.accounts import Accounts, describe_account
from rota.backends.local.confinement.confiner import Confiner
from rota.backends.local.files import LocalFiles
from rota.backends.local.machine import LocalSettings, detect
from rota.backends.local.rendering import HOST, render
from rota.backends.local.runner import LocalRunner
from rota.backends.local.runs import journal_of
from rota.backends.local.usage import Meter
from rota.backends.ports import PortPool
from rota.backends.protocol import PrivateNetwork, Rendering, Report, Review, Sample, WrittenArea
from rota.backends.visits import Channel, Terminal
from rota.errors import Conflict
from rota.lifecycle.federated.model import Reach
from rota.lifecycle.model import Job, RunKey, Task
from rota.scheduler.resources import WHOLE, Need, Node, need_of
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.problems import Problem
from rota.store.disk import remove_tree
from rota.store.layout import job_key
from rota.store.lease import Term
from rota.store.merging import Merged
from rota.store.storage import Folder
from rota.text import format_bytes, plural
from rota.wire import Check, ConfinedBy, ServerImage, VolumeInfo


class LocalBackend:
    name = "local"
    inherits = True

    def __init__(self, settings: LocalSettings, storage: Folder, secrets: Iterable[str | Path] = ()) -> None:
        """`secrets` are the server's own files and folders, which no confined task may see."""
        self._confiner = Confiner(storage.root, [*secrets, settings.task_folder])
        self._machine = detect(settings)
        self._nodes = [self._machine.node]
        self._storage = storage
        self._meter = Meter(self._machine.devices, self._fail_on_foreign_gpu)
        self._runner: LocalRunner | None = None
        self._accounts = Accounts(settings, storage.root)
        self._files = LocalFiles(storage, self._accounts)

    def lead(self, report: Report, term: Term) -> LocalRunner:
        self._runner = LocalRunner(self._machine, self._storage, self._accounts, self._confiner, report)
        return self._runner

    def _fail_on_foreign_gpu(self, key: RunKey, problem: str) -> None:
        if self._runner:
            self._runner.fail(key, "foreign_gpu", problem)

    def close(self) -> None:
        """It holds nothing."""

    def nodes(self) -> Sequence[Node]:
        return self._nodes

    def needs(self, spec: NativeSpec) -> Mapping[str, Need]:
        return {name: need_of(role) for name, role in spec.roles.items()}

    def review(self, job: Job, loaded: LoadedJob) -> Review:
        if job.spec.object:
            return Review([Problem(("object",), "needs a server with `backend: kubernetes`")])
        warnings = [Problem(("volumes",), "local processes see this machine's files instead")] * bool(
            job.spec.volumes
        )
        warnings += [
            Problem((*loaded.role_path(role), "ports", name, "node_port"), "works only on Kubernetes")
            for role, each in job.spec.roles.items()
            for name, port in each.ports.items()
            if port.node_port
        ]
        warnings += [Problem(loaded.role_path(role), text) for role, text in mpi.warnings(job.spec)]
        return Review(warnings=warnings)

    def require_privacy(self) -> None:
        self._accounts.require_privacy()

    def unix_user(self, user: str, chosen: str | None) -> str | None:
        return self._accounts.unix_user(user, chosen)

    def confinement(self, job: Job | None, *, has_network: bool) -> ConfinedBy:
        return self._confiner.method()

    def check_grant(self, path: str, *, writes: bool) -> None:
        self._confiner.check_grant(path, writes=writes)

    def link_out_of(self, job: Job, reach: Reach) -> str | None:
        return self._confiner.link_out_of(job, reach)

    def private_network(self, job: Job) -> PrivateNetwork | None:
        return self._confiner.network_of(job)

    def is_from_a_task(self, job: Job, connection: socket.socket) -> bool:
        if sys.platform != "linux":
            return True
        users = [os.geteuid(), *([describe_account(job.unix_user)["uid"]] if job.unix_user else [])]
        return loopback.may_be_from(connection, users)

    def keeps_checkpoints(self, job: Job) -> bool:
        return True

    def checkpoint_bytes(self, job: Job) -> int:
        return self._files.used_bytes(job)

    def with_fixed_images(self, job: Job) -> NativeSpec:
        """Local processes run without one."""
        return job.spec

    def visit(
        self, job: Job, task: Task, argv: Sequence[str], terminal: Terminal | None
    ) -> AbstractAsyncContextManager[Channel]:
        return visiting.visit(
            journal_of(self._storage, job.key_of(task)), argv, folder_of(job, task.role), terminal
        )

    async def connect(self, job: Job, task: Task, port: int) -> socket.socket:
        if network := self.private_network(job):
            return await network.connect(port)
        sock = socket.socket()
        try:
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(sock, (HOST, port))
            self._meter.traffic.note_own(sock.getsockname()[1])
        except BaseException:
            sock.close()
            raise
        return sock

    def addresses(self, job: Job, task: Task) -> Sequence[str]:
        return [HOST]

    def tunnel_address(self) -> tuple[str, str]:
        return HOST, HOST

    def sample(self, jobs: Sequence[Job]) -> Mapping[RunKey, Sample]:
        return self._meter.sample(jobs)

    def preview(self, job: Job) -> Rendering:
        return render(job, self._accounts.layout(job), PortPool(), self._machine.devices)

    def written(self, job: Job, area: WrittenArea) -> Merged:
        return self._files.outputs(job) if area == "outputs" else self._files.checkpoints(job)

    def drop_outputs(self, job: Job) -> None:
        self._files.drop_outputs(job)

    def copy_checkpoints(self, original: Job, clone: Job) -> list[str]:
        return self._files.copy_for_resuming(original, clone)

    def forget(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.unix_user:
                remove_tree(self._accounts.layout(job).root / job_key(job.id))

    def examine(self) -> list[Check]:
        node = self._machine.node
        has = f"{plural(node.cpu / WHOLE, 'CPU')}, {format_bytes(node.memory)} and {plural(node.gpus, 'GPU')}"
        return [Check(name="machine", result="ok", message=has)]

    def requests(self) -> Mapping[str, int]:
        return {}

    def volumes(self) -> list[VolumeInfo]:
        return []

    def own_image(self, new: str | None) -> ServerImage:
        raise Conflict("this server is not deployed on Kubernetes; upgrade it with pip")
