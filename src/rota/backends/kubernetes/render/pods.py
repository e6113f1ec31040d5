import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rota.backends.kubernetes.render import masks, scripts, users
from rota.backends.kubernetes.render.names import HOME, OWNER, PASSWD, SIDECAR, TASK_CONTAINER, ClusterConfig
from rota.backends.kubernetes.render.volumes import Mounts
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job
from rota.scheduler.constraints import Tolerance

SHELL = ["/bin/sh", "-c"]
HOME_MOUNT = {"name": "rota", "mountPath": HOME}
_ORDINARY_RESOURCES = ("cpu", "memory", "ephemeral-storage")
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}
"""CUDA images set this variable to `all`, which would show a container the GPUs of others."""


def literal(text: str) -> str:
    """Escapes a text, since Kubernetes would expand `$(X)` and shorten `$$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def env_list(variables: Mapping[str, str]) -> list[Manifest]:
    return [_variable(name, value) for name, value in variables.items()]


@lru_cache(maxsize=256)
def _variable(name: str, value: str) -> Manifest:
    """Returns a variable. The cache saves memory, since pods have most of theirs in common."""
    return {"name": name, "value": literal(value)}


def tolerations(tolerances: tuple[Tolerance, ...]) -> list[Manifest]:
    return [
        {"key": key, "operator": "Exists" if value is None else "Equal"}
        | {name: given for name, given in (("value", value), ("effect", effect)) if given is not None}
        for key, value, effect in tolerances
    ]


def container(config: ClusterConfig, name: str, image: str, script: str, *arguments: str) -> Manifest:
    """Returns a container that requests nothing, explicitly, so that no namespace default applies."""
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": config.settings.image_pull_policy,
        "command": [*SHELL, *map(literal, (script, "rota", *arguments))],
        "env": env_list(NO_GPUS),
        "resources": {"requests": {"cpu": "0", "memory": "0"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [HOME_MOUNT],
    }


def sidecar(config: ClusterConfig, job: Job, image: str) -> Manifest:
    made = container(config, SIDECAR, image, scripts.SIDECAR_MAIN)
    if not config.user(job).uid:
        # A task that runs as root can write files for any owner, as `tar x` does, and all must be saved.
        made["securityContext"]["capabilities"]["add"] = ["DAC_OVERRIDE"]
    return made


def owners(
    config: ClusterConfig, job: Job, mounts: Mounts, others: Mapping[str, Job] | None = None
) -> list[Manifest]:
    """Returns the container, if one is needed, that readies the folders which the kubelet has made as root.

    `others` has the jobs of the folders that are not this one's, by their paths.
    """
    arguments: list[str] = []
    theirs: list[Manifest] = []
    by_path = {mount["mountPath"]: mount for mount in mounts.volume_mounts()}
    # A folder no longer looks new once one within it has been given away.
    for path, folder in sorted(mounts.to_ready.items(), key=lambda item: item[1].sub_path.count("/")):
        its_job, mount = (others or {}).get(path, job), by_path[path]
        user, holder = config.user(its_job), str(folder.belongs_to)
        if holder == "job":
            # Replicas share a template, which can hold no id.
            holder = "user" if its_job.kind == "replica" else its_job.id
        if user.uid or holder == "queue":
            gid = folder.group if holder == "queue" else user.gid
            theirs.append(mount | {"mountPath": (inside := f"/owned/{len(theirs)}")})
            arguments += [holder, str(user.uid), str(gid), inside]
    if not theirs:
        return []
    made = container(config, OWNER, config.settings.helper_image, scripts.OWN, *arguments)
    capabilities = {"drop": ["ALL"], "add": ["CHOWN", "DAC_OVERRIDE"]}
    made["securityContext"] |= {"runAsUser": 0, "capabilities": capabilities}
    return [made | {"volumeMounts": [HOME_MOUNT, *theirs]}]


def add_own_files(
    config: ClusterConfig, job: Job, secret: str, volumes: list[Manifest], task: Manifest
) -> None:
    """Mounts the files of the attempt's Secret that only some jobs need."""
    if masks.is_needed(job):
        volumes.append(masks.volume(job))
        task["volumeMounts"].append(masks.MOUNT)
    if config.user(job).uid:
        volumes.append(users.passwd_volume(config, job, secret))
        task["volumeMounts"].append(users.PASSWD_MOUNT)


def passwd_writer(config: ClusterConfig, job: Job, task: Manifest) -> Manifest:
    """Returns the init container that copies the /etc/passwd of `task`'s image, and adds the job's user."""
    arguments = str(config.user(job).uid), users.passwd_entry(config, job)
    made = container(config, PASSWD, task.get("image", ""), scripts.EXTEND_PASSWD, *arguments)
    # With the task's resources it suits any quota that the task does, and the pod asks for no more.
    resources = {
        kind: {name: amount for name, amount in (amounts or {}).items() if name in _ORDINARY_RESOURCES}
        for kind, amounts in (task.get("resources") or {}).items()
        if kind in ("requests", "limits")
    }
    made["securityContext"] = (task.get("securityContext") or {}) | made["securityContext"]
    made["securityContext"].pop("privileged", None)
    return made | {"resources": resources, "volumeMounts": [users.PASSWD_FOLDER]}


def pod(config: ClusterConfig, job: Job, mounts: Mounts, metadata: Manifest, spec: Manifest) -> Manifest:
    basics = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": users.security_context(config, job, mounts),
        "volumes": [{"name": "rota", "emptyDir": {}}],
    }
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": merged(basics, spec)}
    patched: Manifest = merged(manifest, config.settings.pod_patch)
    # The patch may name a container that this pod does not have.
    patched["spec"]["containers"] = [each for each in patched["spec"]["containers"] if "image" in each]
    for task in patched["spec"]["containers"]:
        if task["name"] == TASK_CONTAINER and users.extends_passwd(config, job):
            patched["spec"] = merged(patched["spec"], {"initContainers": [passwd_writer(config, job, task)]})
    return patched


def merged(base: Any, patch: Any) -> Any:
    """Applies a patch. Mappings merge by key, and null deletes. Lists of mappings grow or merge by `name`."""
    if isinstance(base, dict) and isinstance(patch, dict):
        both = base | {key: merged(base.get(key), value) for key, value in patch.items()}
        return {key: value for key, value in both.items() if value is not None}
    are_lists = isinstance(base, list) and isinstance(patch, list)
    if not (are_lists and all(isinstance(each, dict) for each in base + patch)):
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
