"""Takes a job's params, command and other keys from its spec, which all who see the job may read."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rota.control.comparison.rows import Cell, Cells, cells_of
from rota.lifecycle.model import Job
from rota.spec import arguments
from rota.spec.yaml.scalars import as_text
from rota.text import format_bytes, format_duration

_ENVIRONMENT = ("image", "setup", "replicas", "resources", "inputs", "volumes", "env_file")
_ELSEWHERE = {"name", "params", "param_types", "roles", "command", "env", "secrets", "code", "notify"}
_SIZES = ("memory", "shm")
_DURATIONS = ("timeout", "stall_timeout", "idle_timeout", "site_timeout", "grace", "backoff")


def params_of(job: Job) -> Cells:
    """An option of the command counts as a param, unless a declared one has its name or fills it in."""
    options = {
        _prefix(job, name) + option: value
        for name, role in job.spec.roles.items()
        for option, value in arguments.arguments_of(role.command).items()
        if option not in job.spec.params
    }
    return cells_of(arguments.params_of(job.spec) | options)


def commands_of(job: Job) -> Cells:
    written = {_prefix(job, name) + "command": role.command for name, role in job.spec.roles.items()}
    return cells_of(
        {name: each if isinstance(each, str) else shlex.join(each) for name, each in written.items()}
    )


def variables_of(job: Job) -> dict[str, str]:
    roles = job.spec.roles.items()
    return job.spec.env | {
        _prefix(job, name) + key: text for name, role in roles for key, text in role.env.items()
    }


def keys_of(jobs: Sequence[Job]) -> tuple[list[Cells], list[Cells]]:
    """Returns the jobs' environments and their other settings, without the keys that none of them sets."""
    given = dict.fromkeys(key for job in jobs for key in _keys(job, with_defaults=False))
    environments: list[Cells] = []
    settings: list[Cells] = []
    for job in jobs:
        own = _keys(job, with_defaults=True)
        cells = {key: _cell(key[1], own[key]) for key in given if own.get(key) is not None}
        environments.append({"".join(key): cell for key, cell in cells.items() if _is_environment(key[1])})
        settings.append({"".join(key): cell for key, cell in cells.items() if not _is_environment(key[1])})
    return environments, settings


def _keys(job: Job, *, with_defaults: bool) -> dict[tuple[str, str], Any]:
    """Returns the values by role prefix and dotted path. The priority and timeout may have been changed."""
    spec = job.spec.model_copy(update={"priority": job.priority, "timeout": job.timeout})
    found: dict[tuple[str, str], Any] = {}
    for prefix, part in [("", spec), *((_prefix(job, name), role) for name, role in spec.roles.items())]:
        dumped = part.model_dump(mode="json", exclude=_ELSEWHERE, exclude_defaults=not with_defaults)
        found |= {(prefix, path): value for path, value in _flat(dumped) if value not in (None, [])}
    for name, role in spec.roles.items():
        if spec.setup and role.setup and not _prefix(job, name):
            found["", "setup"] = f"{spec.setup}\n{role.setup}"
    return found


def _flat(mapping: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        yield from _flat(value, f"{above}{key}.") if isinstance(value, dict) else [(above + key, value)]


def _cell(path: str, value: Any) -> Cell:
    if path in (f"resources.{each}" for each in _SIZES):
        return Cell(value, format_bytes(value))
    if path in _DURATIONS:
        return Cell(value, format_duration(value))
    return Cell(value, f"{value:.15g}" if isinstance(value, float) else as_text(value))


def _is_environment(path: str) -> bool:
    return path.partition(".")[0] in _ENVIRONMENT


def _prefix(job: Job, role: str) -> str:
    """A job's only role goes unnamed, so that it lines up with another job's whatever the two are called."""
    return f"{role}." if len(job.spec.roles) > 1 else ""
