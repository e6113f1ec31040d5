"""What tasks are told about themselves and each other: Rota's variables, PyTorch's and TensorFlow's."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.model import Job, Task
from rota.spec.checks import port_variable

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)
RANK_VARIABLES = ("RANK", "NODE_RANK", "LOCAL_RANK", "PET_NODE_RANK")
"""Helpers have none of these."""


class Endpoint(NamedTuple):
    host: str
    ports: dict[str, int]
    """The first of each named run of ports."""
    tensorflow_port: int


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


class Peers:
    """`endpoints` has one for each task of the job, in order."""

    def __init__(self, job: Job, endpoints: Sequence[Endpoint], master_port: int) -> None:
        self._job = job
        self._endpoints = endpoints
        self._ranked = [task for task in job.tasks if not job.spec.roles[task.role].helper] or job.tasks
        self._ranks = {task.position: rank for rank, task in enumerate(self._ranked)}
        peers: dict[str, list[dict[str, Any]]] = {}
        cluster: dict[str, list[str]] = {}
        for task, endpoint in zip(job.tasks, endpoints, strict=True):
            peers.setdefault(task.role, []).append({"host": endpoint.host, "ports": endpoint.ports})
            cluster.setdefault(self._tensorflow_type(task), []).append(
                f"{endpoint.host}:{endpoint.tensorflow_port}"
            )
        self._of_sites: dict[str, str] = {}
        if job.pact:
            peers = self._at_every_site(peers)
        self.as_json, self.tensorflow_cluster = _compact(peers), _compact(cluster)
        master = self.master_host = endpoints[self._ranked[0].position].host
        self._rendezvous = {
            "WORLD_SIZE": str(len(self._ranked)),
            "MASTER_ADDR": master,
            "MASTER_PORT": str(master_port),
            "PET_NNODES": str(len(self._ranked)),
            "PET_MASTER_ADDR": master,
            "PET_MASTER_PORT": str(master_port),
            "PET_RDZV_ENDPOINT": f"{master}:{master_port}",
            "PET_RDZV_ID": f"{job.id}-{job.attempt}",
        }

    def named_ports(self) -> dict[str, object]:
        """To be kept with the rendering, for the tunnel and for visitors."""
        ports = [endpoint.ports for endpoint in self._endpoints]
        return {"named_ports": ports} if any(ports) else {}

    def table(self) -> str:
        """For shell scripts, which cannot read JSON."""
        lines = []
        for task, endpoint in zip(self._job.tasks, self._endpoints, strict=True):
            declared = self._job.spec.roles[task.role].ports
            ports = (
                f" {name}={','.join(str(first + step) for step in range(declared[name].count))}"
                for name, first in endpoint.ports.items()
            )
            lines.append(f"{task.role} {task.replica} {endpoint.host}{''.join(ports)}\n")
        return "".join(lines)

    def defaults(self, task: Task, tensorflow_cluster: str | None = None) -> dict[str, str]:
        """What frameworks expect. The job's own `env` goes over these."""
        cpu = self._job.spec.roles[task.role].resources.cpu
        threads = str(max(1, math.floor(cpu / self._processes(task))))
        own = _compact({"type": self._tensorflow_type(task), "index": task.replica})
        variables = {
            "PYTHONUNBUFFERED": "1",
            **dict.fromkeys(_THREAD_VARIABLES, threads),
            **self._rendezvous,
            "PET_NPROC_PER_NODE": str(self._processes(task)),
            "TF_CONFIG": f'{{"cluster":{tensorflow_cluster or self.tensorflow_cluster},"task":{own}}}',
        }
        if (rank := self._ranks.get(task.position)) is not None:
            # Each task sees only its own GPUs, so each is the first on its "node".
            variables |= {
                "RANK": str(rank),
                "NODE_RANK": str(rank),
                "PET_NODE_RANK": str(rank),
                "LOCAL_RANK": "0",
            }
        return variables

    def identity(self, task: Task) -> dict[str, str]:
        return {
            "ROTA_JOB_ID": self._job.id,
            "ROTA_ATTEMPT": str(task.attempt),
            "ROTA_ROLE": task.role,
            "ROTA_INDEX": str(task.replica),
            "ROTA_PEERS": self.as_json,
            **self._of_sites,
            **{port_variable(name): str(port) for name, port in self._endpoints[task.position].ports.items()},
        }

    def _at_every_site(self, own: dict[str, list[dict[str, Any]]]) -> dict[str, list[dict[str, Any]]]:
        """Another site's tasks are behind the tunnel's doors."""
        pact, accord = parts_of(self._job)
        started, doors = accord.started_with or [pact.here], dict[tuple[str, str, int], dict[str, int]]()
        for door in accord.doors:
            doors.setdefault((door.site, door.role, door.replica), {})[door.name] = door.port
        peers: dict[str, list[dict[str, Any]]] = {
            name: [
                (
                    own[name][index]
                    if site == pact.here
                    else {"host": accord.host, "ports": doors.get((site, name, index), {})}
                )
                | {"site": site, "index": index}
                for site in role.sites
                if site in started
                for index in range(role.replicas)
            ]
            for name, role in pact.terms.roles.items()
        }
        self._of_sites = {"ROTA_SITE": pact.here, "ROTA_SITES": ",".join(started)} | {
            f"ROTA_PEER_{name}_{port}".upper().replace("-", "_"): f"{first['host']}:{number}"
            for name, tasks in peers.items()
            for first in tasks[:1]
            for port, number in first["ports"].items()
        }
        return peers

    def _processes(self, task: Task) -> int:
        return max(1, int(self._job.spec.roles[task.role].resources.gpu))

    def _tensorflow_type(self, task: Task) -> str:
        # TensorFlow refuses the name that the one-role shorthand gives.
        return "worker" if task.role == "main" and "worker" not in self._job.spec.roles else task.role
