"""Translates DLWorkspace's folders, mount points and plugins. Their credentials become stored secrets."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from rota.formats.dlworkspace.fields import Blobfuse, ImagePull, Params
from rota.formats.dlworkspace.variables import USER_PLACEHOLDER
from rota.formats.translation import Translation, without_empty
from rota.spec.yaml.document import KeyPath

_Volumes = Iterator[tuple[KeyPath, dict[str, Any]]]
_SERVERS_JOB_PATH = re.compile(r"(.+/)?jobs/[0-9]{6}/[-0-9a-f]{32,36}")


def mount(work: Translation, params: Params) -> None:
    by_mount_path: dict[str, dict[str, Any]] = {}
    for path, volume in (*_mount_points(work, params), *_blobs(work, params), *_folders(work, params)):
        if (other := by_mount_path.setdefault(volume["mount"], volume)) is volume:
            work.trace(("volumes", len(by_mount_path) - 1), path)
        elif other != volume:
            work.warn(path, f"is left out, since something else is mounted at {volume['mount']}")
    if by_mount_path:
        work.job["volumes"] = list(by_mount_path.values())


def _folders(work: Translation, params: Params) -> _Volumes:
    """Mounts /work, /data and /job only if the job uses them, since every file enables all three."""
    texts = "\n".join([params.cmd, params.logDir, *(each.value for each in (*params.env, *params.envs))])
    for name in ("work", "data", "job"):
        field, folder = f"{name}Path", _folder_of(params, name)
        is_named = re.search(rf"(?<![\w./~}})*])/{name}(?![\w.-])", texts)
        if not getattr(params, f"enable{name}path"):
            if folder:
                work.warn((field,), f"is left out, since enable{name}path is false")
        elif USER_PLACEHOLDER in folder:
            work.refuse((field,), f"cannot hold {USER_PLACEHOLDER} there; write the name out")
        elif folder or is_named:
            # A jobPath is among the user's work, where later jobs find it again.
            volume = "work" if name == "job" and folder else name
            yield (field,), {"name": volume, "mount": f"/{name}"} | ({"sub_path": folder} if folder else {})
            work.warn((field,), f"/{name} is mounted only on Kubernetes, from the volume `{volume}`")


def _folder_of(params: Params, name: str) -> str:
    path: str = posixpath.normpath(getattr(params, f"{name}Path"))
    if name == "job" and _SERVERS_JOB_PATH.fullmatch(path):
        return ""
    first, _, rest = path.partition("/")
    is_the_user = name != "data" and first in (USER_PLACEHOLDER, params.userName.partition("@")[0])
    return rest if is_the_user or first == "." else path


def _mount_points(work: Translation, params: Params) -> _Volumes:
    for position, point in enumerate(params.mountpoints):
        path, mount_path = ("mountpoints", position), point.containerPath or point.mountPath
        if not point.enabled:
            continue
        if not (mount_path and (point.hostPath or (point.server and point.path))):
            work.refuse(path, "needs a containerPath and a hostPath")
        if USER_PLACEHOLDER in f"{mount_path} {point.hostPath} {point.path} {point.subPath}":
            work.refuse(path, f"cannot hold {USER_PLACEHOLDER}; an administrator's volume can have {{user}}")
        nfs = {"server": point.server, "path": point.path}
        source = {"host_path": point.hostPath} if point.hostPath else {"nfs": nfs}
        options = {"sub_path": point.subPath, "read_only": point.readOnly}
        yield path, without_empty({"mount": _absolute(mount_path), **source, **options})


def _blobs(work: Translation, params: Params) -> _Volumes:
    for position, blob in enumerate(params.plugins.blobfuse):
        path = ("plugins", "blobfuse", position)
        if not _is_complete(work, blob, path, "accountName", "accountKey", "containerName", "mountPath"):
            continue
        if blob.mountOptions:
            work.warn((*path, "mountOptions"), "is left out; only an administrator's volume may have them")
        secret = {
            "azurestorageaccountname": _store(work, blob.accountName, "blobfuse", blob.accountName, "name"),
            "azurestorageaccountkey": _store(work, blob.accountKey, "blobfuse", blob.accountName, "key"),
        }
        csi = {"driver": "blob.csi.azure.com", "attributes": {"containerName": blob.containerName}}
        yield path, {"mount": _absolute(blob.mountPath), "csi": csi | {"secret": secret}}


def sign_in(work: Translation, params: Params) -> None:
    """Sets the job's registry login. A job has one image, so it needs only one."""
    logins = []
    for position, login in enumerate(params.plugins.imagePull):
        path = ("plugins", "imagePull", position)
        if _is_complete(work, login, path, "registry", "username", "password"):
            logins.append((path, login))
    logins.sort(key=lambda each: not _is_registry_of(each[1].registry, params.image))
    for path, login in logins[:1]:
        secret = _store(work, login.password, "registry", login.registry, login.username)
        registry = {"server": login.registry, "username": login.username, "secret": secret}
        work.put(("registry",), registry, path)
    for path, _ in logins[1:]:
        work.warn(path, "is left out, since the image needs only one login")


def _is_registry_of(registry: str, image: str) -> bool:
    host, (first, slash, _) = registry.split("://")[-1].split("/")[0], image.partition("/")
    names_a_host = slash and re.search(r"[.:]|^localhost$", first)
    return host == first if names_a_host else host.endswith("docker.io")


def _is_complete(work: Translation, plugin: Blobfuse | ImagePull, path: KeyPath, *fields: str) -> bool:
    missing = [field for field in fields if getattr(plugin, field).lower() in ("", "null", "none")]
    # The dashboard sends a blank entry where none was filled in.
    if 0 < len(missing) < len(fields) and plugin.enabled:
        work.warn(path, f"has no {missing[0]}, so it is left out, as in DLWorkspace")
    return plugin.enabled and not missing


def _store(work: Translation, value: str, *words: str) -> str:
    """Stores a secret under the account's name, so that jobs share it and no other account replaces it."""
    name = re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper())
    if work.secrets.get(name, value) != value:
        # An account has two keys, and a job may use both.
        name += f"_{len(work.secrets)}"
    work.secrets[name] = value
    return name


def _absolute(path: str) -> str:
    return "/" + path.strip("/")
