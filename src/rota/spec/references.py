"""`${{ name }}` references."""

import re
from collections.abc import Mapping

from rota.spec.models import NativeSpec
from rota.spec.scalars import as_text
from rota.text import quote, suggest

OPENING = "${{"
REFERENCE = re.compile(r"\$\{\{ *('\$\{\{'|[^\s{}]+) *\}\}")
_ESCAPE = "'${{'"

Scope = Mapping[str, object]


def scope_of(spec: NativeSpec, job_id: str, given: Scope | None = None) -> Scope:
    params = {f"params.{name}": value for name, value in spec.params.items()}
    return {**params, "job.id": job_id, "job.name": spec.name, **(given or {})}


def look_up(name: str, scope: Scope) -> str:
    if name == _ESCAPE:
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
