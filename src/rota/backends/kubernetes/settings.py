"""The `kubernetes` section of the settings."""

import os
import re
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
from rota.spec.scalars import typed
from rota.text import quote, suggest

_PullPolicy = Literal["Always", "IfNotPresent", "Never"]
_Services = Literal["deployment", "kserve"]
_Id = Annotated[int, whole_number(0, 2**31 - 1)]
_Count = Annotated[int, whole_number(0, 1_000_000)]
Manifest = dict[str, Any]
UNPRIVILEGED = 65532
"""The uid and gid of pods that would otherwise be root's, and the group of folders that are shared."""


def check_placeholders(text: str, known: tuple[str, ...] = ("user", "queue", "job")) -> str:
    for name in re.findall(r"\{([^}]*)\}?", text):
        if name not in known:
            raise ValueError(
                f"holds the unknown placeholder {quote(name)}; {suggest(name, known, 'placeholders')}"
            )
    return text


def check_mount(path: str | None) -> None:
    reserved = (
        "/rota",
        "/rota-ssh",
        "/rota-mask",
        "/proc",
        "/sys",
        "/dev",
        "/etc/passwd",
        "/etc/ssh/ssh_config",
    )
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


class SiteVolume(VolumeSource):
    mount: AbsolutePath | None = None
    """Only the one for checkpoints needs none."""
    queues: list[Identifier] | None = None
    """The queues that have it. By default, all."""
    on_request: bool = False
    """Only jobs that name it get it."""
    sub_paths: bool = False
    """Jobs may mount a folder within the user's or queue's own. Nobody may be able to replace that one."""
    chown: bool = True
    """Let tasks write to a new folder that has a placeholder in its path."""
    group: _Id | None = None
    """Tasks join this group, and let it change their files. A queue's own folder has one by default."""
    secret_name: ObjectName | None = None
    """A Secret in the job's namespace, for a CSI driver."""

    @property
    def place(self) -> str:
        if self.nfs:
            return f"{self.nfs.server}:{self.nfs.path}"
        return self.csi.driver if self.csi else self.claim or self.host_path or ""

    @property
    def folder(self) -> str:
        """On the node or the NFS server."""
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
    """What jobs may ask for by themselves."""

    host_paths: list[AbsolutePath] = Field(default_factory=list)
    nfs_servers: list[Line] = Field(default_factory=list)
    claims: list[ObjectName] = Field(default_factory=list)
    csi_drivers: list[ObjectName] = Field(default_factory=list)
    host_network: bool = False
    privileged: bool = False
    node_ports: bool = False
    unmasked_logs: bool = False


class Pool(Section):
    """Nodes that an autoscaler adds when pods wait for them."""

    max_nodes: Annotated[int, whole_number(1, 10_000)]
    labels: Annotated[dict[LabelKey, LabelValue], Field(min_length=1)]
    """They tell the pool's nodes from all others."""
    taints: Tolerations = Field(default_factory=list)
    cpu: Cpu
    memory: Size
    gpu: _Count = 0
    devices: dict[DeviceName, _Count] = Field(default_factory=dict)


class GpuSharing(Section):
    resource: DeviceName
    """What nodes offer a slice of a GPU as, such as nvidia.com/gpu.shared."""
    slices: Annotated[int, whole_number(2, 1000)]
    """How many make a whole GPU."""


class InfiniBand(Section):
    devices: dict[DeviceName, _Count] = Field(default_factory=dict)
    mounts: list[AbsolutePath] = Field(default_factory=list)
    env: dict[VariableName, Text] = Field(default_factory=dict)


class Kind(Section):
    api_version: Annotated[
        str, matching(r"[a-z0-9][-a-z0-9.]*/v[a-z0-9]+", "a version such as kubeflow.org/v1")
    ]
    plural: ObjectName | None = None
    """By default, the kind in lower case with an s."""
    service_accounts: list[ObjectName] = Field(default_factory=list)
    """Those that its pods may run under, as Spark's driver must."""


class NetworkPolicy(Section):
    enabled: bool = True
    allow_from: Annotated[list[Manifest], BeforeValidator(typed)] = Field(default_factory=list)
    """NetworkPolicy peers that may reach tasks too."""


