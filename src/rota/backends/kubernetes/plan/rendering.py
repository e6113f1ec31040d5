"""An attempt as manifests: a pod for each task, and the objects that they share."""

import math
from collections.abc import Mapping, Sequence
from itertools import count

from rota.backends import python_startup
from rota.backends.commands import Command, TaskFolders, command_of, input_trees
from rota.backends.hostfile import hostfile
from rota.backends.kubernetes.plan import gpus, masks, names, pods, ranks, scripts, secrets, shm, ssh, users
from rota.backends.kubernetes.plan.areas import plan_for
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.plan.needs import container_resources, need_of
from rota.backends.kubernetes.plan.shared import (
    network_policies,
    node_ports,
    pod_groups,
    service,
    volcano_annotations,
)
from rota.backends.kubernetes.plan.volumes import mounts_of
from rota.backends.kubernetes.settings import Manifest
from rota.backends.output import LINGER
from rota.backends.peers import Endpoint, Peers
from rota.backends.ports import PortPool
from rota.backends.protocol import Rendering
from rota.backends.working import given_trees
from rota.lifecycle.model import Job, Task
from rota.scheduler.constraints import is_model
from rota.scheduler.resources import Node, fixed_ports
from rota.spec.checks import GPU_VARIABLES

TIME_TO_FETCH = 60
"""Seconds past `grace` that a pod which somebody deletes is kept, for its logs and outputs to be fetched."""
_FIRST_PORT = 20_000
FOLDERS = TaskFolders(names.INPUTS, names.GIVEN, names.OUTPUTS, names.CHECKPOINTS)
_INPUTS = {"name": "rota-inputs", "mountPath": names.INPUTS}


class _Ports:
    """On the host's network they come from the pool. A pod with its own network can count from the start."""

    def __init__(self, job: Job, pool: PortPool) -> None:
        self._job, self._pool = job, pool
        self._fixed = {port for role in job.spec.roles.values() for port in fixed_ports(role)}
        if job.spec.host_network:
            pool.hold(job.id, self._fixed)
        self._next = _FIRST_PORT

    def pick(self, many: int = 1) -> int:
        if self._job.spec.host_network:
            return self._pool.pick(self._job.id, many)
        first = next(port for port in count(self._next) if self._fixed.isdisjoint(range(port, port + many)))
        self._next = first + many
        return first

    def restart_at(self, port: int) -> None:
        self._next = port


def render(site: Site, job: Job, nodes: Sequence[Node], pool: PortPool) -> Rendering:
    attempt = _Attempt(site, job, nodes, pool)
    return {
        "namespace": site.namespace(job),
        "shared": attempt.shared(),
        "pods": [attempt.pod(task) for task in job.tasks],
        "hosts": [endpoint.host for endpoint in attempt.endpoints] if attempt.has_peers else [],
        "pooled": [task.position for task in job.tasks if attempt.is_pooled(task)],
        "ports": pool.held_by(job.id),
        "files": attempt.files,
        "cut_off": job.cut_off,
        **attempt.peers.named_ports(),
    }


