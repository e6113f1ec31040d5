"""Makes Open MPI 4 or 5 start its ranks in a job's tasks. docs/mpi.md describes it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from rota.backends.commands import packaged_script
from rota.backends.hostfile import has_idle_tasks, slots_by_role, waiting_workers
from rota.lifecycle.model import Job, Task
from rota.spec.accelerators import count_of
from rota.spec.launchers import MPI_LAUNCHER, text_of
from rota.spec.models import NativeSpec

_AGENT_VARIABLES = ("OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent")
_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Every job would otherwise bind its ranks to the machine's first cores, and each rank's threads to one.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    # A task's slots are what a bare mpirun fills. `-np` may ask for more.
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    # Mapping by core, version 5 would take pods that have their node's name for one host.
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",
}
_HOSTFILE_VARIABLES = ("OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile")
RANK_SCRIPT = packaged_script(__package__, "mpi_rank.sh")


def named_launchers(spec: NativeSpec) -> list[str]:
    return [name for name, role in spec.roles.items() if MPI_LAUNCHER.search(text_of(role))]


def has_peers(spec: NativeSpec) -> bool:
    return sum(role.replicas for role in spec.roles.values()) > 1


def expects_ranks_in_peers(spec: NativeSpec) -> bool:
    """Returns whether ranks are meant to span tasks. Otherwise each replica runs an mpirun of its own."""
    names_hostfile = any("ROTA_HOSTFILE" in text_of(role) for role in spec.roles.values())
    is_prepared = spec.ssh or names_hostfile
    return has_peers(spec) and bool(is_prepared or waiting_workers(spec) or has_idle_tasks(spec))


def agent_variables(command: str) -> dict[str, str]:
    """Open MPI puts `command` before each rank's. It splits that at spaces, and knows no quotes."""
    return dict.fromkeys(_AGENT_VARIABLES, command)


def warnings(spec: NativeSpec) -> Iterator[tuple[str, str]]:
    """Yields the name of each helper whose GPUs would stay idle while the ranks had none, with advice."""
    roles = spec.roles
    if named_launchers(spec) and not any(count_of(roles[name].resources) for name in slots_by_role(spec)):
        for name in (name for name, role in roles.items() if count_of(role.resources)):
            yield name, "takes no MPI ranks, so they get no GPU; if it should, put `worker` in its name"


class Layout:
    def __init__(self, job: Job) -> None:
        spec = self._spec = job.spec
        self.slots = slots_by_role(spec)
        self.workers = [task for task in job.tasks if task.role in self.slots]
        self.launchers = named_launchers(spec)
        self._is_wanted = bool(spec.ssh or self.launchers or (has_peers(spec) and has_idle_tasks(spec)))
        if self._is_wanted and not self.launchers and (waiting := waiting_workers(spec)):
            # No command names mpirun, so a script must call it.
            self.launchers = [name for name in spec.roles if not (spec.roles[name].helper or name in waiting)]
        self.spans_tasks = expects_ranks_in_peers(spec)

    def defaults(self, hostfile: str) -> dict[str, str]:
        """Returns default variables, which the job's own `env` and mpirun's options override."""
        if not self._is_wanted:
            return {}
        is_for_all = self.spans_tasks or not has_peers(self._spec)
        return _DEFAULTS | dict.fromkeys(_HOSTFILE_VARIABLES if is_for_all else (), hostfile)

    def resources(self, tasks: Sequence[Task]) -> dict[str, object]:
        """Returns what the ranks on one host have, for mpi_rank.sh."""
        asked = [self._spec.roles[task.role].resources for task in tasks]
        return {
            "slots": sum(self.slots.get(task.role, 0) for task in tasks),
            "gpus": sum(map(count_of, asked)),
            "millicpus": round(1000 * sum(each.cpu for each in asked)),
        }

    def threads(self, task: Task, defaults: Mapping[str, str]) -> str:
        """Returns the task's thread count, or nothing if the job has chosen its own."""
        chosen = self._spec.env | self._spec.roles[task.role].env
        return "" if "OMP_NUM_THREADS" in chosen else defaults["OMP_NUM_THREADS"]


def assignments(values: Mapping[str, object]) -> str:
    return " ".join(f"rota_{name}={shlex.quote(str(value))}" for name, value in values.items()) + "\n"
