import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress

from rota.aio import Loop, TaskSet
from rota.backends.capabilities import (
    Confinement,
    Containers,
    Exec,
    RemoteApi,
    Sample,
    SelfUpgrade,
    Tunnel,
    UsageSamples,
)
from rota.backends.commands import folder_of
from rota.backends.exec import Channel, Terminal
from rota.backends.kubernetes import doctor
from rota.backends.kubernetes.client import sessions
from rota.backends.kubernetes.client.api import Api, Credentials, pod_path
from rota.backends.kubernetes.client.cluster import Cluster
from rota.backends.kubernetes.client.heartbeat import Heartbeat
from rota.backends.kubernetes.client.status import disruption, ending, state
from rota.backends.kubernetes.client.usage import UsageSampler
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.files.job_files import JobFiles
from rota.backends.kubernetes.files.live import LivePods
from rota.backends.kubernetes.files.volume import Volume
from rota.backends.kubernetes.objects.manifest import manifest_of
from rota.backends.kubernetes.objects.rendering import render_object
from rota.backends.kubernetes.render import egress
from rota.backends.kubernetes.render.images import pin_images, require_digests
from rota.backends.kubernetes.render.names import (
    SIDECAR,
    TASK_CONTAINER,
    ClusterConfig,
    pod_name,
    pod_name_of,
    task_container,
)
from rota.backends.kubernetes.render.needs import need_of
from rota.backends.kubernetes.render.rendering import render
from rota.backends.kubernetes.runner import KubernetesRunner
from rota.backends.kubernetes.services.rendering import render_replica
from rota.backends.kubernetes.settings import KubernetesSettings, Manifest
from rota.backends.kubernetes.validation import validate
from rota.backends.ports import PortPool
from rota.backends.protocol import Rendering, ReportFacts, Validation
from rota.errors import Conflict, InvalidInput
from rota.lifecycle.model import Job, RunKey, Task
from rota.scheduler.resources import Node, ResourceRequest
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.store.db.lease import LeaseTerm
from rota.store.stores import Stores
from rota.store.vault import list_secrets
from rota.wire import Check, ConfinedBy, ServerImage, VolumeInfo

_FIRST_SYNC_TIMEOUT = 5.0
_SERVER_CONTAINER = "server"


