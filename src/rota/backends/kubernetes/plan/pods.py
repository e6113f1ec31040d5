"""The parts that every pod of a job has, whatever it runs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rota.backends.kubernetes.plan import scripts
from rota.backends.kubernetes.plan.names import HOME, KEEPER, OWNER, Site, slug
from rota.backends.kubernetes.plan.volumes import Mounts
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job
from rota.scheduler.constraints import Tolerance

SHELL = ["/bin/sh", "-c"]
HOME_MOUNT = {"name": "rota", "mountPath": HOME}
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}
"""CUDA images set it to `all`, which would show a container the GPUs of others."""


def literal(text: str) -> str:
    """Kubernetes would expand `$(X)` and shorten `$$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def env_list(variables: Mapping[str, str]) -> list[Manifest]:
    return [_variable(name, value) for name, value in variables.items()]


@lru_cache(maxsize=256)
def _variable(name: str, value: str) -> Manifest:
    """Pods have most of theirs in common, and share them."""
    return {"name": name, "value": literal(value)}


def user_variables(site: Site, job: Job) -> dict[str, str]:
    """Libraries ask these for the user's name when /etc/passwd does not list the uid."""
    return dict.fromkeys(("USER", "LOGNAME"), slug(job.owner)) if site.settings.user(job.owner).uid else {}


def security_context(site: Site, job: Job) -> Manifest:
    user = site.settings.user(job.owner)
    groups = {"supplementalGroups": user.groups} if user.groups else {}
    return {"runAsUser": user.uid, "runAsGroup": user.gid, **groups}


def tolerations(tolerances: tuple[Tolerance, ...]) -> list[Manifest]:
    return [
        {"key": key, "operator": "Exists" if value is None else "Equal"}
        | {name: given for name, given in (("value", value), ("effect", effect)) if given is not None}
        for key, value, effect in tolerances
    ]


def container(site: Site, name: str, image: str, script: str, *arguments: str) -> Manifest:
    """One that needs next to nothing. It says so, or a namespace's defaults would take room for it."""
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": site.settings.image_pull_policy,
        "command": [*SHELL, *map(literal, (script, "rota", *arguments))],
        "env": env_list(NO_GPUS),
        "resources": {"requests": {"cpu": "0", "memory": "0"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [HOME_MOUNT],
    }


def keeper(site: Site, job: Job, image: str) -> Manifest:
    made = container(site, KEEPER, image, scripts.KEEP)
    if not site.settings.user(job.owner).uid:
        # A task that runs as root can write files for any owner, as `tar x` does, and all must be saved.
        made["securityContext"]["capabilities"]["add"] = ["DAC_OVERRIDE"]
    return made


def owners(site: Site, job: Job, mounts: Mounts) -> list[Manifest]:
    """The container, if one is needed, that gives the user the folders which the kubelet has made as root."""
    user = site.settings.user(job.owner)
    if not (user.uid and (theirs := mounts.volume_mounts(only_to_chown=True))):
        return []
    theirs = [mount | {"mountPath": f"/owned/{number}"} for number, mount in enumerate(theirs)]
    paths = [mount["mountPath"] for mount in theirs]
    made = container(site, OWNER, site.settings.helper_image, scripts.CHOWN, f"{user.uid}:{user.gid}", *paths)
    made["securityContext"] |= {"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}}
    return [made | {"volumeMounts": [HOME_MOUNT, *theirs]}]


def pod(site: Site, job: Job, metadata: Manifest, spec: Manifest) -> Manifest:
    basics = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": security_context(site, job),
        "volumes": [{"name": "rota", "emptyDir": {}}],
    }
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": merged(basics, spec)}
    patched: Manifest = merged(manifest, site.settings.pod_patch)
    # The patch may name a container that this pod does not have.
    patched["spec"]["containers"] = [each for each in patched["spec"]["containers"] if "image" in each]
    return patched


def merged(base: Any, patch: Any) -> Any:
    """Mappings merge by key, and null deletes. Lists of mappings grow, or merge by `name`."""
    if isinstance(base, dict) and isinstance(patch, dict):
        both = base | {key: merged(base.get(key), value) for key, value in patch.items()}
        return {key: value for key, value in both.items() if value is not None}
    if not (
        isinstance(base, list) and isinstance(patch, list) and all(isinstance(x, dict) for x in base + patch)
    ):
        return patch
    result = list(base)
    for entry in patch:
        same = (at for at, kept in enumerate(result) if _identity(kept) == _identity(entry))
        if (at := next(same, None)) is None:
            result.append(entry)
        else:
            result[at] = merged(result[at], entry)
    return result


def _identity(entry: Manifest) -> object:
    return entry.get("mountPath") or entry.get("name") or entry
