"""Translates OpenPAI's first job format, which is JSON."""

import posixpath
import re
import shlex
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rota.formats.openpai.gpu_labels import ask_for_model
from rota.formats.openpai.roles import DEFAULT_SHM_MB, TaskRole, add_roles, in_a_variable, set_retries
from rota.formats.translation import Count, Fields, Positive, Tasks, Translation, verbatim
from rota.spec.fields import Cpu, Text, matching, whole_number

_FS = "default_fs_uri"
_IN_PATHS = {
    "PAI_DEFAULT_FS_URI": f"${{{{ params.{_FS} }}}}",
    "PAI_JOB_NAME": "${{ job.name }}",
    "PAI_USER_NAME": "${{ job.user }}",
    "PAI_USERNAME": "${{ job.user }}",
}
_PATH_VARIABLE = re.compile(rf"\$({'|'.join(_IN_PATHS)})(?!\w)")
_DEBUG_TYPES = ("debug", "debug_cpu")
_BARE_SHELL = re.compile(r"(/usr)?(/bin/)?(ba)?sh")
_OWN_VARIABLES = 'export PAI_WORK_DIR="$PWD" PAI_TASK_ROLE_INDEX="$ROTA_INDEX"\n'
# Local tasks share a folder, so none may see a partial copy.
_FETCH_CODE = """\
if [ ! -e {folder} ]; then
  pai_code=$(mktemp -d ./.code.XXXXXX)
  hdfs dfs -get "$PAI_CODE_DIR" "$pai_code" || {{ rm -rf "$pai_code"; exit 1; }}
  mv "$pai_code"/* . 2>/dev/null || [ -e {folder} ]
  rm -rf "$pai_code"
fi
"""

_Name = Annotated[str, matching(r"[\w.~-]+", "a name of letters, digits and the characters _ . ~ -")]
_Value = Annotated[Text, BeforeValidator(lambda value: "" if value is None else value)]


class _Port(Fields):
    label: _Name
    beginAt: Annotated[int, whole_number(0, 65535)] = 0
    portNumber: Count = 1


class _Role(Fields):
    name: _Name
    command: Text
    taskNumber: Tasks = 1
    cpuNumber: Cpu = 1.0
    memoryMB: Positive = 100
    shmMB: Count = DEFAULT_SHM_MB
    gpuNumber: Count = 0
    portList: list[_Port] = Field(default_factory=list)
    minFailedTaskCount: Positive | None = 1
    minSucceededTaskCount: Positive | None = None
    isMainRole: bool = False
    needIBDevice: bool = False


class _Job(Fields):
    jobName: Text
    image: Text
    taskRoles: Annotated[list[_Role], Field(min_length=1)]
    authFile: Text = ""
    dataDir: Text = ""
    outputDir: Text = ""
    codeDir: Text = ""
    virtualCluster: Text = ""
    gpuType: Text = ""
    retryCount: Annotated[int, whole_number(-2, 10**6)] = 0
    jobEnvs: dict[str, _Value] = Field(default_factory=dict)
    extras: dict[str, Any] = Field(default_factory=dict)
    killAllOnCompletedTaskNumber: Any = None


def translate(work: Translation) -> None:
    job = work.read(_Job, work.source.value)
    work.put(("name",), job.jobName, ("jobName",))
    work.put(("image",), job.image, ("image",))
    queue = job.virtualCluster
    work.put(("queue",), None if queue in ("", "default") else queue, ("virtualCluster",))
    set_retries(work, job.retryCount, ("retryCount",))
    if job.jobEnvs.get("isDebug", "").lower() == "true":
        work.put(("debug", "hold"), "7d", ("jobEnvs", "isDebug"))
    if sum(role.taskNumber for role in job.taskRoles) > 1:
        # OpenPAI v1 ran sshd in every container, and MPI jobs count on that.
        work.put(("ssh",), True, ("taskRoles",))
    work.job |= {"params": {_FS: ""}, "env": {"PAI_JOB_NAME": "${{ job.name }}"}}
    roles = [_task_role(work, role, position) for position, role in enumerate(job.taskRoles)]
    add_roles(work, roles, disabled="")
    work.job["setup"] += _OWN_VARIABLES
    _add_folders(work, job)
    for name, value in job.jobEnvs.items():
        work.put(("env", name), verbatim(value), ("jobEnvs", name))
    for role, given in zip(roles, job.taskRoles, strict=True):
        _complete(work, role, given)
    _end_with_the_main_roles(work, roles, job.taskRoles)
    _place(work, job.gpuType, roles)
    _warn_of_the_rest(work, job)


def _task_role(work: Translation, given: _Role, position: int) -> TaskRole:
    path = ("taskRoles", position)
    for key in ("minFailedTaskCount", "minSucceededTaskCount"):
        if (getattr(given, key) or 0) > given.taskNumber:
            problem = f"can never be reached with a taskNumber of {given.taskNumber}; lower it"
            work.refuse((*path, key), problem)
    if "shmMB" in given.model_fields_set and given.shmMB > given.memoryMB:
        work.refuse((*path, "shmMB"), "is more than memoryMB, which it is a part of")
    ports: dict[str, dict[str, int]] = {}
    for at, port in enumerate(given.portList):
        if port.label in ports:
            work.refuse((*path, "portList", at), f"the label {port.label} is used twice; keep one")
        if port.portNumber:
            fixed = {"port": port.beginAt} if port.beginAt else {}
            ports[port.label] = fixed | ({"count": port.portNumber} if port.portNumber > 1 else {})
    # Here null is not the same as leaving it out.
    is_off = work.source.value["taskRoles"][position].get("minFailedTaskCount", 1) is None
    return TaskRole(
        name=given.name,
        path=path,
        tasks=given.taskNumber,
        cpu=given.cpuNumber,
        memory_mb=given.memoryMB,
        shm_mb=given.shmMB,
        gpu=given.gpuNumber,
        min_failed=None if is_off else given.minFailedTaskCount,
        min_succeeded=given.minSucceededTaskCount,
        ports=ports,
    )


