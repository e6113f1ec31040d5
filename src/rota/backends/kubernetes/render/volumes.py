import hashlib
import posixpath
from dataclasses import dataclass, field, replace
from typing import Literal

from rota.backends.kubernetes.render.names import CHECKPOINTS, SHARED, attempt_name, fill
from rota.backends.kubernetes.settings import (
    UNPRIVILEGED,
    Allow,
    KubernetesSettings,
    Manifest,
    SiteVolume,
    check_mount,
)
from rota.backends.working_folder import selection_of
from rota.lifecycle.model import Job
from rota.spec.cluster import Csi, Volume, VolumeSource, is_under
from rota.spec.yaml.problems import Problem
from rota.text import quote, suggest

AZURE_BLOB = "blob.csi.azure.com"
_ADMINISTRATORS_ATTRIBUTES = ("secret", "mountoptions")
"""With these attributes a job could name another's Secret, or a folder on the node."""
Holder = Literal["job", "user", "queue"]
_HOLDERS: tuple[Holder, ...] = ("job", "user", "queue")
"""A folder belongs to the first of these that its path names."""


@dataclass(frozen=True)
class Mount:
    source: Manifest
    path: str
    sub_path: str = ""
    read_only: bool = False
    belongs_to: Holder | None = None
    """own.sh prepares the folder for this holder."""
    group: int | None = None
    """The group with this gid shares the folder."""


