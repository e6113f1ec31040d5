"""Folders, mount points and plugins. Their credentials become stored secrets."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from rota.formats.dlworkspace.fields import Blobfuse, ImagePull, Params
from rota.formats.dlworkspace.variables import USER_PLACEHOLDER
from rota.formats.translation import Translation
from rota.spec.document import KeyPath

_Volumes = Iterator[tuple[KeyPath, dict[str, Any]]]
_SERVERS_JOB_PATH = re.compile(r"(.+/)?jobs/[0-9]{6}/[-0-9a-f]{32,36}")


def mount(work: Translation, params: Params) -> None:
    by_place: dict[str, dict[str, Any]] = {}
    for path, volume in (*_mount_points(work, params), *_blobs(work, params), *_folders(work, params)):
        if (other := by_place.setdefault(volume["mount"], volume)) is volume:
            work.trace(("volumes", len(by_place) - 1), path)
        elif other != volume:
            work.warn(path, f"is left out, since something else is mounted at {volume['mount']}")
    if by_place:
        work.job["volumes"] = list(by_place.values())


def _folders(work: Translation, params: Params) -> _Volumes:
    """Every file has all three. A cluster must have the volume only for a job that shows a use for it."""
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
        path, place = ("mountpoints", position), point.containerPath or point.mountPath
        if not point.enabled:
            continue
        if not (place and (point.hostPath or (point.server and point.path))):
            work.refuse(path, "needs a containerPath and a hostPath")
        if USER_PLACEHOLDER in f"{place} {point.hostPath} {point.path} {point.subPath}":
            work.refuse(path, f"cannot hold {USER_PLACEHOLDER}; an administrator's volume can have {{user}}")
        nfs = {"server": point.server, "path": point.path}
        source = {"host_path": point.hostPath} if point.hostPath else {"nfs": nfs}
        volume = {"mount": _absolute(place), **source, "sub_path": point.subPath, "read_only": point.readOnly}
        yield path, {key: value for key, value in volume.items() if value}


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
    """A job has one image, so one registry's login will do."""
    logins = []
    for position, login in enumerate(params.plugins.imagePull):
        path = ("plugins", "imagePull", position)
        if _is_complete(work, login, path, "registry", "username", "password"):
            logins.append((path, login))
    logins.sort(key=lambda each: not _holds(each[1].registry, params.image))
    for path, login in logins[:1]:
        secret = _store(work, login.password, "registry", login.registry, login.username)
        work.put(
            ("registry",), {"server": login.registry, "username": login.username, "secret": secret}, path
        )
    for path, _ in logins[1:]:
        work.warn(path, "is left out, since the image needs only one login")


def _holds(registry: str, image: str) -> bool:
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
    """Named after the account, so that jobs share it, and another account's never replaces it."""
    name = re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper())
    if work.secrets.get(name, value) != value:
        # An account has two keys, and a job may use both.
        name += f"_{len(work.secrets)}"
    work.secrets[name] = value
    return name


def _absolute(path: str) -> str:
    return "/" + path.strip("/")
