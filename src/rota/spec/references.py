"""`${{ name }}` references."""

import re
from collections.abc import Mapping
from typing import Protocol

from rota.spec.models import NativeSpec
from rota.spec.scalars import as_text
from rota.text import quote, suggest

OPENING = "${{"
REFERENCE = re.compile(r"\$\{\{ *('\$\{\{'|[^\s{}]+) *\}\}")
ESCAPE = "'${{'"

_OF_ANY_JOB = {"job.id": "id", "job.user": "user", "job.queue": "queue"}
_FOLDERS = {"job.outputs": "$ROTA_OUTPUT_DIR", "job.checkpoints": "$ROTA_CHECKPOINT_DIR"}
"""A backend replaces these placeholders with each task's own paths."""

Scope = Mapping[str, object]


class Stored(Protocol):
    id: str
    owner: str
    queue: str


def scope_of(spec: NativeSpec, job: Stored | None, given: Scope | None = None) -> Scope:
    """With no job yet, placeholders stand for what it will have."""
    params = {f"params.{name}": value for name, value in spec.params.items()}
    own = {"job.id": job.id, "job.user": job.owner, "job.queue": job.queue} if job else _OF_ANY_JOB
    folders = {} if spec.object else _FOLDERS
    return {**params, **own, **folders, "job.name": spec.name, **(given or {})}


def look_up(name: str, scope: Scope) -> str:
    if name == ESCAPE:
        return OPENING
    if name not in scope:
        raise ValueError(f"unknown reference {quote(name)}; {suggest(name, scope, 'references')}")
    if scope[name] is None:
        raise ValueError(f"{name} has no value; give one with --param {name.removeprefix('params.')}=VALUE")
    return as_text(scope[name])


def names_in(text: str) -> list[str]:
    if OPENING in REFERENCE.sub("", text):
        raise ValueError(
            "holds a malformed reference; write ${{ params.NAME }}, or ${{ '${{' }} for the plain text"
        )
    return REFERENCE.findall(text)


def substitute(text: str, scope: Scope) -> str:
    """For text that no shell will read."""
    return REFERENCE.sub(lambda match: look_up(match[1], scope), text)