@dataclass
class Mounts:
    by_path: dict[str, Mount] = field(default_factory=dict)
    secrets: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each Secret that a driver needs maps its keys to the stored secrets that hold their values."""
    problems: list[Problem] = field(default_factory=list)

    def add(self, mount: Mount) -> None:
        if other := self.by_path.get(mount.path):
            if (other.source, other.sub_path) != (mount.source, mount.sub_path):
                raise ValueError(f"another volume is mounted at {mount.path} already; choose another `mount`")
            mount = replace(other, read_only=other.read_only or mount.read_only)
        self.by_path[mount.path] = mount

    @property
    def groups(self) -> list[int]:
        return sorted({mount.group for mount in self.by_path.values() if mount.group is not None})

    @property
    def to_ready(self) -> dict[str, Mount]:
        return {path: each for path, each in self.by_path.items() if each.belongs_to and not each.read_only}

    def volumes(self) -> list[Manifest]:
        return [{"name": f"rota-volume-{number}", **source} for number, source in enumerate(self._sources())]

    def volume_mounts(self) -> list[Manifest]:
        sources = self._sources()
        return [
            {"name": f"rota-volume-{sources.index(mount.source)}", "mountPath": path}
            | ({"subPath": mount.sub_path} if mount.sub_path else {})
            | ({"readOnly": True} if mount.read_only else {})
            for path, mount in sorted(self.by_path.items())
        ]

    def _sources(self) -> list[Manifest]:
        """Returns each source once, since a pod that lists one claim twice never starts."""
        sources = [mount.source for mount in self.by_path.values()]
        return [source for at, source in enumerate(sources) if source not in sources[:at]]


def mounts_of(settings: KubernetesSettings, job: Job) -> Mounts:
    mounts = Mounts()
    # The volume for checkpoints holds those of every job.
    offered = {name: each for name, each in _offered(settings, job).items() if name != settings.checkpoints}
    narrowed = {(asked.name, asked.mount) for asked in job.spec.volumes if asked.sub_path}
    attached = [
        Volume(name=name)
        for name, volume in offered.items()
        if not (volume.on_request or narrowed & {(name, None), (name, volume.mount)})
    ]
    for position, asked in enumerate([*attached, *job.spec.volumes], -len(attached)):
        try:
            check_mount(asked.mount)
            if asked.name:
                mounts.add(_named(settings, job, offered, asked, mounts))
            else:
                mounts.add(_own(settings, job, asked, mounts))
        except ValueError as error:
            mounts.problems.append(Problem(("volumes", position) if position >= 0 else (), str(error)))
    folder = checkpoint_folder(job, job.cut_off)
    if checkpoints := checkpoint_mount(settings, job, folder, CHECKPOINTS, mounts):
        mounts.add(checkpoints)
        if selection_of(job, has_common_disk=True).shared:
            mounts.add(checkpoint_mount(settings, job, shared_folder(job), SHARED, mounts) or checkpoints)
    if job.spec.infiniband and settings.infiniband:
        mounts.by_path |= {
            path: Mount({"hostPath": {"path": path}}, path) for path in settings.infiniband.mounts
        }
    return mounts


def has_volume(settings: KubernetesSettings, job: Job) -> bool:
    return settings.checkpoints in _offered(settings, job)


def checkpoint_folder(job: Job, cut_off: int | None) -> str:
    """Returns the folder that the job uses after the attempt `cut_off`, which may still be running."""
    return f"{job.id}.after-{cut_off}" if cut_off else job.id


def shared_folder(job: Job) -> str:
    return f"{job.id}.shared"


def checkpoint_mount(
    settings: KubernetesSettings, job: Job, folder: str, path: str, mounts: Mounts
) -> Mount | None:
    if (volume := _offered(settings, job).get(settings.checkpoints or "")) is None:
        return None
    mount = _of_site(settings, job, volume, mounts)
    within = posixpath.join(mount.sub_path, "checkpoints", folder)
    return Mount(mount.source, path, within, belongs_to="job" if volume.chown else None, group=volume.group)


def require_allowed(allow: Allow, given: VolumeSource) -> None:
    """Raises ValueError unless a job may declare this source itself."""
    if given.host_path and not any(is_under(given.host_path, folder) for folder in allow.host_paths):
        raise _not_allowed(f"the host path {given.host_path}", "host_paths")
    if given.nfs and given.nfs.server not in allow.nfs_servers:
        raise _not_allowed(f"the NFS server {quote(given.nfs.server)}", "nfs_servers")
    if given.claim and given.claim not in allow.claims:
        raise _not_allowed(f"the claim {given.claim}", "claims")
    if given.csi and given.csi.driver not in allow.csi_drivers:
        raise _not_allowed(f"the CSI driver {given.csi.driver}", "csi_drivers")
    for name in given.csi.attributes if given.csi else ():
        if any(word in name.lower() for word in _ADMINISTRATORS_ATTRIBUTES):
            advice = "give credentials in `secret`"
            raise ValueError(f"only an administrator's volume may set {quote(name)}; {advice}")


def _not_allowed(what: str, setting: str) -> ValueError:
    return ValueError(f"{what} needs an administrator's permission, in `kubernetes.allow.{setting}`")


def _offered(settings: KubernetesSettings, job: Job) -> dict[str, SiteVolume]:
    if job.queue in settings.queues_without_volumes:
        return {}
    volumes = settings.volumes.items()
    return {name: each for name, each in volumes if each.queues is None or job.queue in each.queues}


def _named(
    settings: KubernetesSettings, job: Job, offered: dict[str, SiteVolume], asked: Volume, mounts: Mounts
) -> Mount:
    if (volume := offered.get(str(asked.name))) is None:
        advice = suggest(str(asked.name), offered, "volumes")
        raise ValueError(f"the queue {job.queue} has no volume {asked.name}; {advice}")
    mount = _of_site(settings, job, volume, mounts)
    # The kubelet follows links as far as the volume's root, so that must be no more than the user may see.
    if asked.sub_path and mount.sub_path:
        if not volume.sub_paths:
            raise ValueError(
                f"{asked.name} is part of a larger volume, so it takes no `sub_path`; mount all of it, "
                "or ask an administrator for `sub_paths: true` on it"
            )
        own_folder = _source(settings, job, volume, fill(volume.folder, job), mounts, None)
        mount = replace(mount, source=own_folder, belongs_to=None)
    mount = replace(mount, sub_path=asked.sub_path or mount.sub_path)
    return replace(mount, path=asked.mount or mount.path, read_only=mount.read_only or asked.read_only)


def _of_site(settings: KubernetesSettings, job: Job, volume: SiteVolume, mounts: Mounts) -> Mount:
    # The part with placeholders becomes a sub-path, which the kubelet makes, and keeps inside the volume.
    whole = volume.folder
    root = whole[: whole.rfind("/", 0, whole.index("{"))] or "/" if "{" in whole else whole
    within = posixpath.join(whole.removeprefix(root).lstrip("/"), volume.sub_path or "").rstrip("/")
    source = _source(settings, job, volume, root, mounts, volume.secret_name)
    holder = next((each for each in _HOLDERS if volume.chown and f"{{{each}}}" in within), None)
    group = UNPRIVILEGED if holder == "queue" and volume.group is None else volume.group
    return Mount(source, fill(volume.mount or "", job), fill(within, job), volume.read_only, holder, group)


def _own(settings: KubernetesSettings, job: Job, asked: Volume, mounts: Mounts) -> Mount:
    if job.queue in settings.queues_without_volumes:
        raise ValueError(f"jobs in the queue {job.queue} can have no volumes")
    require_allowed(settings.allow, asked)
    root, within = asked.nfs.path if asked.nfs else "", asked.sub_path or ""
    if asked.host_path:
        # The volume is mounted from the allowed folder down, so that no link on the node can lead out of it.
        root = next(folder for folder in settings.allow.host_paths if is_under(asked.host_path, folder))
        within = posixpath.join(asked.host_path.removeprefix(root).lstrip("/"), within).rstrip("/")
    return Mount(_source(settings, job, asked, root, mounts, None), str(asked.mount), within, asked.read_only)


def _source(
    settings: KubernetesSettings, job: Job, given: VolumeSource, root: str, mounts: Mounts, secret: str | None
) -> Manifest:
    if given.csi:
        return {"csi": _csi(settings, job, given.csi, mounts, secret)}
    if given.nfs:
        return {"nfs": {"server": given.nfs.server, "path": root}}
    if given.claim:
        return {"persistentVolumeClaim": {"claimName": given.claim}}
    return {"hostPath": {"path": root, "type": "Directory"}}


def _csi(settings: KubernetesSettings, job: Job, given: Csi, mounts: Mounts, secret: str | None) -> Manifest:
    attributes = {name: fill(value, job) for name, value in given.attributes.items()}
    if given.secret:
        secret = f"{attempt_name(job.id, job.attempt)}-{_digest(given.secret)}"
        mounts.secrets[secret] = given.secret
    if given.driver == AZURE_BLOB:
        if secret:
            attributes["secretName"] = secret
        if settings.blob_cache:
            cache = posixpath.join(fill(settings.blob_cache, job), f"{job.id}-{_digest(given.attributes)}")
            attributes["mountOptions"] = f"{attributes.get('mountOptions', '')} --tmp-path={cache}".strip()
    reference = {"nodePublishSecretRef": {"name": secret}} if secret else {}
    return {"driver": given.driver, "volumeAttributes": attributes, **reference}


def _digest(values: dict[str, str]) -> str:
    return hashlib.sha256(repr(sorted(values.items())).encode()).hexdigest()[:8]
