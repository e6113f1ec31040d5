"""Renders an attempt as a pod for each task, and the objects that they share."""

import math
from collections.abc import Mapping
from itertools import count

from rota.backends import python_startup
from rota.backends.commands import Command, TaskFolders, command_of, input_trees
from rota.backends.hostfile import hostfile
from rota.backends.kubernetes.render import (
    batches,
    gpus,
    masks,
    names,
    pods,
    ranks,
    secrets,
    shared,
    shm,
    ssh,
    users,
)
from rota.backends.kubernetes.render.areas import plan_for
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.render.needs import container_resources, need_of
from rota.backends.kubernetes.render.volumes import mounts_of
from rota.backends.kubernetes.settings import Manifest
from rota.backends.log_filter import LINGER
from rota.backends.ports import PortPool
from rota.backends.protocol import Rendering
from rota.backends.task_env import Endpoint, Peers
from rota.backends.working_folder import placed_trees
from rota.lifecycle.model import Job, Task
from rota.scheduler.constraints import is_model
from rota.scheduler.resources import Node, fixed_ports
from rota.spec.checks import GPU_VARIABLES

TIME_TO_FETCH = 60
"""A deleted pod is kept this many seconds past `grace`, so that its logs and outputs can be fetched."""
_FIRST_PORT = 20_000
FOLDERS = TaskFolders(names.INPUTS, names.GIVEN, names.OUTPUTS, names.CHECKPOINTS)
_INPUTS = {"name": "rota-inputs", "mountPath": names.INPUTS}
_SCRIPT_KEYS = {"ROTA_WRAPPER": "wrapper", "ROTA_STARTUP": "startup"}
_PEER_KEYS = {
    "ROTA_HOSTS": "hosts",
    "ROTA_TASK_LINES": "tasks",
    "ROTA_PEERS": "peers",
    "ROTA_TF_CLUSTER": "cluster",
}
"""Each variable maps to the key of the Secret that holds its value."""


class _Ports:
    """Picks ports: from the pool on the host's network, and else by counting from a fixed start."""

    def __init__(self, job: Job, pool: PortPool) -> None:
        self._job, self._pool = job, pool
        self._fixed = {port for role in job.spec.roles.values() for port in fixed_ports(role)}
        if job.spec.host_network:
            pool.hold(job.id, self._fixed)
        self.next = _FIRST_PORT

    def pick(self, many: int = 1) -> int:
        if self._job.spec.host_network:
            return self._pool.pick(self._job.id, many)
        first = next(port for port in count(self.next) if self._fixed.isdisjoint(range(port, port + many)))
        self.next = first + many
        return first


def render(
    config: ClusterConfig, job: Job, nodes: Mapping[str, Node], pool: PortPool, batch: str | None = None
) -> Rendering:
    """With `batch`, the attempt uses that batch's Secret and NetworkPolicy in place of its own."""
    attempt = _Attempt(config, job, nodes, pool, batch)
    return {
        "namespace": config.namespace(job),
        "shared": attempt.shared_objects(),
        **({"batch": batches.objects_of(config, job, batch)} if batch else {}),
        "pods": [attempt.pod(task) for task in job.tasks],
        "hosts": [endpoint.host for endpoint in attempt.endpoints] if attempt.has_peers else [],
        "pooled": [task.position for task in job.tasks if nodes[task.node].pool is not None],
        "ports": pool.held_by(job.id),
        "files": attempt.files,
        "cut_off": job.cut_off,
        **attempt.peers.named_ports(),
    }


