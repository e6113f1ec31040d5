import os
import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rota.spec.addresses import Domain
from rota.spec.cluster import (
    AbsolutePath,
    DeviceName,
    ImageName,
    LabelKey,
    LabelValue,
    ObjectName,
    Tolerations,
    VolumeSource,
    is_under,
)
from rota.spec.fields import (
    Cpu,
    Identifier,
    Line,
    Section,
    Size,
    Text,
    TimeLimit,
    VariableName,
    in_any_case,
    matching,
    whole_number,
)
from rota.spec.yaml.scalars import typed
from rota.text import quote, suggest

_PullPolicy = Literal["Always", "IfNotPresent", "Never"]
_Services = Literal["deployment", "kserve"]
_Id = Annotated[int, whole_number(0, 2**31 - 1)]
_Count = Annotated[int, whole_number(0, 1_000_000)]
Manifest = dict[str, Any]
UNPRIVILEGED = 65532
"""Pods that would otherwise be root's run with this uid and gid. Shared folders have it as their group."""


def check_placeholders(text: str, known: tuple[str, ...] = ("user", "queue", "job")) -> str:
    for name in re.findall(r"\{([^}]*)\}?", text):
        if name not in known:
            advice = suggest(name, known, "placeholders")
            raise ValueError(f"holds the unknown placeholder {quote(name)}; {advice}")
    return text


def check_mount(path: str | None) -> None:
    systems = "/proc", "/sys", "/dev", "/etc/passwd", "/etc/ssh/ssh_config"
    reserved = "/rota", "/rota-ssh", "/rota-mask", *systems
    if path == "/dev/shm":
        raise ValueError("every task has a /dev/shm of its own, in memory; `resources.shm` sets its size")
    if path and (path == "/" or any(is_under(path, folder) for folder in reserved)):
        raise ValueError(f"{path} is the system's or Rota's own; choose another `mount`")


def _check_namespace(text: str) -> str:
    check_placeholders(text, ("user", "queue"))
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", re.sub(r"\{\w+\}", "x" * 24, text)):
        raise ValueError(
            "expected up to 63 lower-case letters, digits and -, where a placeholder counts as 24"
        )
    return text


class User(Section):
    uid: _Id
    gid: _Id
    groups: list[_Id] = Field(default_factory=list)
    organisation: Line | None = None


_UNPRIVILEGED_USER = User(uid=UNPRIVILEGED, gid=UNPRIVILEGED)


class SiteVolume(VolumeSource):
    mount: AbsolutePath | None = None
    """Every volume needs a mount path, except the one for checkpoints."""
    queues: list[Identifier] | None = None
    """Only these queues have the volume. By default, all do."""
    on_request: bool = False
    """Only jobs that name it get it."""
    sub_paths: bool = False
    """Jobs may mount a folder within the user's or queue's own. Nobody may be able to replace that one."""
    chown: bool = True
    """Tasks may write to a new folder that has a placeholder in its path."""
    group: _Id | None = None
    """Tasks join this group, and let it change their files. A queue's own folder has one by default."""
    secret_name: ObjectName | None = None
    """The Secret is for a CSI driver, and lies in the job's namespace."""

    @property
    def place(self) -> str:
        if self.nfs:
            return f"{self.nfs.server}:{self.nfs.path}"
        return self.csi.driver if self.csi else self.claim or self.host_path or ""

    @property
    def folder(self) -> str:
        """Returns the volume's path on the node or the NFS server."""
        return self.host_path or (self.nfs.path if self.nfs else "")

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not self.kinds:
            raise ValueError("needs one of claim, host_path, nfs and csi")
        check_mount(self.mount)
        attributes = self.csi.attributes.values() if self.csi else ()
        for text in (self.mount, self.sub_path, self.host_path, self.nfs and self.nfs.path, *attributes):
            check_placeholders(text or "")
        if self.sub_paths and (self.sub_path or not re.fullmatch(r"[^{]*/\{(user|queue)\}", self.folder)):
            raise ValueError(
                "`sub_paths` needs a host_path or an nfs path that ends in /{user} or /{queue}, with no "
                "other placeholder and no `sub_path`; elsewhere a link could lead to another's folder"
            )
        return self


class Allow(Section):
    host_paths: list[AbsolutePath] = Field(default_factory=list)
    nfs_servers: list[Line] = Field(default_factory=list)
    claims: list[ObjectName] = Field(default_factory=list)
    csi_drivers: list[ObjectName] = Field(default_factory=list)
    host_network: bool = False
    privileged: bool = False
    node_ports: bool = False
    unmasked_logs: bool = False


class Pool(Section):
    """An autoscaler adds a pool's nodes when pods wait for them."""

    max_nodes: Annotated[int, whole_number(1, 10_000)]
    labels: Annotated[dict[LabelKey, LabelValue], Field(min_length=1)]
    """These labels tell the pool's nodes from all others."""
    taints: Tolerations = Field(default_factory=list)
    cpu: Cpu
    memory: Size
    gpu: _Count = 0
    devices: dict[DeviceName, _Count] = Field(default_factory=dict)


class GpuSharing(Section):
    resource: DeviceName
    """This resource, such as nvidia.com/gpu.shared, stands for a slice of a GPU."""
    slices: Annotated[int, whole_number(2, 1000)]
    """A whole GPU has this many slices."""


