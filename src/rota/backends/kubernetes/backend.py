"""The Kubernetes backend."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress

from rota.backends.commands import folder_of
from rota.backends.kubernetes import doctor
from rota.backends.kubernetes.files.live import LivePods
from rota.backends.kubernetes.files.volume import Volume
from rota.backends.kubernetes.files.written import Written
from rota.backends.kubernetes.link import visiting
from rota.backends.kubernetes.link.api import Api, Credentials, pod_path
from rota.backends.kubernetes.link.cluster import Cluster
from rota.backends.kubernetes.link.usage import Meter
from rota.backends.kubernetes.objects.manifest import manifest_of
from rota.backends.kubernetes.objects.rendering import render_object
from rota.backends.kubernetes.plan import egress
from rota.backends.kubernetes.plan.images import fix_images, require_digests
from rota.backends.kubernetes.plan.names import (
    KEEPER,
    TASK_CONTAINER,
    Site,
    pod_name,
    pod_name_of,
    task_container,
)
from rota.backends.kubernetes.plan.needs import need_of
from rota.backends.kubernetes.plan.rendering import render
from rota.backends.kubernetes.plan.review import review
from rota.backends.kubernetes.plan.volumes import has_volume
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.run.presence import Presence
from rota.backends.kubernetes.run.status import disruption, ending, state
from rota.backends.kubernetes.runner import KubernetesRunner
from rota.backends.kubernetes.serving.rendering import render_replica
from rota.backends.kubernetes.settings import KubernetesSettings, Manifest
from rota.backends.loop import Crew, Loop
from rota.backends.ports import PortPool
from rota.backends.protocol import Rendering, Report, Review, Sample, WrittenArea
from rota.backends.visits import Channel, Terminal
from rota.errors import Conflict, InvalidInput
from rota.lifecycle.federated.model import Reach
from rota.lifecycle.model import Job, RunKey, Task
from rota.scheduler.resources import Need, Node
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.store.lease import Term
from rota.store.merging import Merged
from rota.store.stores import Stores
from rota.store.vault import list_secrets
from rota.wire import Check, ConfinedBy, ServerImage, VolumeInfo

_FIRST_ANSWER = 5.0
_SERVER_CONTAINER = "server"


class KubernetesBackend:
    name = "kubernetes"
    inherits = False

    def __init__(self, settings: KubernetesSettings, stores: Stores, site_id: str, owner: str) -> None:
        credentials = Credentials(settings.context)
        self._site = Site(settings, site_id, settings.namespace or credentials.namespace, owner)
        self._stores = stores
        self._loop = Loop("kubernetes", events := asyncio.new_event_loop())
        self._loop.wait_for(self._connect(credentials))
        self._meter = Meter(self._api, self._site, self._cluster)
        self._written = Written(
            self._loop,
            LivePods(events, self._api, self._cluster, stores),
            Volume(self._site, self._api, self._cluster, stores),
            stores,
        )

    async def _connect(self, credentials: Credentials) -> None:
        self._api = Api(credentials)
        self._cluster = Cluster(self._api, self._site)
        self._crew = Crew()
        self._crew.keep_running("watch of the cluster", self._cluster.watch)
        # The first submission should be checked against real nodes, but the server starts without them too.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._cluster.has_answered.wait(), _FIRST_ANSWER)

    def lead(self, report: Report, term: Term) -> KubernetesRunner:
        presence = Presence(self._cluster, self._stores.storage)
        context = Context(self._site, self._cluster, self._stores, report, term, presence, self._api)
        return KubernetesRunner(self._loop, context, self._render, self._host_ports())

    def close(self) -> None:
        self._loop.wait_for(self._crew.dismiss())
        self._loop.wait_for(self._api.close())

    def nodes(self) -> Sequence[Node]:
        return self._cluster.nodes

    def needs(self, spec: NativeSpec) -> Mapping[str, Need]:
        return {name: need_of(self._site.settings, spec, role) for name, role in spec.roles.items()}

    def review(self, job: Job, loaded: LoadedJob) -> Review:
        return review(self._site, job, loaded.role_path, self.nodes())

    def require_privacy(self) -> None:
        """Each task has a pod to itself."""

    def unix_user(self, user: str, chosen: str | None) -> str | None:
        return None

    def confinement(self, job: Job | None, *, has_network: bool) -> ConfinedBy:
        if obstacle := egress.obstacle(self._site.settings, job, has_network=has_network):
            raise Conflict(obstacle)
        return "pods"

    def check_grant(self, path: str, *, writes: bool) -> None:
        raise InvalidInput("pods see none of the server's files; give the project's queue a volume instead")

    def link_out_of(self, job: Job, reach: Reach) -> None:
        return None

    def private_network(self, job: Job) -> None:
        return None

    def is_from_a_task(self, job: Job, connection: socket.socket) -> bool:
        return True

    def keeps_checkpoints(self, job: Job) -> bool:
        """Rota does not make an object's pods, so it cannot copy their files."""
        return not job.spec.object or has_volume(self._site.settings, job)

    def checkpoint_bytes(self, job: Job) -> int:
        return 0

    def with_fixed_images(self, job: Job) -> NativeSpec:
        if job.spec.object:
            require_digests(manifest_of(job))
            return job.spec
        return fix_images(job.spec, self._site.settings.image, list(self._cluster.images.values()))

    def visit(
        self, job: Job, task: Task, argv: Sequence[str], terminal: Terminal | None
    ) -> AbstractAsyncContextManager[Channel]:
        path, pod = self._path_of(job, task), self._pod_of(job, task)
        # A pod whose files cannot be saved is kept after its command, and its keeper still has them.
        container = KEEPER if "terminated" in state(pod, TASK_CONTAINER) else task_container(pod)
        return visiting.visit(
            self._loop, self._api, path, container, argv, folder_of(job, task.role), terminal
        )

    async def connect(self, job: Job, task: Task, port: int) -> socket.socket:
        pod = self._pod_of(job, task)
        # Forwarding would accept the request and then drop it, too late for another replica to take it.
        if job.kind == "replica" and pod and (disruption(pod) or ending(pod, stopping=False)):
            raise ConnectionRefusedError
        return await visiting.connect(self._loop, self._api, self._path_of(job, task), port)

    def addresses(self, job: Job, task: Task) -> Sequence[str]:
        status = self._pod_of(job, task).get("status", {})
        # Kubernetes gives a pod that has ended no traffic, and may give its address to another.
        is_up = status.get("podIP") and status.get("phase") in ("Pending", "Running")
        return [status["podIP"], status.get("hostIP", "")] if is_up else []

    def tunnel_address(self) -> tuple[str, str]:
        if (host := self._site.settings.tunnel_host) is None:
            raise Conflict(
                "pods cannot reach other sites' ports until an administrator sets `kubernetes.tunnel_host`"
            )
        return host if host.replace(".", "").isdigit() else "0.0.0.0", host

    def sample(self, jobs: Sequence[Job]) -> Mapping[RunKey, Sample]:
        return self._loop.wait_for(self._meter.sample(jobs))

    def preview(self, job: Job) -> Rendering:
        return self._render(job, self._host_ports())

    def written(self, job: Job, area: WrittenArea) -> Merged:
        return self._written.outputs(job) if area == "outputs" else self._written.checkpoints(job)

    def drop_outputs(self, job: Job) -> None:
        self._written.drop_outputs(job)

    def copy_checkpoints(self, original: Job, clone: Job) -> list[str]:
        return self._written.copy_for_resuming(original, clone)

    def forget(self, jobs: Sequence[Job]) -> None:
        self._written.forget(list(jobs))

    def examine(self) -> list[Check]:
        return self._loop.wait_for(doctor.examine(self._api, self._cluster, self._site))

    def requests(self) -> Mapping[str, int]:
        return dict(self._api.calls)

    def volumes(self) -> list[VolumeInfo]:
        settings = self._site.settings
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

    def own_image(self, new: str | None) -> ServerImage:
        if (own := self._site.settings.deployment) is None:
            raise Conflict("this server does not know its own Deployment; set `kubernetes.deployment`")
        path = "/apis/apps/v1/namespaces/{}/deployments/{}".format(*own.split("/"))
        patch = {"spec": {"template": {"spec": {"containers": [{"name": _SERVER_CONTAINER, "image": new}]}}}}
        deployment = self._loop.wait_for(
            self._api.call("PATCH", path, patch) if new else self._api.call("GET", path)
        )
        spec, status = deployment["spec"], deployment["status"]
        image = next(
            each["image"]
            for each in spec["template"]["spec"]["containers"]
            if each["name"] == _SERVER_CONTAINER
        )
        is_observed = status.get("observedGeneration") == deployment["metadata"]["generation"]
        updated = (
            status.get("updatedReplicas", 0) - status.get("unavailableReplicas", 0) if is_observed else 0
        )
        return ServerImage(image=image, replicas=spec["replicas"], updated=max(updated, 0))

    def _pod_of(self, job: Job, task: Task) -> Manifest:
        return self._cluster.pods.of(job.id).get(pod_name(job.key_of(task)), {})

    def _path_of(self, job: Job, task: Task) -> str:
        return pod_path(self._site.namespace(job), pod_name_of(job, task))

    def _host_ports(self) -> PortPool:
        return PortPool(lambda port: not any(port in node.foreign.ports for node in self._cluster.nodes))

    def _render(self, job: Job, ports: PortPool) -> Rendering:
        # The settings may have changed since it was submitted.
        for problem in review(self._site, job, lambda role: ("roles", role)).errors:
            raise InvalidInput(f"{'.'.join(map(str, problem.path))}: {problem.message}".removeprefix(": "))
        if job.spec.object:
            return render_object(self._site, job)
        plain = render(self._site, job, self._cluster.nodes, ports)
        return (
            render_replica(self._site, job, plain, self._secrets_set_at(job))
            if job.kind == "replica"
            else plain
        )

    def _secrets_set_at(self, job: Job) -> list[float]:
        with self._stores.database.read() as connection:
            stored = list_secrets(connection, job.keeper)
        return [each.updated_at for each in stored if each.name in job.spec.secret_names]