class _Attempt:
    def __init__(self, site: Site, job: Job, nodes: Sequence[Node], pool: PortPool) -> None:
        self._site, self._job, self._settings = site, job, site.settings
        self._nodes = {node.name: node for node in nodes}
        self._name = names.attempt_name(job.id, job.attempt)
        self._domain = f"{self._name}.{site.namespace(job)}.svc.{site.settings.cluster_domain}"
        self._mounts = mounts_of(site.settings, job)
        self._needs = {name: need_of(site.settings, job.spec, role) for name, role in job.spec.roles.items()}
        after_setup = ssh.KEEP_FOR_SESSIONS if job.spec.ssh else ""
        self._commands = {name: command_of(job, name, FOLDERS, after_setup) for name in job.spec.roles}
        if len(job.tasks) > 1:
            self._commands = {name: _keeping_startup(each) for name, each in self._commands.items()}
        self.files = plan_for(site.settings, job)
        self._has_inputs = bool(input_trees(job) or given_trees(job))
        self.has_peers = len(job.tasks) > 1 or job.spec.ssh or job.pact is not None
        ports = _Ports(job, pool)
        self._master_port = ports.pick()
        self.endpoints, self._ssh_ports = [], []
        for task in job.tasks:
            ports.restart_at(self._master_port + 1)
            named = {
                name: each.port or ports.pick(each.count)
                for name, each in job.spec.roles[task.role].ports.items()
            }
            host = (
                f"{names.hostname(task.role, task.replica)}.{self._domain}" if self.has_peers else "127.0.0.1"
            )
            self.endpoints.append(Endpoint(host, named, ports.pick()))
            self._ssh_ports.append((named.get("ssh") or ports.pick()) if job.spec.ssh else 0)
        self.peers = Peers(job, self.endpoints, self._master_port)
        self._ranks = ranks.PodRanks(job, [endpoint.host for endpoint in self.endpoints])

    def is_pooled(self, task: Task) -> bool:
        return self._nodes[task.node].pool is not None

    def shared(self) -> list[Manifest]:
        site, job = self._site, self._job
        # What is the same for every task, and grows with their number, is stored once.
        entries = {
            "wrapper": scripts.WRAPPER,
            "hosts": hostfile(job, [endpoint.host for endpoint in self.endpoints]),
            "tasks": self.peers.table(),
            "peers": self.peers.as_json,
            "cluster": self.peers.tensorflow_cluster,
            "startup": python_startup.writing_script(),
            **masks.entries(job),
            **users.entries(site, job),
        }
        if job.spec.ssh:
            hosts = [
                ssh.Host([task.name, names.hostname(task.role, task.replica)], endpoint.host, port)
                for task, endpoint, port in zip(job.tasks, self.endpoints, self._ssh_ports, strict=True)
            ]
            entries |= ssh.files(hosts)
        return [
            *secrets.secrets_of(site, job, entries, self._mounts),
            *([service(site, job)] if self.has_peers else []),
            *node_ports(site, job, self.endpoints),
            *network_policies(site, job, self.endpoints),
            *pod_groups(site, job, [self._needs[task.role] for task in job.tasks]),
        ]

    def pod(self, task: Task) -> Manifest:
        site, job = self._site, self._job
        role = job.spec.roles[task.role]
        image = str(role.image or job.spec.image or self._settings.image)
        owners = pods.owners(site, job, self._mounts)
        volumes = self._mounts.volumes()
        container = self._container(task, image, waits_for_owner=bool(owners))
        memory = shm.volume_for(self._settings, role.resources, self._nodes[task.node])
        if memory and shm.MOUNT["mountPath"] not in self._mounts.by_path:
            volumes.append(memory)
            container["volumeMounts"].append(shm.MOUNT)
        pods.add_own_files(site, job, volumes, container)
        keeper = pods.keeper(site, job, image)
        keeper["volumeMounts"] += [
            each
            for each in self._mounts.volume_mounts()
            if each["mountPath"] in (names.SHARED, names.CHECKPOINTS)
        ]
        if self._has_inputs:
            volumes.append({"name": _INPUTS["name"], "emptyDir": {}})
            keeper["volumeMounts"].append(_INPUTS)
        spec = {
            "containers": [*owners, container, keeper],
            "volumes": volumes + ([ssh.volume(self._name)] if job.spec.ssh else []),
            "imagePullSecrets": [{"name": name} for name in secrets.pull_secrets(site, job)],
            "terminationGracePeriodSeconds": math.ceil(job.spec.grace) + TIME_TO_FETCH,
            "hostname": names.hostname(task.role, task.replica),
            **(
                {"subdomain": self._name, "dnsConfig": {"searches": [self._domain]}} if self.has_peers else {}
            ),
            **(
                {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"} if job.spec.host_network else {}
            ),
            **self._placement(task),
        }
        metadata = pods.merged(
            site.metadata(job, names.pod_name(job.key_of(task))),
            {
                "labels": {names.ROLE: names.slug(task.role), "rota/index": str(task.replica)},
                "annotations": {"rota/name": job.name, **volcano_annotations(site, job)},
            },
        )
        return pods.pod(
            site, job, self._mounts, metadata, {key: value for key, value in spec.items() if value}
        )

    def _container(self, task: Task, image: str, *, waits_for_owner: bool) -> Manifest:
        spec = self._job.spec
        script, arguments, _ = self._commands[task.role]
        gates = {
            "owned": waits_for_owner,
            self.files["gate"]: bool(self.files["gate"]),
            "peers": self.has_peers,
            "inputs": self._has_inputs,
        }
        grace = math.ceil(spec.grace)
        options = [str(grace), str(min(grace, LINGER)), str(math.ceil(spec.debug.hold or 0))]
        options.append(str(math.ceil(100 * (self._job.timeout or 0))))
        options.append(" ".join(name for name in gates if gates[name]))
        command = ["shell", script, *arguments] if script else ["exec", *arguments]
        security: Manifest = {"privileged": True} if spec.privileged else {"allowPrivilegeEscalation": False}
        if spec.infiniband:
            security["capabilities"] = {"add": ["IPC_LOCK"]}
        mounts = [
            pods.HOME_MOUNT,
            *self._mounts.volume_mounts(),
            *([_INPUTS | {"readOnly": True}] if gates["inputs"] else []),
            *(ssh.MOUNTS if spec.ssh else ()),
        ]
        return pods.container(
            self._site, names.TASK_CONTAINER, image, 'eval "$ROTA_WRAPPER"', *options, *command
        ) | {
            "env": self._env(task),
            "resources": container_resources(self._settings, self._needs[task.role]),
            "securityContext": security,
            "volumeMounts": mounts,
            **({"ports": self._host_ports(task)} if spec.host_network else {}),
        }

    def _env(self, task: Task) -> list[Manifest]:
        job, need = self._job, self._needs[task.role]
        infiniband = (
            self._settings.infiniband.env if job.spec.infiniband and self._settings.infiniband else {}
        )
        own = {
            name: value for name, value in self._commands[task.role].env.items() if name not in GPU_VARIABLES
        }
        defaults = self.peers.defaults(task, tensorflow_cluster="$(ROTA_TF_CLUSTER)")
        tf_config = defaults.pop("TF_CONFIG", None)
        asked = job.spec.roles[task.role].resources
        plain = {
            **defaults,
            **self._ranks.variables(task, defaults),
            **users.variables(self._site, job),
            **users.folder_variables(self._site, job, self._mounts),
            **self._settings.env,
            **infiniband,
            **own,
            **self.peers.identity(task),
            **gpus.variables(self._settings, asked, need, privileged=job.spec.privileged),
            "ROTA_OUTPUT_DIR": names.OUTPUTS,
            "ROTA_CHECKPOINT_DIR": names.CHECKPOINTS,
            "ROTA_HOSTFILE": ranks.HOSTFILE,
            "ROTA_TASKS": f"{names.HOME}/tasks",
            **({"ROTA_SSH_PORT": str(self._ssh_ports[task.position])} if job.spec.ssh else {}),
            **ssh.until_setup_ends(self._commands[task.role].script),
        }
        del plain["ROTA_PEERS"]
        stored = {
            "ROTA_WRAPPER": "wrapper",
            "ROTA_HOSTS": "hosts",
            "ROTA_TASK_LINES": "tasks",
            "ROTA_PEERS": "peers",
            "ROTA_TF_CLUSTER": "cluster",
            "ROTA_STARTUP": "startup",
        }
        named = [name for name in job.secret_variables if name not in (*plain, *GPU_VARIABLES)]
        needs_tf_config = tf_config and "TF_CONFIG" not in (*plain, *named)
        return [
            *(secrets.from_secret(job, name, key) for name, key in stored.items()),
            *(secrets.from_secret(job, name) for name in named),
            *([{"name": "TF_CONFIG", "value": tf_config}] if needs_tf_config else []),
            *pods.env_list(plain),
        ]

    def _host_ports(self, task: Task) -> list[Manifest]:
        """Declared, so that Kubernetes keeps other pods that want them off the node."""
        endpoint, declared = self.endpoints[task.position], self._job.spec.roles[task.role].ports
        ports = [
            first + step for name, first in endpoint.ports.items() for step in range(declared[name].count)
        ]
        ports += [endpoint.tensorflow_port, self._ssh_ports[task.position]]
        if endpoint.host == self.peers.master_host:
            ports.append(self._master_port)
        return [{"containerPort": port, "hostPort": port} for port in dict.fromkeys(ports) if port]

    def _placement(self, task: Task) -> Manifest:
        node, wanted = self._nodes[task.node], self._needs[task.role].constraints
        labels: Mapping[str, str] = dict(wanted.labels) | (
            self._settings.pools[node.pool].labels if node.pool else {}
        )
        if wanted.together:
            labels = {**labels, wanted.together: node.labels[wanted.together]}
        term: Manifest = {}
        # Kubernetes may know better why that node would not do: a sidecar's size, or a claim's zone.
        was_refused = self._job.failure and names.UNSCHEDULABLE in self._job.failure["summary"]
        if not (node.pool or self._settings.scheduler or was_refused):
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}
        elif wanted.gpu_models:
            present = {each.gpu_model for each in self._nodes.values()}
            models = sorted(
                model for model in present if any(is_model(asked, model) for asked in wanted.gpu_models)
            )
            term = {
                "matchExpressions": [
                    {"key": self._settings.gpu_model_label, "operator": "In", "values": models}
                ]
            }
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        return {
            "schedulerName": self._settings.scheduler,
            "nodeSelector": labels,
            "tolerations": pods.tolerations(wanted.tolerances),
            "affinity": term and {"nodeAffinity": required},
        }


def _keeping_startup(command: Command) -> Command:
    """task.sh sets the other variables, since only it knows the image's own BASH_ENV."""
    env = command.env | {"ROTA_PYTHONPATH": f"{names.HOME}/.startup"}
    return python_startup.keeping_command(command._replace(env=env))