def _complete(work: Translation, role: TaskRole, given: _Role) -> None:
    native = work.job["roles"][role.key[-1]]
    native["env"] |= {
        "PAI_TASK_ROLE_NAME": role.name,
        "PAI_RESOURCE": role.summary,
        "PAI_CURRENT_TASK_ROLE_CPU_COUNT": f"{role.cpu:g}",
        "PAI_CURRENT_TASK_ROLE_MEM_MB": str(role.memory_mb),
        "PAI_CURRENT_TASK_ROLE_SHM_MB": str(role.shm_mb),
        "PAI_CURRENT_TASK_ROLE_GPU_COUNT": str(role.gpu),
    }
    count = f"$PAI_TASK_ROLE_TASK_COUNT_{in_a_variable(role.name)}"
    native["setup"] = f"export PAI_TASK_ROLE_NUM={count} PAI_CURRENT_TASK_ROLE_TASK_COUNT={count}"
    command = verbatim(given.command)
    if _BARE_SHELL.fullmatch(command.strip()):
        message = "has no terminal to wait at, so its tasks sleep until they are stopped"
        work.warn((*role.path, "command"), message)
        command = f"{command.strip()}; while :; do sleep 3600; done"
    work.put((*role.key, "command"), command, (*role.path, "command"))
    work.put(("infiniband",), given.needIBDevice or None, (*role.path, "needIBDevice"))
    sources = {"replicas": "taskNumber", "ports": "portList"}
    sources |= {"resources.cpu": "cpuNumber", "resources.memory": "memoryMB", "resources.gpu": "gpuNumber"}
    for key, name in sources.items():
        work.trace((*role.key, *key.split(".")), (*role.path, name))


def _end_with_the_main_roles(work: Translation, roles: list[TaskRole], given: list[_Role]) -> None:
    """In Octopus, a job that has main roles ends with the first of them, whatever the others' counts say."""
    main_roles = sum(each.isMainRole for each in given)
    for role, each in zip(roles, given, strict=True) if main_roles else ():
        path = (*role.path, "isMainRole")
        if not each.isMainRole:
            work.job["roles"][role.key[-1]].pop("succeed_after", None)
            work.put((*role.key, "helper"), True, path)
        elif main_roles > 1:
            work.put((*role.key, "succeed_after"), role.min_succeeded or role.tasks, path)


def _add_folders(work: Translation, job: _Job) -> None:
    folders = {"dataDir": "PAI_DATA_DIR", "outputDir": "PAI_OUTPUT_DIR", "codeDir": "PAI_CODE_DIR"}
    work.job["env"]["PAI_DEFAULT_FS_URI"] = _IN_PATHS["PAI_DEFAULT_FS_URI"]
    for key, variable in folders.items():
        written = getattr(job, key)
        if key == "outputDir" and not written:
            if not work.params.get(_FS):
                work.job["setup"] += 'export PAI_OUTPUT_DIR="$ROTA_OUTPUT_DIR"\n'
                continue
            written = "$PAI_DEFAULT_FS_URI/Output/$PAI_USER_NAME/$PAI_JOB_NAME"
        if "$PAI_DEFAULT_FS_URI" in written and _FS not in work.params:
            problem = "Rota has no file system of its own, so $PAI_DEFAULT_FS_URI is empty"
            work.warn((key,), f"{problem}; give one with --param {_FS}=hdfs://HOST:9000")
        value = _PATH_VARIABLE.sub(lambda match: _IN_PATHS[match[1]], verbatim(written))
        work.put(("env", variable), value, (key,))
    if job.codeDir:
        folder = posixpath.basename(job.codeDir.rstrip("/"))
        quoted = '"$(basename "$PAI_CODE_DIR")"' if "$" in folder else shlex.quote(folder)
        work.job["setup"] += _FETCH_CODE.format(folder=quoted)
        message = "each task fetches it with `hdfs dfs -get`, unless its working folder has it"
        work.warn(("codeDir",), f"{message}, as with --code")


def _place(work: Translation, gpu_type: str, roles: list[TaskRole]) -> None:
    if gpu_type.lower() in _DEBUG_TYPES:
        work.put(("node_labels",), {"resourceType": "debug"}, ("gpuType",))
    elif gpu_type and not any(role.gpu for role in roles):
        work.warn(("gpuType",), "is left out, since no role asks for a GPU")
    elif gpu_type:
        for role in (role for role in roles if role.gpu):
            ask_for_model(work, role, gpu_type, ("gpuType",))


def _warn_of_the_rest(work: Translation, job: _Job) -> None:
    if job.authFile:
        advice = "for a private image, convert the file and add `registry`"
        work.warn(("authFile",), f"is in HDFS, where Rota cannot read it; {advice}")
    if job.killAllOnCompletedTaskNumber is not None:
        advice = "minSucceededTaskCount ends a job early"
        work.warn(("killAllOnCompletedTaskNumber",), f"is ignored, as later OpenPAI releases did; {advice}")
    for key in job.extras:
        work.warn(("extras", key), "does not change how a job runs, so it is left out")
