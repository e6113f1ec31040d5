"""Translates what both formats share: task roles, and the PAI_* variables that describe the other tasks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rota.formats.translation import Translation
from rota.spec.yaml.document import KeyPath
from rota.text import quote

DEFAULT_SHM_MB = 64
"""A container gets this much shared memory unless it asks for more."""
_EVERY_TASKS_PORTS = ("http", "ssh")

_SETUP = """\
pai_variables() {{
  local role index host ports port label numbers own hosts= own_ports= instances= tasks=0
  while read -r role index host ports; do
    own=; [ "$role $index" != "$ROTA_ROLE $ROTA_INDEX" ] || own=$host
{role_names}\
    [ "$index" != 0 ] || hosts=
    tasks=$((tasks + 1)) instances=$instances,$role:$index
    export "PAI_HOST_IP_${{role}}_$index=$host" "PAI_TASK_ROLE_TASK_COUNT_$role=$((index + 1))"
    [ -z "$own" ] || export PAI_CONTAINER_HOST_IP="$own" PAI_CURRENT_CONTAINER_IP="$own"
    for port in $ports; do
      label=${{port%=*}} numbers=${{port#*=}}
{port_names}\
      export "PAI_PORT_LIST_${{role}}_${{index}}_$label=$numbers"
      export "PAI_${{role}}_${{index}}_${{label}}_PORT=$numbers"
      [ "$label" != http ] || hosts=$hosts,$host:${{numbers%%,*}}
      [ -z "$own" ] || export "PAI_CONTAINER_HOST_${{label}}_PORT_LIST=$numbers"
      [ -z "$own" ] || own_ports="$own_ports$label:$numbers;"
    done
    export "PAI_TASK_ROLE_${{role}}_HOST_LIST=${{hosts#,}}"
  done <"$ROTA_TASKS"
  export PAI_TASKS_NUM=$tasks PAI_JOB_TASK_COUNT=$tasks PAI_TASK_ROLE_INSTANCES="${{instances#,}}"
  export PAI_CONTAINER_HOST_PORT_LIST="$own_ports" PAI_CONTAINER_SSH_PORT="$ROTA_PORT_SSH"
  export PAI_CONTAINER_HOST_PORT="$ROTA_PORT_HTTP" PAI_CURRENT_CONTAINER_PORT="$ROTA_PORT_HTTP"
  export PAI_TASK_INDEX="$ROTA_INDEX" PAI_CURRENT_TASK_ROLE_CURRENT_TASK_INDEX="$ROTA_INDEX"
}}
pai_variables
"""


@dataclass
class TaskRole:
    name: str
    path: KeyPath
    tasks: int
    cpu: float
    memory_mb: int
    shm_mb: int
    gpu: int
    min_failed: int | None
    min_succeeded: int | None
    ports: dict[str, dict[str, int]] = field(default_factory=dict)
    """The ports are in native form, and keyed by OpenPAI's labels."""

    @property
    def key(self) -> KeyPath:
        return ("roles", native_name(self.name))

    @property
    def summary(self) -> str:
        return f"{self.gpu},{self.cpu:g},{self.memory_mb},{self.shm_mb}"


def native_name(name: str) -> str:
    """Adapts a name to Rota, whose names start with a letter and have neither `.` nor `~`."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain[:1].isalpha() else f"x{plain}"


def in_a_variable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


def add_roles(work: Translation, roles: list[TaskRole], *, disabled: str) -> None:
    """Adds the roles and their variables. `disabled` is the text for a completion count that is off."""
    names = ",".join(role.name for role in roles)
    env = work.job.setdefault("env", {})
    env |= dict.fromkeys(("PAI_USER_NAME", "PAI_USERNAME"), "${{ job.user }}")
    env |= dict.fromkeys(("PAI_TASK_ROLE_LIST", "PAI_JOB_TASK_ROLE_LIST"), names)
    counts = ("PAI_TASK_ROLE_COUNT", "PAI_TASK_ROLES_NUM", "PAI_JOB_TASK_ROLE_COUNT")
    env |= dict.fromkeys(counts, str(len(roles)))
    work.job["setup"] = _SETUP.format(
        role_names=_renaming("    ", "role", (role.name for role in roles)),
        port_names=_renaming("      ", "label", (label for role in roles for label in role.ports)),
    )
    spellings: dict[str, str] = {}
    for role in roles:
        suffix = in_a_variable(role.name)
        for spelling in {suffix, native_name(role.name)}:
            if other := spellings.get(spelling):
                work.refuse(role.path, f"cannot be told from the role {quote(other)}; rename one")
            spellings[spelling] = role.name
        if native_name(role.name) != role.name:
            work.warn(role.path, f"Rota calls this role {native_name(role.name)}")
        env[f"PAI_RESOURCE_{suffix}"] = role.summary
        env[f"PAI_MIN_FAILED_TASK_COUNT_{suffix}"] = str(role.min_failed or disabled)
        env[f"PAI_MIN_SUCCEEDED_TASK_COUNT_{suffix}"] = str(role.min_succeeded or disabled)
        work.put(role.key, _native(role), role.path)


def _native(role: TaskRole) -> dict[str, Any]:
    resources = {"cpu": int(role.cpu) if role.cpu.is_integer() else role.cpu, "memory": f"{role.memory_mb}Mi"}
    if role.gpu:
        resources["gpu"] = role.gpu
    if role.shm_mb not in (0, DEFAULT_SHM_MB):
        resources["shm"] = f"{role.shm_mb}Mi"
    ports = {native_name(label): port for label, port in role.ports.items()}
    ports |= {label: {} for label in _EVERY_TASKS_PORTS if label not in ports}
    native: dict[str, Any] = {"replicas": role.tasks} if role.tasks != 1 else {}
    native |= {"resources": resources, "ports": ports if any(ports.values()) else list(ports)}
    if role.min_failed != 1:
        native["fail_after"] = role.min_failed if 0 < (role.min_failed or 0) <= role.tasks else "unlimited"
    if 0 < (role.min_succeeded or 0) <= role.tasks:
        native["succeed_after"] = role.min_succeeded
    return native | {"env": {"PAI_CURRENT_TASK_ROLE_NAME": role.name}}


def _renaming(indent: str, variable: str, names: Iterable[str]) -> str:
    """Returns a line of setup that maps Rota's names to their spelling in variables, where those differ."""
    cases = " ".join(
        f"{native_name(name)}) {variable}={in_a_variable(name)} ;;"
        for name in dict.fromkeys(names)
        if native_name(name) != in_a_variable(name)
    )
    return f"{indent}case ${variable} in {cases} esac\n" if cases else ""


def set_retries(work: Translation, count: int, path: KeyPath) -> None:
    """Sets the retries. A count of -1 retries every failure, and -2 also repeats after a success."""
    work.put(("retries",), "unlimited" if count < 0 else count or None, path)
    work.put(("repeat",), count == -2 or None, path)
