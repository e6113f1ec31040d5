"""Finds out in the server whether this machine can confine tasks, and plans each task's confinement."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rota.backends.local.confinement.job_network import JobNetwork
from rota.backends.local.confinement.links import LinkSearch
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.view import View, is_within
from rota.errors import Conflict, InvalidInput
from rota.lifecycle.federated_model import Reach
from rota.lifecycle.model import Job, Task
from rota.store.files.layout import job_key
from rota.wire import ConfinedBy

_PROBE_INTERVAL = 30.0
"""An administrator may fix the problem while the server runs."""
_PROBE_TIMEOUT = 60
_REVIEW_SEARCH_SECONDS = 0.5
_KERNEL_FOLDERS = ("/proc", "/sys")
_CREDENTIALS = (".ssh", ".gnupg", ".aws", ".kube", ".netrc", ".pgpass", ".local/share/rota")
"""These paths stay hidden even if the home that they are in is granted."""


class Confiner:
    def __init__(self, storage: Path, secrets: Iterable[str | Path]) -> None:
        self._storage = storage
        credentials = (os.path.expanduser(f"~/{name}") for name in _CREDENTIALS)
        self._secrets = [os.path.abspath(each) for each in (storage, *secrets, *credentials)]
        self._problems: dict[ConfinedBy, str | None] = {}
        self._probed_at = -_PROBE_INTERVAL

    def method(self) -> ConfinedBy:
        """Returns the best method that works here, or raises Conflict with the reasons why none does."""
        if sys.platform != "linux":
            raise Conflict("only Linux can confine tasks")
        if all(self._problems.values()) and time.monotonic() >= self._probed_at + _PROBE_INTERVAL:
            self._problems, self._probed_at = self._probe(), time.monotonic()
        for method, problem in self._problems.items():
            if problem is None:
                return method
        causes = " and ".join(f"{method} ({problem})" for method, problem in self._problems.items())
        raise Conflict(f"this machine cannot confine tasks, having tried {causes}")

    def check_grant(self, path: str, *, writes: bool) -> None:
        real = os.path.realpath(path)
        if not os.path.exists(real):
            raise InvalidInput(f"there is no {path} on the server's machine")
        if real in ("/", "/dev") or any(is_within(real, each) for each in _KERNEL_FOLDERS):
            raise InvalidInput(f"{path} cannot be granted; name the folders that its jobs need")
        if secret := next((each for each in self._secrets if is_within(real, os.path.realpath(each))), None):
            raise InvalidInput(f"{secret} holds Rota's own files or keys, so nothing in it can be granted")
        programs = [sys.prefix, __file__, "/etc", *filter(os.path.isabs, os.get_exec_path())]
        if writes and (run := next((p for p in programs if is_within(os.path.realpath(p), real)), None)):
            raise InvalidInput(f"{path} holds {run}, with which a job could change what this site runs")

    def network_of(self, job: Job) -> JobNetwork | None:
        reach = job.reach
        is_private = reach and reach.confined_by == "namespaces" and not reach.network
        return JobNetwork(self._network_path(job)) if is_private else None

    def plan(self, job: Job, task: Task, variables: Mapping[str, str]) -> tuple[Any, ...] | None:
        """`variables` are those that the task inherits, before the job's own."""
        if not ((reach := job.reach) and reach.confined_by):
            return None
        return tuple(self._plan(job, reach, variables)._replace(has_gpus=bool(task.gpus)))

    def link_out_of(self, job: Job, reach: Reach) -> str | None:
        plan = self._plan(job, reach, os.environ)
        (search := LinkSearch(View(plan), plan)).advance(_REVIEW_SEARCH_SECONDS)
        return search.problem()

    def _plan(self, job: Job, reach: Reach, variables: Mapping[str, str]) -> Plan:
        kept = {name: variables[name] for name in ("PATH", "HOME") if name in variables}
        granted = str(reach.confined_by), reach.read, reach.write, reach.network
        path, project = self._network_path(job), job.federation_spec.project if job.federation_spec else ""
        return Plan(*granted, self._secrets, kept, job.tunnel_ports, path, False, project)

    def _network_path(self, job: Job) -> str:
        return f"{self._storage}/{job_key(job.id)}/network-{job.attempt}"

    def _probe(self) -> dict[ConfinedBy, str | None]:
        command = [sys.executable, "-P", "-m", "rota.backends.local.confinement.probe", str(self._storage)]
        try:
            return dict(json.loads(subprocess.check_output(command, cwd="/", timeout=_PROBE_TIMEOUT)))
        except (OSError, subprocess.SubprocessError) as error:
            problem = f"Rota could not find out whether this machine can confine tasks: {error}"
            raise Conflict(problem) from None
