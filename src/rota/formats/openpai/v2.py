"""Translates version 2 of OpenPAI's job protocol, which is YAML."""

from collections.abc import Iterator
from functools import partial

from rota.formats.openpai import plugins
from rota.formats.openpai.gpu_labels import ask_for_model
from rota.formats.openpai.plugins import PluginCall, RoleScripts, subshell
from rota.formats.openpai.prerequisites import Prerequisites
from rota.formats.openpai.references import References
from rota.formats.openpai.roles import TaskRole, add_roles, set_retries
from rota.formats.openpai.v2_fields import RUNTIME_PLUGIN, Around, Hived, Job, Role
from rota.formats.translation import Translation
from rota.spec.yaml.document import KeyPath
from rota.text import quote, suggest

_PRIORITIES = {"crit": 120, "prod": 100, "test": 10, "oppo": -1}
_UNSUPPORTED_PLACEMENT = {
    "pinnedCellId": "Rota has no cells; a queue with nodes of its own comes closest",
    "affinityGroupName": "is left out, since all tasks of a job are placed together",
}
_STRICT = "set -euo pipefail"
_MAX_ROLES = 100
_MAX_PLUGINS = 100


def translate(work: Translation) -> None:
    job = work.read(Job, work.source.value)
    if len(job.taskRoles) > _MAX_ROLES or len(job.prerequisites) + len(job.extras.plugins) > _MAX_PLUGINS:
        limit = f"{_MAX_ROLES} task roles, or {_MAX_PLUGINS} prerequisites and plugins"
        work.refuse((), f"has more than {limit}")
    _describe(work, job)
    for name in work.params.keys() - job.parameters.keys():
        work.refuse(("parameters",), f"has no {quote(name)}; {suggest(name, job.parameters, 'parameters')}")
    references = References(work, job.name, job.parameters | work.params, job.secrets)
    work.params.clear()
    prerequisites = Prerequisites(work, job, references)
    images = {
        name: prerequisites.image_of(role, ("taskRoles", name, "dockerImage"))
        for name, role in job.taskRoles.items()
    }
    if len(set(images.values())) == 1:
        work.put(("image",), images.popitem()[1], ("prerequisites",))
        images.clear()
    for position, storage in enumerate(job.extras.storages):
        plugins.mount(work, storage.name, storage.mountPath, ("extras", "storages", position))

    for position, plugin in enumerate(job.extras.plugins):
        for name in (each for each in plugin.taskroles or () if each not in job.taskRoles):
            path = ("extras", RUNTIME_PLUGIN, position, "taskroles")
            work.warn(path, f"{quote(name)} is not one of the job's task roles, so it is left out")

    role_scripts: list[RoleScripts] = []
    for name, given in job.taskRoles.items():
        role = _task_role(work, name, given)
        fill = partial(references.text, selected=prerequisites.selected(given, role.path))
        role_scripts.append(scripts := RoleScripts(role, not role_scripts, fill))
        for call in _plugins_of(work, job, prerequisites, scripts):
            plugins.apply(call)

    work.job["env"] = dict.fromkeys(("PAI_JOB_NAME", "PAI_FRAMEWORK_NAME"), "${{ job.user }}~${{ job.name }}")
    work.job["env"] |= {"PAI_VIRTUAL_CLUSTER": "${{ job.queue }}", "PAI_DEFAULT_FS_URI": ""}
    add_roles(work, [scripts.role for scripts in role_scripts], disabled="-1")
    deployment, at = _deployment(work, job)
    for scripts in role_scripts:
        role = scripts.role
        work.put((*role.key, "image"), images.get(role.name), (*role.path, "dockerImage"))
        _add_options(work, job, role)
        extra = deployment.get(role.name, Around())
        _add_commands(work, references, scripts, job.taskRoles[role.name], extra, (*at, role.name))
    if job.extras.hivedScheduler:
        _schedule(work, job.extras.hivedScheduler, {each.role.name: each.role for each in role_scripts})
    work.put(("secrets",), list(references.in_scripts) or None, ("secrets",))
    references.warn_of_unused_secrets()


def _describe(work: Translation, job: Job) -> None:
    work.put(("name",), job.name, ("name",))
    if lines := job.description.strip().splitlines():
        summary = " ".join(lines[0].lstrip("# ").split())[:255]
        work.put(("description",), summary or None, ("description",))
        if len(lines) > 1 or len(lines[0]) > 255:
            work.warn(("description",), "only its first line is kept")
    for key in ("version", "contributor"):
        work.put(("labels", key), " ".join(getattr(job, key).split()) or None, (key,))
    queue = job.defaults.virtualCluster
    work.put(("queue",), None if queue in ("", "default") else queue, ("defaults", "virtualCluster"))
    set_retries(work, job.jobRetryCount, ("jobRetryCount",))
    if not job.extras.gangAllocation and sum(role.instances for role in job.taskRoles.values()) > 1:
        work.warn(("extras", "gangAllocation"), "Rota starts all tasks together, so they must fit at once")


