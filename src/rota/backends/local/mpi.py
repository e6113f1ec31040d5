"""Runs MPI on one machine. All ranks are the launcher's processes, and borrow what the workers hold."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rota.backends import mpi
from rota.backends.commands import TaskFolders, command_of
from rota.backends.hostfile import waiting_workers
from rota.backends.local import own_gpus
from rota.lifecycle.model import Job, Task
from rota.spec.models import NativeSpec

# Tabs stand for spaces. A rank on another machine has no ROTA_MPI, and starts as it is: by the first `exec`
# with Open MPI 5, and by the second with 4, which has that machine's shell expand this once.
_AGENT = mpi.agent_variables('/bin/sh -c eval\t"$ROTA_MPI";exec\t"$@";exec\t\\"\\$@\\" rota')


class LocalRanks:
    def __init__(self, job: Job, devices: Sequence[str]) -> None:
        self._job, self._devices = job, devices
        self.layout = mpi.Layout(job)

    def plan(self, task: Task, defaults: Mapping[str, str], folders: TaskFolders) -> dict[str, Any]:
        """Returns the lines that go before mpi_rank.sh, and a launcher's memory, to store with the task."""
        layout, roles = self.layout, self._job.spec.roles
        own = layout.resources([task]) | {"threads": layout.threads(task, defaults), "node": 0}
        lines = mpi.assignments(own)
        if task.replica or not layout.spans_tasks:
            return {"mpi": lines}
        plan: dict[str, Any] = {"mpi": lines + self._borrowing(folders)}
        if task.role in layout.launchers:
            others = [each for each in layout.workers if each is not task]
            limits = [roles[each.role].resources.memory or 0 for each in (task, *others)]
            plan["memory"] = sum(limits) if all(limits) else None
        return plan

    def _borrowing(self, folders: TaskFolders) -> str:
        """Returns shell lines that give the workers' resources to ranks beyond the launcher's slots."""
        workers = self.layout.workers
        name = workers[0].role
        env = command_of(self._job, name, folders).env
        gpus = list(dict.fromkeys(self._devices[gpu] for task in workers for gpu in task.gpus))
        variables = {key: env[key] for key in self._job.spec.roles[name].env}
        variables |= own_gpus.variables(gpus, self._devices)
        return (
            'if [ "${OMPI_COMM_WORLD_LOCAL_SIZE:-1}" -gt "$rota_slots" ]; then\n'
            f"{mpi.assignments(self.layout.resources(workers))}"
            f"export {shlex.join(f'{name}={value}' for name, value in variables.items())}\nfi\n"
        )


def rank_variables(plan: Mapping[str, Any]) -> dict[str, str]:
    """Makes Open MPI start each rank through mpi_rank.sh. A plan from an earlier release has no `mpi`."""
    return _AGENT | {"ROTA_MPI": plan["mpi"] + mpi.RANK_SCRIPT} if "mpi" in plan else {}


def warnings(spec: NativeSpec) -> Iterator[tuple[str, str]]:
    """Yields the name of a role, and what ranks will lack of it."""
    yield from mpi.warnings(spec)
    launchers = [spec.roles[name] for name in mpi.named_launchers(spec)]
    for name in waiting_workers(spec):
        role = spec.roles[name]
        if role.setup and any(role.setup != launcher.setup for launcher in launchers):
            yield name, "local MPI ranks run in the launcher's task, without this `setup`; make it the job's"
