"""Renders an object with Rota's name, and with the job's user, volumes and variables in its pods."""

from rota.backends.commands import command_of
from rota.backends.kubernetes.objects.manifest import manifest_of, name_of
from rota.backends.kubernetes.render import masks, names, pods, secrets, shm, users
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.render.rendering import FOLDERS
from rota.backends.kubernetes.render.shared import network_policies
from rota.backends.kubernetes.render.volumes import Mounts, mounts_of
from rota.backends.kubernetes.settings import Manifest
from rota.backends.protocol import Rendering
from rota.lifecycle.model import Job
from rota.spec.checks import GPU_VARIABLES
from rota.spec.objects import SPARK, Template, at, templates_of
from rota.spec.quantities import requests_of


def render_object(config: ClusterConfig, job: Job) -> Rendering:
    manifest, mounts = manifest_of(job), mounts_of(config.settings, job)
    given = manifest.get("metadata") or {}
    kept = {key: given[key] for key in ("labels", "annotations") if given.get(key)}
    manifest["metadata"] = pods.merged(kept, config.metadata(job, name_of(job)))
    # Rota deletes the object itself, once it has seen how it ended.
    for section in (manifest["spec"], manifest["spec"].get("runPolicy") or {}):
        for key in ("ttlSecondsAfterFinished", "timeToLiveSeconds"):
            section.pop(key, None)
    fit = _fit_spark if manifest["kind"] == SPARK else _fit_pod
    for template in templates_of(manifest):
        fit(config, job, manifest, template, mounts)
    entries = masks.entries(job) | users.entries(config, job)
    return {
        "namespace": config.namespace(job),
        "shared": [
            secrets.attempt_secret(config, job, entries),
            *secrets.credentials(config, job, mounts),
            *network_policies(config, job),
        ],
        "object": manifest,
        "path": config.settings.kind_path(manifest["kind"], config.namespace(job)),
        "ports": [],
    }


def _fit_pod(config: ClusterConfig, job: Job, manifest: Manifest, template: Template, mounts: Mounts) -> None:
    holder = at(manifest, template.path[:-1])
    spec = holder["spec"]
    for container in (*(spec.get("initContainers") or []), *(spec.get("containers") or [])):
        asked = requests_of({"containers": [container]})
        container.update(pods.merged(container, _container_parts(config, job, asked, mounts)))
        _add_own_files(config, job, spec, container)
    owners = [
        owner | {"volumeMounts": owner["volumeMounts"][1:]} for owner in pods.owners(config, job, mounts)
    ]
    ours = {
        "securityContext": users.security_context(config, job, mounts),
        "automountServiceAccountToken": bool(spec.get("serviceAccountName") or spec.get("serviceAccount")),
        "volumes": mounts.volumes(),
        "imagePullSecrets": [{"name": name} for name in secrets.pull_secrets(config, job)],
    }
    if users.extends_passwd(config, job):
        owners.append(pods.passwd_writer(config, job, _main_container(spec)))
    if owners:
        spec["initContainers"] = owners + (spec.get("initContainers") or [])
    holder.update(pods.merged(holder, {"metadata": {"labels": _labels(config, job, template)}, "spec": ours}))
    _add_shm(holder["spec"])


def _main_container(spec: Manifest) -> Manifest:
    return next(iter(spec.get("containers") or []), {})


def _add_own_files(config: ClusterConfig, job: Job, spec: Manifest, container: Manifest) -> None:
    """Has the container's output masked, and gives its user a name and a home."""
    added: list[tuple[Manifest, Manifest]] = []
    if masks.is_needed(job) and container.get("command"):
        run = f"{masks.MOUNT['mountPath']}/run"
        container["command"] = ["/bin/sh", run, container.get("name"), *container["command"]]
        added += [(masks.volume(job), masks.MOUNT), _own_folder("pipe")]
    # The file is made from the first container's image, and suits no other.
    is_main = container.get("image") == _main_container(spec).get("image")
    if users.replaces_passwd(config, job) or (is_main and users.extends_passwd(config, job)):
        passwd = users.passwd_volume(config, job, names.attempt_name(job.id, job.attempt))
        added += [(passwd, users.PASSWD_MOUNT), _own_folder("home")]
    for volume, mount in added:
        spec["volumes"] = pods.merged(spec.get("volumes") or [], [volume])
        if all(each["mountPath"] != mount["mountPath"] for each in container["volumeMounts"]):
            container["volumeMounts"] = [*container["volumeMounts"], mount]


def _own_folder(name: str) -> tuple[Manifest, Manifest]:
    volume = {"name": f"rota-{name}", "emptyDir": {}}
    return volume, {"name": volume["name"], "mountPath": f"{names.HOME}/{name}"}


def _add_shm(spec: Manifest) -> None:
    """Adds a /dev/shm, unless the manifest provides its own."""
    containers, path = spec.get("containers") or [], shm.MOUNT["mountPath"]
    paths = {str(mount.get("mountPath")).rstrip("/") for each in containers for mount in each["volumeMounts"]}
    if path not in paths and not spec.get("hostIPC"):
        spec["volumes"] = [*(spec.get("volumes") or []), shm.volume(None)]
        for container in containers:
            container["volumeMounts"] = [*container["volumeMounts"], shm.MOUNT]


def _fit_spark(
    config: ClusterConfig, job: Job, manifest: Manifest, template: Template, mounts: Mounts
) -> None:
    spec = manifest["spec"]
    parts = _container_parts(config, job, template.requests, mounts)
    parts["labels"] = _labels(config, job, template)
    parts["podSecurityContext"] = users.security_context(config, job, mounts)
    spec[template.role] = pods.merged(spec[template.role], parts)
    ours = {"volumes": mounts.volumes(), "imagePullSecrets": secrets.pull_secrets(config, job)}
    spec.update(pods.merged(spec, ours))


def _labels(config: ClusterConfig, job: Job, template: Template) -> dict[str, str]:
    return config.labels(job) | {names.ROLE: names.slug(template.role)}


def _container_parts(config: ClusterConfig, job: Job, asked: dict[str, int], mounts: Mounts) -> Manifest:
    own = command_of(job, next(iter(job.spec.roles)), FOLDERS).env
    own.pop("ROTA_INPUT_DIR", None)
    has_gpu = any(name.startswith("nvidia.com/") or name == config.settings.gpu_resource for name in asked)
    variables = {
        **users.variables(config, job),
        **config.settings.env,
        **{name: value for name, value in own.items() if name not in GPU_VARIABLES},
        **({} if has_gpu else pods.NO_GPUS),
        "ROTA_JOB_ID": job.id,
        "ROTA_ATTEMPT": str(job.attempt),
        **({"ROTA_CHECKPOINT_DIR": names.CHECKPOINTS} if names.CHECKPOINTS in mounts.by_path else {}),
    }
    from_secrets = [secrets.from_secret(job, name) for name in job.spec.secrets if name not in GPU_VARIABLES]
    parts: Manifest = {
        "env": [*from_secrets, *pods.env_list(variables)],
        "volumeMounts": mounts.volume_mounts(),
    }
    if not config.settings.allow.privileged:
        parts["securityContext"] = {"allowPrivilegeEscalation": False}
    return parts