class InfiniBand(Section):
    devices: dict[DeviceName, _Count] = Field(default_factory=dict)
    mounts: list[AbsolutePath] = Field(default_factory=list)
    env: dict[VariableName, Text] = Field(default_factory=dict)


class Kind(Section):
    api_version: Annotated[
        str, matching(r"[a-z0-9][-a-z0-9.]*/v[a-z0-9]+", "a version such as kubeflow.org/v1")
    ]
    plural: ObjectName | None = None
    """The default is the kind in lower case with an s."""
    service_accounts: list[ObjectName] = Field(default_factory=list)
    """The kind's pods may run under these accounts, as Spark's driver must."""


class NetworkPolicy(Section):
    enabled: bool = True
    allow_from: Annotated[list[Manifest], BeforeValidator(typed)] = Field(default_factory=list)
    """These NetworkPolicy peers may reach tasks too."""


class KubernetesSettings(Section):
    context: Line | None = None
    namespace: Annotated[Line, AfterValidator(_check_namespace)] | None = None
    """The name may hold {user} and {queue}. The default is the context's or the service account's."""
    cluster_domain: ObjectName = "cluster.local"
    image: ImageName | None = None
    """Jobs that name no image get this one."""
    image_pull_policy: Annotated[_PullPolicy, in_any_case(_PullPolicy)] = "IfNotPresent"
    image_pull_secrets: list[ObjectName] = Field(default_factory=list)
    helper_image: ImageName = "busybox:1.37"
    """This image prepares new folders for their users as root, which a job's own image must never be."""
    env: dict[VariableName, Text] = Field(default_factory=dict)
    users: dict[Line, User] = Field(default_factory=dict)
    default_user: User | None = None
    """Everyone whom `users` does not list runs as this user, except the server's owner."""
    organisation: Line | None = None

    scheduler: ObjectName | None = None
    """This scheduler, such as `volcano`, picks the nodes in place of Rota."""
    volcano_queue: ObjectName = "default"
    pools: dict[Identifier, Pool] = Field(default_factory=dict)
    gpu_resource: DeviceName = "nvidia.com/gpu"
    gpu_model_label: LabelKey = "nvidia.com/gpu.product"
    gpu_sharing: GpuSharing | None = None
    infiniband: InfiniBand | None = None

    volumes: dict[Identifier, SiteVolume] = Field(default_factory=dict)
    queues_without_volumes: list[Identifier] = Field(default_factory=list)
    checkpoints: Identifier | None = None
    """This volume holds every ROTA_CHECKPOINT_DIR."""
    blob_cache: Annotated[AbsolutePath, AfterValidator(check_placeholders)] | None = None
    """Azure Blob volumes cache files in this folder, on the nodes' fast disk."""

    services: Annotated[_Services, in_any_case(_Services)] = "deployment"
    """This kind of object makes a service's pods."""
    allow: Allow = Allow()
    kinds: dict[Identifier, Kind] = Field(default_factory=dict)
    network_policy: NetworkPolicy = NetworkPolicy()
    pod_patch: Annotated[Manifest, BeforeValidator(typed)] = Field(default_factory=dict)

    fetch_limit: Size = 50 * 1024**3
    """One task saves at most this many new bytes at a time. They pass through the server's own disk."""
    save_interval: TimeLimit = 180
    """A running job's files are copied this often."""
    start_timeout: TimeLimit = 900
    """All of a job's pods must come up within this time."""
    schedule_timeout: TimeLimit = 30
    """A pod must get the node that Rota chose within this time."""
    pull_timeout: TimeLimit = 120
    """A failing image pull is retried for this long."""
    node_timeout: TimeLimit = 60
    """A node that is not ready has this long to come back."""

    tunnel_host: Domain | None = None
    """Pods reach the leading server at this name or address, for other sites' ports."""
    deployment: Annotated[str, matching(r"[-a-z0-9]+/[-a-z0-9.]+", "NAMESPACE/NAME")] | None = None
    """`rota admin image` updates this Deployment, which is the server's own."""

    @model_validator(mode="after")
    def _volumes_have_a_use(self) -> Self:
        for name, volume in self.volumes.items():
            if volume.mount is None and name != self.checkpoints:
                raise ValueError(f"the volume {name} has no `mount`; say where tasks should see it")
        if self.checkpoints is None:
            return self
        if self.checkpoints not in self.volumes:
            advice = suggest(self.checkpoints, self.volumes, "volumes")
            raise ValueError(f"`checkpoints` names no volume; {advice}")
        if self.volumes[self.checkpoints].read_only:
            raise ValueError("`checkpoints` names a read-only volume; choose one that tasks can write to")
        return self

    def user(self, name: str, *, is_owner: bool) -> User:
        """Returns the pods' user. An unlisted user gets the server's uid, but only its owner root."""
        if chosen := self.users.get(name) or (None if is_owner else self.default_user):
            return chosen
        return self._own_user if is_owner or self._own_user.uid else _UNPRIVILEGED_USER

    @cached_property
    def _own_user(self) -> User:
        return User.model_construct(uid=os.getuid(), gid=os.getgid(), groups=[], organisation=None)

    def kind_path(self, kind: str, namespace: str | None = None) -> str:
        allowed = self.kinds[kind]
        within = f"/namespaces/{namespace}" if namespace else ""
        return f"/apis/{allowed.api_version}{within}/{allowed.plural or kind.lower() + 's'}"