class _Attempt:
    def __init__(
        self, config: ClusterConfig, job: Job, nodes: Mapping[str, Node], pool: PortPool, batch: str | None
    ) -> None:
        self._batch = batch
        self._config, self._job, self._settings = config, job, config.settings
        self._nodes = nodes
        self._name = names.attempt_name(job.id, job.attempt)
        self._domain = f"{self._name}.{config.namespace(job)}.svc.{config.settings.cluster_domain}"
        self._mounts = mounts_of(config.settings, job)
        self._needs = {
            name: need_of(config.settings, job.spec, role) for name, role in job.spec.roles.items()
        }
        after_setup = ssh.KEEP_FOR_SESSIONS if job.spec.ssh else ""
        self._commands = {name: command_of(job, name, FOLDERS, after_setup) for name in job.spec.roles}
        if len(job.tasks) > 1:
            self._commands = {name: _keeping_startup(each) for name, each in self._commands.items()}
        self.files = plan_for(config.settings, job)
        self._has_inputs = bool(input_trees(job) or placed_trees(job))
        self.has_peers = len(job.tasks) > 1 or job.spec.ssh or job.federation_spec is not None
        ports = _Ports(job, pool)
        self._master_port = ports.pick()
        self.endpoints, self._ssh_ports = [], []
        for task in job.tasks:
            ports.next = self._master_port + 1
            named = {
                name: each.port or ports.pick(each.count)
                for name, each in job.spec.roles[task.role].ports.items()
            }
            host = f"{names.hostname(task.role, task.replica)}.{self._domain}"
            self.endpoints.append(Endpoint(host if self.has_peers else "127.0.0.1", named, ports.pick()))
            self._ssh_ports.append((named.get("ssh") or ports.pick()) if job.spec.ssh else 0)
        self.peers = Peers(job, self.endpoints, self._master_port)
        self._ranks = ranks.PodRanks(job, [endpoint.host for endpoint in self.endpoints])

    def shared_objects(self) -> list[Manifest]:
        config, job = self._config, self._job
        return [
            *([] if self._batch else [self._secret()]),
            *secrets.credentials(config, job, self._mounts),
            *([shared.service(config, job)] if self.has_peers else []),
            *shared.node_ports(config, job, self.endpoints),
            *([] if self._batch else shared.network_policies(config, job)),
            *shared.node_port_policies(config, job, self.endpoints),
            *shared.pod_groups(config, job, [self._needs[task.role] for task in job.tasks]),
        ]

    def _peer_entries(self) -> dict[str, str]:
        return {
            "hosts": hostfile(self._job, [endpoint.host for endpoint in self.endpoints]),
            "tasks": self.peers.table(),
            "peers": self.peers.as_json,
            "cluster": self.peers.tensorflow_cluster,
        }

    def _secret(self) -> Manifest:
        config, job = self._config, self._job
        entries = batches.startup_scripts() | self._peer_entries()
        entries |= masks.entries(job) | users.entries(config, job)
        if job.spec.ssh:
            hosts = [
                ssh.Host([task.name, names.hostname(task.role, task.replica)], endpoint.host, port)
                for task, endpoint, port in zip(job.tasks, self.endpoints, self._ssh_ports, strict=True)
            ]
            entries |= ssh.files(hosts)
        return secrets.attempt_secret(config, job, entries)

    def pod(self, task: Task) -> Manifest:
        config, job = self._config, self._job
        role = job.spec.roles[task.role]
        image = str(role.image or job.spec.image or self._settings.image)
        owners = pods.owners(config, job, self._mounts)
        volumes = self._mounts.volumes()
        container = self._container(task, image, waits_for_owner=bool(owners))
        memory = shm.volume_for(self._settings, role.resources, self._nodes[task.node])
        if memory and shm.MOUNT["mountPath"] not in self._mounts.by_path:
            volumes.append(memory)
            container["volumeMounts"].append(shm.MOUNT)
        pods.add_own_files(config, job, self._batch or self._name, volumes, container)
        sidecar = pods.sidecar(config, job, image)
        mounts, saved = self._mounts.volume_mounts(), (names.SHARED, names.CHECKPOINTS)
        sidecar["volumeMounts"] += [each for each in mounts if each["mountPath"] in saved]
        if self._has_inputs:
            volumes.append({"name": _INPUTS["name"], "emptyDir": {}})
            sidecar["volumeMounts"].append(_INPUTS)
        spec = {
            "containers": [*owners, container, sidecar],
            "volumes": volumes + ([ssh.volume(self._name)] if job.spec.ssh else []),
            "imagePullSecrets": [{"name": name} for name in secrets.pull_secrets(config, job)],
            "terminationGracePeriodSeconds": math.ceil(job.spec.grace) + TIME_TO_FETCH,
            "hostname": names.hostname(task.role, task.replica),
            **self._placement(task),
        }
        if self.has_peers:
            spec |= {"subdomain": self._name, "dnsConfig": {"searches": [self._domain]}}
        if job.spec.host_network:
            spec |= {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}
        metadata = config.metadata(job, names.pod_name(job.key_of(task)))
        metadata["labels"] |= {names.ROLE: names.slug(task.role), "rota/index": str(task.replica)}
        if self._batch:
            metadata["labels"][names.BATCH] = self._batch
        metadata["annotations"] = {"rota/name": job.name}
        if self._settings.scheduler == shared.VOLCANO:
            metadata["annotations"][shared.VOLCANO_GROUP] = self._name
        spec = {key: value for key, value in spec.items() if value}
        return pods.pod(config, job, self._mounts, metadata, spec)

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
        words = ['eval "$ROTA_WRAPPER"', *options, *command]
        return pods.container(self._config, names.TASK_CONTAINER, image, *words) | {
            "env": self._env(task),
            "resources": container_resources(self._settings, self._needs[task.role]),
            "securityContext": security,
            "volumeMounts": mounts,
            **({"ports": self._host_ports(task)} if spec.host_network else {}),
        }

    def _env(self, task: Task) -> list[Manifest]:
        job, need, command = self._job, self._needs[task.role], self._commands[task.role]
        infiniband = self._settings.infiniband if job.spec.infiniband else None
        own = {name: value for name, value in command.env.items() if name not in GPU_VARIABLES}
        defaults = self.peers.defaults(task, tensorflow_cluster="$(ROTA_TF_CLUSTER)")
        tf_config = defaults.pop("TF_CONFIG", None)
        asked = job.spec.roles[task.role].resources
        plain = {
            **defaults,
            **self._ranks.variables(task, defaults),
            **users.variables(self._config, job),
            **users.folder_variables(self._config, job, self._mounts),
            **self._settings.env,
            **(infiniband.env if infiniband else {}),
            **own,
            **self.peers.identity(task),
            **gpus.variables(self._settings, asked, need, privileged=job.spec.privileged),
            "ROTA_OUTPUT_DIR": names.OUTPUTS,
            "ROTA_CHECKPOINT_DIR": names.CHECKPOINTS,
            "ROTA_HOSTFILE": ranks.HOSTFILE,
            "ROTA_TASKS": f"{names.HOME}/tasks",
            **({"ROTA_SSH_PORT": str(self._ssh_ports[task.position])} if job.spec.ssh else {}),
            **ssh.until_setup_ends(command.script),
        }
        del plain["ROTA_PEERS"]
        named = [name for name in job.secret_variables if name not in (*plain, *GPU_VARIABLES)]
        needs_tf_config = tf_config and "TF_CONFIG" not in (*plain, *named)
        return [
            *self._stored_variables(),
            *(secrets.from_secret(job, name) for name in named),
            *([{"name": "TF_CONFIG", "value": tf_config}] if needs_tf_config else []),
            *pods.env_list(plain),
        ]

    def _stored_variables(self) -> list[Manifest]:
        """Returns the variables that task.sh writes to files, which are too large to repeat in each pod."""
        secret = self._batch or self._name
        variables = [secrets.from_key(name, secret, key) for name, key in _SCRIPT_KEYS.items()]
        if not self._batch:
            return variables + [secrets.from_key(name, secret, key) for name, key in _PEER_KEYS.items()]
        entries = self._peer_entries()
        plain = pods.env_list({name: entries[key] for name, key in _PEER_KEYS.items()})
        return [*variables, batches.tombstone_variable(self._job), *plain]

    def _host_ports(self, task: Task) -> list[Manifest]:
        """Declares a task's host ports, so that Kubernetes keeps other pods that want them off the node."""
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
        labels = dict(wanted.labels) | (self._settings.pools[node.pool].labels if node.pool else {})
        if wanted.together:
            labels[wanted.together] = node.labels[wanted.together]
        term: Manifest = {}
        # Kubernetes may know better why that node would not do: a sidecar's size, or a claim's zone.
        was_refused = self._job.failure and names.UNSCHEDULABLE in self._job.failure["summary"]
        if not (node.pool or self._settings.scheduler or was_refused):
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}
        elif wanted.gpu_models:
            present = {each.gpu_model for each in self._nodes.values()}
            models = [each for each in present if any(is_model(asked, each) for asked in wanted.gpu_models)]
            label = self._settings.gpu_model_label
            term = {"matchExpressions": [{"key": label, "operator": "In", "values": sorted(models)}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        return {
            "schedulerName": self._settings.scheduler,
            "nodeSelector": labels,
            "tolerations": pods.tolerations(wanted.tolerances),
            "affinity": term and {"nodeAffinity": required},
        }


def _keeping_startup(command: Command) -> Command:
    """Keeps Rota's folder on PYTHONPATH. task.sh sets the rest, since only it knows the image's BASH_ENV."""
    env = command.env | {"ROTA_PYTHONPATH": f"{names.HOME}/.startup"}
    return python_startup.keeping_command(command._replace(env=env))
