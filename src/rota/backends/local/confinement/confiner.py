"""The server's side of confinement: whether this machine can do it, and the plan for each task."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rota.backends.local.confinement.entering import JobNetwork
from rota.backends.local.confinement.links import LinkSearch
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.view import View, is_within
from rota.errors import Conflict, InvalidInput
from rota.lifecycle.federated.model import Reach
from rota.lifecycle.model import Job, Task
from rota.store.layout import job_key
from rota.wire import ConfinedBy

_ASK_AGAIN_AFTER = 30.0
"""An administrator may remove the obstacle while the server runs."""
_PATIENCE = 60
_SEARCH_FOR_A_REVIEWER = 0.5
_OF_THE_KERNEL = ("/proc", "/sys")
_CREDENTIALS = (".ssh", ".gnupg", ".aws", ".kube", ".netrc", ".pgpass", ".local/share/rota")
"""These stay hidden even if the home that they are in is granted."""


class Confiner:
    def __init__(self, storage: Path, secrets: Iterable[str | Path]) -> None:
        self._storage = storage
        credentials = (os.path.expanduser(f"~/{name}") for name in _CREDENTIALS)
        self._secrets = [os.path.abspath(each) for each in (storage, *secrets, *credentials)]
        self._obstacles: dict[ConfinedBy, str | None] = {}
        self._asked_at = -_ASK_AGAIN_AFTER

    def method(self) -> ConfinedBy:
        """Raises Conflict, with the cause, if none works here."""
        if sys.platform != "linux":
            raise Conflict("only Linux can confine tasks")
        if all(self._obstacles.values()) and time.monotonic() >= self._asked_at + _ASK_AGAIN_AFTER:
            self._obstacles, self._asked_at = self._try_them(), time.monotonic()
        for method, obstacle in self._obstacles.items():
            if obstacle is None:
                return method
        causes = " and ".join(f"{method} ({obstacle})" for method, obstacle in self._obstacles.items())
        raise Conflict(f"this machine cannot confine tasks, having tried {causes}")

    def check_grant(self, path: str, *, writes: bool) -> None:
        real = os.path.realpath(path)
        if not os.path.exists(real):
            raise InvalidInput(f"there is no {path} on the server's machine")
        if real in ("/", "/dev") or any(is_within(real, each) for each in _OF_THE_KERNEL):
            raise InvalidInput(f"{path} cannot be granted; name the folders that its jobs need")
        if secret := next((each for each in self._secrets if is_within(real, os.path.realpath(each))), None):
            raise InvalidInput(f"{secret} holds Rota's own files or keys, so nothing in it can be granted")
        programs = [sys.prefix, __file__, "/etc", *filter(os.path.isabs, os.get_exec_path())]
        if writes and (run := next((p for p in programs if is_within(os.path.realpath(p), real)), None)):
            raise InvalidInput(f"{path} holds {run}, with which a job could change what this site runs")

    def network_of(self, job: Job) -> JobNetwork | None:
        reach = job.reach
        is_private = reach and reach.confined_by == "namespaces" and not reach.network
        return JobNetwork(self._meeting_place(job)) if is_private else None

    def plan(self, job: Job, task: Task, variables: Mapping[str, str]) -> tuple[Any, ...] | None:
        """`variables` are those that the task inherits, before the job's own."""
        if not ((reach := job.reach) and reach.confined_by):
            return None
        return tuple(self._plan(job, reach, variables)._replace(has_gpus=bool(task.gpus)))

    def link_out_of(self, job: Job, reach: Reach) -> str | None:
        plan = self._plan(job, reach, os.environ)
        (search := LinkSearch(View(plan), plan)).advance(_SEARCH_FOR_A_REVIEWER)
        return search.problem()

    def _plan(self, job: Job, reach: Reach, variables: Mapping[str, str]) -> Plan:
        finding = {name: variables[name] for name in ("PATH", "HOME") if name in variables}
        granted = str(reach.confined_by), reach.read, reach.write, reach.network
        place, project = self._meeting_place(job), job.pact.project if job.pact else ""
        return Plan(*granted, self._secrets, finding, job.tunnel_ports, place, False, project)

    def _meeting_place(self, job: Job) -> str:
        return f"{self._storage}/{job_key(job.id)}/network-{job.attempt}"

    def _try_them(self) -> dict[ConfinedBy, str | None]:
        command = [sys.executable, "-P", "-m", "rota.backends.local.confinement.trial", str(self._storage)]
        try:
            said = subprocess.run(command, stdout=subprocess.PIPE, cwd="/", check=True, timeout=_PATIENCE)
        except (OSError, subprocess.SubprocessError) as error:
            raise Conflict(
                f"Rota could not find out whether this machine can confine tasks: {error}"
            ) from None
        return dict(json.loads(said.stdout))