def _task_role(work: Translation, name: str, given: Role) -> TaskRole:
    path, asked, options = ("taskRoles", name), given.resourcePerInstance, given.extraContainerOptions
    if "shmMB" in options.model_fields_set and options.shmMB > asked.memoryMB:
        work.warn((*path, "extraContainerOptions", "shmMB"), "counts as memory, so it is lowered to memoryMB")
    return TaskRole(
        name=name,
        path=path,
        tasks=given.instances,
        cpu=asked.cpu,
        memory_mb=asked.memoryMB,
        shm_mb=min(options.shmMB, asked.memoryMB),
        gpu=asked.gpu,
        min_failed=given.completion.minFailedInstances or 1,
        min_succeeded=given.completion.minSucceededInstances or given.instances,
        ports={label: {"count": count} if count > 1 else {} for label, count in asked.ports.items() if count},
    )


def _plugins_of(
    work: Translation, job: Job, given: Prerequisites, scripts: RoleScripts
) -> Iterator[PluginCall]:
    role, call = scripts.role, partial(PluginCall, work, scripts)
    for entry in given.required(job.taskRoles[role.name], (*role.path, "prerequisites")):
        if name := entry.fields.plugin.removeprefix(f"{RUNTIME_PLUGIN}."):
            may_fail = entry.fields.failurePolicy == "ignore"
            yield call(name, (*entry.path, "plugin"), entry.parameters, entry.path, may_fail)
    for position, each in enumerate(job.extras.plugins):
        path, may_fail = ("extras", RUNTIME_PLUGIN, position), each.failurePolicy == "ignore"
        if each.taskroles is None or role.name in each.taskroles:
            yield call(each.plugin, path, each.parameters, (*path, "parameters"), may_fail)


def _deployment(work: Translation, job: Job) -> tuple[dict[str, Around], KeyPath]:
    """Returns the roles' commands in the deployment that `defaults` names, and their path."""
    names, chosen = [each.name for each in job.deployments], job.defaults.deployment
    if not chosen:
        if names:
            work.warn(("deployments",), "none applies, since `defaults.deployment` names none")
        return {}, ()
    if chosen not in names:
        advice = suggest(chosen, names, "deployments")
        work.refuse(("defaults", "deployment"), f"no deployment is named {quote(chosen)}; {advice}")
    index = names.index(chosen)
    path, roles = ("deployments", index, "taskRoles"), job.deployments[index].taskRoles
    for name in roles.keys() - job.taskRoles.keys():
        work.warn((*path, name), "is not one of the job's task roles, so it is left out")
    return roles, path


def _add_options(work: Translation, job: Job, role: TaskRole) -> None:
    given, retries = job.taskRoles[role.name], (*role.path, "taskRetryCount")
    work.trace((*role.key, "replicas"), (*role.path, "instances"))
    for key, name in (("cpu", "cpu"), ("memory", "memoryMB"), ("gpu", "gpu")):
        work.trace((*role.key, "resources", key), (*role.path, "resourcePerInstance", name))
    work.trace((*role.key, "ports"), (*role.path, "resourcePerInstance", "ports"))
    if given.extraContainerOptions.infiniband:
        work.put(("infiniband",), True, (*role.path, "extraContainerOptions", "infiniband"))
    if given.taskRetryCount and job.extras.gangAllocation:
        work.warn(retries, "applies only with `extras.gangAllocation: false`, as in OpenPAI")
    elif given.taskRetryCount == -2:
        work.refuse(retries, "Rota does not restart one task that succeeded; set jobRetryCount to -2")
    elif given.taskRetryCount:
        work.put((*role.key, "restarts"), max(given.taskRetryCount, 0) or "unlimited", retries)


def _add_commands(
    work: Translation, references: References, scripts: RoleScripts, given: Role, extra: Around, at: KeyPath
) -> None:
    role, path = scripts.role, (*scripts.role.path, "commands")
    parts = [((*at, "preCommands"), extra.preCommands), (path, given.commands)]
    parts.append(((*at, "postCommands"), extra.postCommands))
    lines = [scripts.fill(line.strip(), (*where, n)) for where, each in parts for n, line in enumerate(each)]
    if scripts.before:
        setup = references.script("\n".join(scripts.before), role.path)
        work.put((*role.key, "setup"), setup + "\n", role.path)
    script = "\n".join([_STRICT, *([subshell(lines), *scripts.after] if scripts.after else lines)])
    work.put((*role.key, "command"), references.script(script, path) + "\n", path)


def _schedule(work: Translation, hived: Hived, roles: dict[str, TaskRole]) -> None:
    path = ("extras", "hivedScheduler")
    work.put(("priority",), _PRIORITIES[hived.jobPriorityClass], (*path, "jobPriorityClass"))
    work.put(("preemptible",), hived.jobPriorityClass == "oppo" or None, (*path, "jobPriorityClass"))
    for name, given in hived.taskRoles.items():
        here = (*path, "taskRoles", name)
        if (role := roles.get(name)) is None:
            work.refuse(here, f"is not one of the job's task roles; {suggest(name, roles, 'roles')}")
        if (model := given.skuType or given.gpuType) and role.gpu:
            ask_for_model(work, role, model, (*here, "skuType" if given.skuType else "gpuType"))
        elif model:
            work.warn((*here, "skuType"), "is left out, since the role asks for no GPU")
        if given.skuNum and given.skuNum != role.gpu:
            work.warn((*here, "skuNum"), "Rota has no SKUs, so resourcePerInstance decides what a task gets")
        for key, message in _UNSUPPORTED_PLACEMENT.items():
            if getattr(given, key):
                work.warn((*here, key), message)