class KubernetesBackend(
    JobFiles, Exec, Tunnel, Confinement, Containers, UsageSamples, SelfUpgrade, RemoteApi
):
    name = "kubernetes"

    def __init__(self, settings: KubernetesSettings, stores: Stores, site_id: str, owner: str) -> None:
        credentials = Credentials(settings.context)
        self._config = ClusterConfig(settings, site_id, settings.namespace or credentials.namespace, owner)
        self._loop = Loop("kubernetes", events := asyncio.new_event_loop())
        self._loop.wait_for(self._connect(credentials))
        self._sampler = UsageSampler(self._api, self._config, self._cluster)
        pods = LivePods(events, self._api, self._cluster, stores)
        volume = Volume(self._config, self._api, self._cluster, stores)
        super().__init__(self._loop, pods, volume, stores)

    async def _connect(self, credentials: Credentials) -> None:
        self._api = Api(credentials)
        self._cluster = Cluster(self._api, self._config)
        self._task_set = TaskSet()
        self._task_set.keep_running("watch of the cluster", self._cluster.watch)
        # The first submission should be checked against real nodes, but the server starts without them too.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._cluster.has_answered.wait(), _FIRST_SYNC_TIMEOUT)

    def lead(self, report: ReportFacts, term: LeaseTerm) -> KubernetesRunner:
        heartbeat = Heartbeat(self._cluster, self._stores.storage)
        context = Context(self._config, self._cluster, self._stores, report, term, heartbeat, self._api)
        return KubernetesRunner(self._loop, context, self._render, self._host_ports())

    def close(self) -> None:
        self._loop.wait_for(self._task_set.cancel_all())
        self._loop.wait_for(self._api.close())

    def nodes(self) -> Sequence[Node]:
        return self._cluster.nodes

    def needs(self, spec: NativeSpec) -> Mapping[str, ResourceRequest]:
        return {name: need_of(self._config.settings, spec, role) for name, role in spec.roles.items()}

    def validate(self, job: Job, loaded: LoadedJob) -> Validation:
        return validate(self._config, job, loaded.role_path, self.nodes())

    def confinement(self, job: Job | None, *, has_network: bool) -> ConfinedBy:
        if blocker := egress.why_unconfined(self._config.settings, job, has_network=has_network):
            raise Conflict(blocker)
        return "pods"

    def pin_images(self, job: Job) -> NativeSpec:
        if job.spec.object:
            require_digests(manifest_of(job))
            return job.spec
        return pin_images(job.spec, self._config.settings.image, list(self._cluster.images.values()))

    def exec(
        self, job: Job, task: Task, argv: Sequence[str], terminal: Terminal | None
    ) -> AbstractAsyncContextManager[Channel]:
        path, pod = self._path_of(job, task), self._pod_of(job, task)
        # A pod whose files cannot be saved is kept after its command, and its sidecar still has them.
        container = SIDECAR if "terminated" in state(pod, TASK_CONTAINER) else task_container(pod)
        folder = folder_of(job, task.role)
        return sessions.open_exec(self._loop, self._api, path, container, argv, folder, terminal)

    async def connect(self, job: Job, task: Task, port: int) -> socket.socket:
        pod = self._pod_of(job, task)
        # Forwarding would accept the request and then drop it, too late for another replica to take it.
        if job.kind == "replica" and pod and (disruption(pod) or ending(pod, stopping=False)):
            raise ConnectionRefusedError
        return await sessions.connect(self._loop, self._api, self._path_of(job, task), port)

    def addresses(self, job: Job, task: Task) -> Sequence[str]:
        status = self._pod_of(job, task).get("status", {})
        # Kubernetes gives a pod that has ended no traffic, and may give its address to another.
        is_up = status.get("podIP") and status.get("phase") in ("Pending", "Running")
        return [status["podIP"], status.get("hostIP", "")] if is_up else []

    def tunnel_address(self) -> tuple[str, str]:
        if (host := self._config.settings.tunnel_host) is None:
            raise Conflict(
                "pods cannot reach other sites' ports until an administrator sets `kubernetes.tunnel_host`"
            )
        return host if host.replace(".", "").isdigit() else "0.0.0.0", host

    def sample(self, jobs: Sequence[Job]) -> Mapping[RunKey, Sample]:
        return self._loop.wait_for(self._sampler.sample(jobs))

    def preview(self, job: Job) -> Rendering:
        return self._render(job, self._host_ports())

    def diagnose(self) -> list[Check]:
        return self._loop.wait_for(doctor.diagnose(self._api, self._cluster, self._config))

    def api_call_counts(self) -> Mapping[str, int]:
        return dict(self._api.calls)

    def volumes(self) -> list[VolumeInfo]:
        settings = self._config.settings
        return [
            VolumeInfo(
                name=name,
                kind=each.kinds[0],
                source=each.place,
                sub_path=each.sub_path,
                mount=each.mount,
                read_only=each.read_only,
                on_request=each.on_request,
                queues=each.queues,
                not_for=settings.queues_without_volumes,
                has_checkpoints=name == settings.checkpoints,
            )
            for name, each in settings.volumes.items()
        ]

    def server_image(self, new: str | None) -> ServerImage:
        if (own := self._config.settings.deployment) is None:
            raise Conflict("this server does not know its own Deployment; set `kubernetes.deployment`")
        path = "/apis/apps/v1/namespaces/{}/deployments/{}".format(*own.split("/"))
        patch = {"spec": {"template": {"spec": {"containers": [{"name": _SERVER_CONTAINER, "image": new}]}}}}
        deployment = self._loop.wait_for(
            self._api.call("PATCH", path, patch) if new else self._api.call("GET", path)
        )
        spec, status = deployment["spec"], deployment["status"]
        containers = spec["template"]["spec"]["containers"]
        image = next(each["image"] for each in containers if each["name"] == _SERVER_CONTAINER)
        is_observed = status.get("observedGeneration") == deployment["metadata"]["generation"]
        updated = max(status.get("updatedReplicas", 0) - status.get("unavailableReplicas", 0), 0)
        return ServerImage(image=image, replicas=spec["replicas"], updated=updated if is_observed else 0)

    def _pod_of(self, job: Job, task: Task) -> Manifest:
        return self._cluster.pods.of(job.id).get(pod_name(job.key_of(task)), {})

    def _path_of(self, job: Job, task: Task) -> str:
        return pod_path(self._config.namespace(job), pod_name_of(job, task))

    def _host_ports(self) -> PortPool:
        return PortPool(lambda port: not any(port in node.foreign.ports for node in self._cluster.nodes))

    def _render(self, job: Job, ports: PortPool, batch: str | None = None) -> Rendering:
        # The settings may have changed since the job was submitted.
        for problem in validate(self._config, job, lambda role: ("roles", role)).errors:
            raise InvalidInput(f"{'.'.join(map(str, problem.path))}: {problem.message}".removeprefix(": "))
        if job.spec.object:
            return render_object(self._config, job)
        plain = render(self._config, job, self._cluster.nodes_by_name, ports, batch)
        if job.kind != "replica":
            return plain
        with self._stores.database.read() as connection:
            stored = list_secrets(connection, job.secrets_owner)
        secrets_set_at = [each.updated_at for each in stored if each.name in job.spec.secret_names]
        return render_replica(self._config, job, plain, secrets_set_at)
