"""Makes the variables that tell tasks about themselves and each other, both Rota's and frameworks'."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from rota.backends.tf_config import tensorflow_cluster
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.model import Job, Task
from rota.spec import launchers
from rota.spec.checks import port_variable

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)
RANK_VARIABLES = ("RANK", "NODE_RANK", "LOCAL_RANK", "PET_NODE_RANK", "JAX_PROCESS_ID")
"""A helper task has none of these variables."""
_compact = json.JSONEncoder(separators=(",", ":")).encode


class Endpoint(NamedTuple):
    host: str
    ports: dict[str, int]
    """Each named range of ports is given by its first."""
    tensorflow_port: int
    """The first task's port also serves JAX's coordinator, since no program runs both."""


class Peers:
    """`endpoints` has an item for each task of the job, in order."""

    def __init__(self, job: Job, endpoints: Sequence[Endpoint], master_port: int) -> None:
        self._job, self._endpoints = job, endpoints
        ranked = launchers.ranked_roles(job.spec)
        self._ranked = [task for task in job.tasks if task.role in ranked] or job.tasks[:1]
        self._programs = launchers.by_program(job.spec)
        self._ranks = {task.position: rank for rank, task in enumerate(self._ranked)}
        peers: dict[str, list[dict[str, Any]]] = {}
        for task, endpoint in zip(job.tasks, endpoints, strict=True):
            peers.setdefault(task.role, []).append({"host": endpoint.host, "ports": endpoint.ports})
        addresses = [f"{endpoint.host}:{endpoint.tensorflow_port}" for endpoint in endpoints]
        cluster, self._tensorflow_tasks = tensorflow_cluster(job, addresses)
        self._of_sites: dict[str, str] = {}
        if job.federation_spec:
            peers = self._at_every_site(peers)
        self.as_json, self.tensorflow_cluster = _compact(peers), _compact(cluster)
        first = endpoints[self._ranked[0].position]
        master = self.master_host = first.host
        self._jax_port = first.tensorflow_port
        self._of_roles: dict[str, dict[str, str]] = {}
        self._rendezvous = {
            "MASTER_ADDR": master,
            "MASTER_PORT": str(master_port),
            "PET_NNODES": str(len(self._ranked)),
            "PET_MASTER_ADDR": master,
            "PET_MASTER_PORT": str(master_port),
            "PET_RDZV_ENDPOINT": f"{master}:{master_port}",
            "PET_RDZV_ID": f"{job.id}-{job.attempt}",
        }

    def named_ports(self) -> dict[str, object]:
        """Returns the ports to keep with the rendering, for the tunnel and for port forwarding."""
        ports = [endpoint.ports for endpoint in self._endpoints]
        return {"named_ports": ports} if any(ports) else {}

    def table(self) -> str:
        """Lists the tasks for shell scripts, which cannot read JSON."""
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
        """Returns the variables that frameworks expect. The job's own `env` overrides them."""
        if task.role not in self._of_roles:
            self._of_roles[task.role] = self._of_role(task)
        variables = dict(self._of_roles[task.role])
        if self._is_alone(task):
            return variables | self._as_a_job_of_its_own(task)
        if (rank := self._ranks.get(task.position)) is not None:
            variables |= dict.fromkeys(("NODE_RANK", "PET_NODE_RANK", "JAX_PROCESS_ID"), str(rank))
            if "RANK" in variables:
                variables["RANK"] = str(rank)
        if own := self._tensorflow_tasks.get(task.position):
            cluster = tensorflow_cluster or self.tensorflow_cluster
            variables["TF_CONFIG"] = f'{{"cluster":{cluster},"task":{_compact(own)}}}'
        return variables

    def _is_alone(self, task: Task) -> bool:
        role = self._job.spec.roles[task.role]
        return launchers.works_alone(self._job.spec, role) and not role.helper

    def _as_a_job_of_its_own(self, task: Task) -> dict[str, str]:
        """A task that works alone has no TF_CONFIG, so the port that was kept for TensorFlow is free."""
        host, _, port = self._endpoints[task.position]
        return {
            **dict.fromkeys(("NODE_RANK", "PET_NODE_RANK", "JAX_PROCESS_ID"), "0"),
            **dict.fromkeys(("MASTER_ADDR", "PET_MASTER_ADDR"), host),
            **dict.fromkeys(("MASTER_PORT", "PET_MASTER_PORT", "JAX_COORDINATOR_PORT"), str(port)),
            "PET_NNODES": "1",
            "PET_RDZV_ENDPOINT": f"{host}:{port}",
        }

    def _of_role(self, task: Task) -> dict[str, str]:
        """Returns the variables that all tasks of the role share, with a RANK of 0 if they have a rank."""
        spec, is_alone = self._job.spec, self._is_alone(task)
        size = "1" if is_alone else str(len(self._ranked))
        role = spec.roles[task.role]
        threads = str(max(1, math.floor(role.resources.cpu / launchers.processes(role))))
        variables = {
            "PYTHONUNBUFFERED": "1",
            **dict.fromkeys(_THREAD_VARIABLES, threads),
            **self._rendezvous,
            "PET_NPROC_PER_NODE": str(launchers.processes(role)),
        }
        is_group = size != "1"
        # Scripts take a rank as the sign of a launcher, so a lone task has one only if its command needs it.
        given = ("RANK", "WORLD_SIZE") if is_group else launchers.ranks_asked_for(spec, role)
        if "WORLD_SIZE" in given:
            variables["WORLD_SIZE"] = size
        if task.position not in self._ranks and not is_alone:
            return variables
        if "RANK" in given:
            variables["RANK"] = "0"
        # With LOCAL_RANK, a framework uses one GPU and starts no more processes.
        if is_group and launchers.processes(role) == 1:
            variables["LOCAL_RANK"] = "0"
        variables |= {"JAX_NUM_PROCESSES": size, "JAX_COORDINATOR_PORT": str(self._jax_port)}
        if is_group:
            variables["JAX_COORDINATOR_ADDRESS"] = f"{self.master_host}:{self._jax_port}"
        if not is_group or self._job.federation_spec or spec.is_federated:
            return variables
        if not spec.service:
            variables |= self._group_variables(task.role)
        if len(self._programs) == 1:
            variables |= dict.fromkeys(("NNODES", "PL_TRAINER_NUM_NODES", "LT_NUM_NODES"), size)
            if not (role.resources.gpu or role.resources.devices):
                # Accelerate and the Trainer form a group on CPUs only when they are told to use those.
                variables["ACCELERATE_USE_CPU"] = "true"
        return variables

    def _group_variables(self, role: str) -> dict[str, str]:
        """With these, the modules in `startup` stop tasks that were meant to train together and cannot."""
        alike = next((each for each in self._programs if role in each), {})
        unlike = (roles for roles in self._programs if roles is not alike)
        others = {name: each for roles in unlike for name, each in roles.items()}
        without_torchrun = (name for name in others if not launchers.may_run_torchrun(others[name]))
        variables = {
            "ROTA_GROUP_ALIKE": str(launchers.count_alike(self._programs, role)),
            "ROTA_GROUP_UNLIKE": next(iter(others), ""),
            "ROTA_GROUP_NO_TORCHRUN": next(without_torchrun, ""),
        }
        return {name: value for name, value in variables.items() if value}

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
        """Adds the other sites' tasks, which are reached through the tunnel's ports."""
        federation, status = federation_of(self._job)
        started = status.started_with or [federation.here]
        ports: dict[tuple[str, str, int], dict[str, int]] = {}
        for each in status.tunnel_ports:
            ports.setdefault((each.site, each.role, each.replica), {})[each.name] = each.port

        def peer(site: str, role: str, index: int) -> dict[str, Any]:
            if site == federation.here:
                return own[role][index]
            return {"host": status.host, "ports": ports.get((site, role, index), {})}

        peers: dict[str, list[dict[str, Any]]] = {
            name: [
                peer(site, name, index) | {"site": site, "index": index}
                for site in role.sites
                if site in started
                for index in range(role.replicas)
            ]
            for name, role in federation.terms.roles.items()
        }
        self._of_sites = {"ROTA_SITE": federation.here, "ROTA_SITES": ",".join(started)} | {
            f"ROTA_PEER_{name}_{port}".upper().replace("-", "_"): f"{first['host']}:{number}"
            for name, tasks in peers.items()
            for first in tasks[:1]
            for port, number in first["ports"].items()
        }
        for tunnel_port in (each for each in status.tunnel_ports if each.serves_site_list):
            self._of_sites["ROTA_SITES_ADDRESS"] = f"{status.host}:{tunnel_port.port}"
        return peers