class KubernetesSettings(Section):
    context: Line | None = None
    namespace: Annotated[Line, AfterValidator(_check_namespace)] | None = None
    """May hold {user} and {queue}. By default, the context's or the service account's."""
    cluster_domain: ObjectName = "cluster.local"
    image: ImageName | None = None
    """For jobs that name none."""
    image_pull_policy: Annotated[_PullPolicy, in_any_case(_PullPolicy)] = "IfNotPresent"
    image_pull_secrets: list[ObjectName] = Field(default_factory=list)
    helper_image: ImageName = "busybox:1.37"
    """Readies new folders for their users, as root, which a job's own image must never be."""
    env: dict[VariableName, Text] = Field(default_factory=dict)
    users: dict[Line, User] = Field(default_factory=dict)
    default_user: User | None = None
    """For everyone but the server's owner whom `users` does not list."""
    organisation: Line | None = None

    scheduler: ObjectName | None = None
    """`volcano`, or another scheduler's name. It then picks the nodes."""
    volcano_queue: ObjectName = "default"
    pools: dict[Identifier, Pool] = Field(default_factory=dict)
    gpu_resource: DeviceName = "nvidia.com/gpu"
    gpu_model_label: LabelKey = "nvidia.com/gpu.product"
    gpu_sharing: GpuSharing | None = None
    infiniband: InfiniBand | None = None

    volumes: dict[Identifier, SiteVolume] = Field(default_factory=dict)
    queues_without_volumes: list[Identifier] = Field(default_factory=list)
    checkpoints: Identifier | None = None
    """The volume that holds every ROTA_CHECKPOINT_DIR."""
    blob_cache: Annotated[AbsolutePath, AfterValidator(check_placeholders)] | None = None
    """A folder on the nodes' fast disk, where Azure Blob volumes cache files."""

    services: Annotated[_Services, in_any_case(_Services)] = "deployment"
    """What makes a service's pods."""
    allow: Allow = Allow()
    kinds: dict[Identifier, Kind] = Field(default_factory=dict)
    network_policy: NetworkPolicy = NetworkPolicy()
    pod_patch: Annotated[Manifest, BeforeValidator(typed)] = Field(default_factory=dict)

    fetch_limit: Size = 50 * 1024**3
    """Of the new files that one task saves at a time. They pass through the server's own disk."""
    save_interval: TimeLimit = 180
    """Between copies of a running job's files."""
    start_timeout: TimeLimit = 900
    """For all of a job's pods to come up."""
    schedule_timeout: TimeLimit = 30
    """For a pod to get the node that Rota chose."""
    pull_timeout: TimeLimit = 120
    """For a pull that keeps failing to work."""
    node_timeout: TimeLimit = 60
    """For a node that is not ready to come back."""

    tunnel_host: Domain | None = None
    """The name or address at which pods reach the server that leads, for other sites' ports."""
    deployment: Annotated[str, matching(r"[-a-z0-9]+/[-a-z0-9.]+", "NAMESPACE/NAME")] | None = None
    """The server's own, for `rota admin image`."""

    @model_validator(mode="after")
    def _volumes_have_a_use(self) -> Self:
        for name, volume in self.volumes.items():
            if volume.mount is None and name != self.checkpoints:
                raise ValueError(f"the volume {name} has no `mount`; say where tasks should see it")
        if self.checkpoints is None:
            return self
        if self.checkpoints not in self.volumes:
            raise ValueError(
                f"`checkpoints` names no volume; {suggest(self.checkpoints, self.volumes, 'volumes')}"
            )
        if self.volumes[self.checkpoints].read_only:
            raise ValueError("`checkpoints` names a read-only volume; choose one that tasks can write to")
        return self

    def user(self, name: str, *, is_owner: bool) -> User:
        """A server lends its own uid to those who are not listed, but root only to its owner."""
        if chosen := self.users.get(name) or (None if is_owner else self.default_user):
            return chosen
        uid, gid = (os.getuid(), os.getgid()) if is_owner or os.getuid() else (UNPRIVILEGED, UNPRIVILEGED)
        return User.model_construct(uid=uid, gid=gid, groups=[], organisation=None)

    def kind_path(self, kind: str, namespace: str | None = None) -> str:
        allowed = self.kinds[kind]
        within = f"/namespaces/{namespace}" if namespace else ""
        return f"/apis/{allowed.api_version}{within}/{allowed.plural or kind.lower() + 's'}"
