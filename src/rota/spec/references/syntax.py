import re
from collections.abc import Mapping
from typing import Protocol

from rota.spec.models import NativeSpec
from rota.spec.yaml.scalars import as_text
from rota.text import quote, suggest

OPENING = "${{"
REFERENCE = re.compile(r"\$\{\{ *('\$\{\{'|[^\s{}]+) *\}\}")
ESCAPE = "'${{'"

_JOB_PLACEHOLDERS = {"job.id": "id", "job.user": "user", "job.queue": "queue"}
_FOLDERS = {"job.outputs": "$ROTA_OUTPUT_DIR", "job.checkpoints": "$ROTA_CHECKPOINT_DIR"}
"""A backend replaces these placeholders with each task's own paths."""

Scope = Mapping[str, object]


class _Job(Protocol):
    id: str
    owner: str
    queue: str


def scope_of(spec: NativeSpec, job: _Job | None, given: Scope | None = None) -> Scope:
    """Returns the values that a job may refer to. With no job yet, its own values are placeholders."""
    params = {f"params.{name}": value for name, value in spec.params.items()}
    own = {"job.id": job.id, "job.user": job.owner, "job.queue": job.queue} if job else _JOB_PLACEHOLDERS
    folders = {} if spec.object else _FOLDERS
    return {**params, **own, **folders, "job.name": spec.name, **(given or {})}


def look_up(name: str, scope: Scope) -> str:
    if name == ESCAPE:
        return OPENING
    if name not in scope:
        raise ValueError(f"unknown reference {quote(name)}; {suggest(name, scope, 'references')}")
    if scope[name] is None:
        flag = f"--param {name.removeprefix('params.')}=VALUE"
        raise ValueError(f"{name} has no value; give one in `params`, or with `{flag}`")
    return as_text(scope[name])


def names_in(text: str) -> list[str]:
    if OPENING in REFERENCE.sub("", text):
        advice = "write ${{ params.NAME }}, or ${{ '${{' }} for the plain text"
        raise ValueError(f"holds a malformed reference; {advice}")
    return REFERENCE.findall(text)


def substitute(text: str, scope: Scope) -> str:
    """Fills in the references. Use it only on text that no shell will read."""
    return REFERENCE.sub(lambda match: look_up(match[1], scope), text)
