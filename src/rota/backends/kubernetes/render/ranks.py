"""Sets up MPI between pods, and warns where mpirun could not reach them."""

from collections.abc import Iterator, Mapping, Sequence

from rota.backends import mpi
from rota.backends.kubernetes.render.names import HOME
from rota.lifecycle.model import Job, Task
from rota.spec.models import NativeSpec

HOSTFILE = f"{HOME}/hostfile"
_AGENT = mpi.agent_variables(f"/bin/sh {HOME}/mpi")
_BY_NAME_ALONE = {"OMPI_MCA_if_base_do_not_resolve": "1"}
"""On the host's network, Open MPI 4 would take another pod with its node's address for its own."""
_REFUSE_MERGED_HOSTS = """\
if [ -n "$PRTE_LAUNCHED" ] && [ "$OMPI_COMM_WORLD_LOCAL_SIZE" -gt "$rota_slots" ] &&
    [ "$OMPI_COMM_WORLD_SIZE" -le {slots} ]; then
    echo 'rota: Open MPI 5 took two workers on the network of one node for one host; use `--map-by slot`' >&2
    exit 1
fi
"""
"""When it maps by core, Open MPI 5 would run all of a node's ranks on one pod's GPUs."""


class PodRanks:
    def __init__(self, job: Job, hosts: Sequence[str]) -> None:
        self._layout = mpi.Layout(job)
        self._common = self._layout.defaults(HOSTFILE) | _AGENT
        self._check = ""
        if job.spec.host_network and job.spec.ssh:
            self._common |= _BY_NAME_ALONE
            if len({task.node for task in self._layout.workers}) < len(self._layout.workers):
                slots = self._layout.resources(self._layout.workers)["slots"]
                self._check = _REFUSE_MERGED_HOSTS.format(slots=slots)
        self._first = hosts[self._layout.workers[0].position]
        self._places = {task.position: place for place, task in enumerate(self._layout.workers)}

    def variables(self, task: Task, defaults: Mapping[str, str]) -> dict[str, str]:
        """Returns a task's MPI variables. task.sh writes ROTA_MPI before mpi_rank.sh."""
        layout = self._layout
        own = layout.resources([task]) | {
            "threads": layout.threads(task, defaults),
            "first": self._first,
            "node": self._places.get(task.position, 0),
        }
        return self._common | {"ROTA_MPI": mpi.assignments(own) + self._check}


def warnings(spec: NativeSpec) -> Iterator[tuple[str, str]]:
    """Yields the name of a role, and why ranks would not run where they should."""
    yield from mpi.warnings(spec)
    if not spec.ssh and mpi.expects_ranks_in_peers(spec):
        for name in mpi.named_launchers(spec):
            yield name, "mpirun cannot reach the job's other pods; add `ssh: true`"
