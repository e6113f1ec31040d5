import asyncio
import os
import socket
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from rota.backends import capabilities
from rota.backends.capabilities import Confinement, Exec, SameMachine, Tunnel, UnixAccounts, UsageSamples
from rota.backends.commands import folder_of
from rota.backends.exec import Channel, Terminal
from rota.backends.local import exec_client, loopback, mpi
from rota.backends.local.accounts import Accounts, describe_account
from rota.backends.local.confinement.confiner import Confiner
from rota.backends.local.files import LocalFiles
from rota.backends.local.machine import detect
from rota.backends.local.rendering import HOST, render
from rota.backends.local.runner import LocalRunner
from rota.backends.local.runs import journal_of
from rota.backends.local.settings import LocalSettings
from rota.backends.local.usage import UsageSampler
from rota.backends.ports import PortPool
from rota.backends.protocol import Rendering, ReportFacts, Validation
from rota.lifecycle.federated_model import Reach
from rota.lifecycle.model import Job, RunKey, Task
from rota.scheduler.resources import WHOLE, Node, ResourceRequest, need_of
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.yaml.problems import Problem
from rota.store.db.lease import LeaseTerm
from rota.store.files.storage import Folder
from rota.text import format_bytes, plural
from rota.wire import Check, ConfinedBy


class LocalBackend(LocalFiles, Exec, Tunnel, Confinement, SameMachine, UnixAccounts, UsageSamples):
    name = "local"

    def __init__(self, settings: LocalSettings, storage: Folder, secrets: Iterable[str | Path] = ()) -> None:
        """No confined task may see `secrets`, the server's own files and folders."""
        self._confiner = Confiner(storage.root, [*secrets, settings.task_folder])
        self._machine = detect(settings)
        self._nodes = [self._machine.node]
        self._sampler = UsageSampler(self._machine.devices, self._fail_on_foreign_gpu)
        self._runner: LocalRunner | None = None
        super().__init__(storage, Accounts(settings, storage.root))

    def lead(self, report: ReportFacts, term: LeaseTerm) -> LocalRunner:
        self._runner = LocalRunner(self._machine, self._storage, self._accounts, self._confiner, report)
        return self._runner

    def _fail_on_foreign_gpu(self, key: RunKey, problem: str) -> None:
        if self._runner:
            self._runner.fail(key, "foreign_gpu", problem)

    def nodes(self) -> Sequence[Node]:
        return self._nodes

    def needs(self, spec: NativeSpec) -> Mapping[str, ResourceRequest]:
        return {name: need_of(role) for name, role in spec.roles.items()}

    def validate(self, job: Job, loaded: LoadedJob) -> Validation:
        if job.spec.object:
            return Validation([Problem(("object",), "needs a server with `backend: kubernetes`")])
        warnings = []
        if job.spec.volumes:
            warnings.append(Problem(("volumes",), "local processes see this machine's files instead"))
        warnings += [
            Problem((*loaded.role_path(role), "ports", name, "node_port"), "works only on Kubernetes")
            for role, each in job.spec.roles.items()
            for name, port in each.ports.items()
            if port.node_port
        ]
        warnings += [Problem(loaded.role_path(role), text) for role, text in mpi.warnings(job.spec)]
        return Validation(warnings=warnings)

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

    def private_network(self, job: Job) -> capabilities.PrivateNetwork | None:
        return self._confiner.network_of(job)

    def is_from_a_task(self, job: Job, connection: socket.socket) -> bool:
        if sys.platform != "linux":
            return True
        users = [os.geteuid(), *([describe_account(job.unix_user)["uid"]] if job.unix_user else [])]
        return loopback.may_be_from(connection, users)

    def exec(
        self, job: Job, task: Task, argv: Sequence[str], terminal: Terminal | None
    ) -> AbstractAsyncContextManager[Channel]:
        journal = journal_of(self._storage, job.key_of(task))
        return exec_client.open_session(journal, argv, folder_of(job, task.role), terminal)

    async def connect(self, job: Job, task: Task, port: int) -> socket.socket:
        if network := self.private_network(job):
            return await network.connect(port)
        sock = socket.socket()
        try:
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(sock, (HOST, port))
            self._sampler.traffic.note_own(sock.getsockname()[1])
        except BaseException:
            sock.close()
            raise
        return sock

    def addresses(self, job: Job, task: Task) -> Sequence[str]:
        return [HOST]

    def tunnel_address(self) -> tuple[str, str]:
        return HOST, HOST

    def sample(self, jobs: Sequence[Job]) -> Mapping[RunKey, capabilities.Sample]:
        return self._sampler.sample(jobs)

    def preview(self, job: Job) -> Rendering:
        return render(job, self._accounts.layout(job), PortPool(), self._machine.devices)

    def diagnose(self) -> list[Check]:
        node = self._machine.node
        has = f"{plural(node.cpu / WHOLE, 'CPU')}, {format_bytes(node.memory)} and {plural(node.gpus, 'GPU')}"
        return [Check(name="machine", result="ok", message=has)]
