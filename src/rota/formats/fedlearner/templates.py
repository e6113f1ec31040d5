"""Evaluates a job's `yaml_template`. It is not YAML, but JSON or an expression with `${a.b}` placeholders."""

import json
import re
from typing import Any

from rota.formats.fedlearner.expressions import evaluate, member, require_a_value
from rota.formats.fedlearner.functions import number
from rota.formats.fedlearner.names import ROOTS, Names, Namespace
from rota.formats.fedlearner.values import TemplateError, Unresolved, checked, holes_in, without_holes
from rota.spec.yaml.document import MAX_DEPTH
from rota.spec.yaml.scalars import as_text
from rota.text import quote, suggest

MAX_LENGTH = 128 * 1024
"""Python's parser needs some hundred bytes for each character."""
_EFFORT_TO_PARSE = 10
_NAME = r"(?>[\w\[\]-]++(?:\.[\w\[\]-]++)*)"
_TOKEN = re.compile(rf"""\$(?:\$|\{{({_NAME})\}}|({_NAME})|)|\\[^$]|["'#\n]""", re.ASCII)
_PLACEHOLDER = re.compile(rf"\$\{{(?:{'|'.join(ROOTS)})\.")
_NEWER_KIND = re.compile(r"""["']kind["']\s*:\s*["'](?:FedApp|SparkApplication)["']""")
_NOTHING = re.compile(r"[\w\s-]*+(?:\{\s*+\}\s*+)?")
_SCHEDULING_KEYS = {
    *("apiVersion", "kind", "type", "replicas", "resources", "nodeSelector", "tolerations"),
    *("instances", "cores", "coreRequest", "memory", "memoryOverhead", "memoryOverheadFactor", "gpu"),
    "dynamicAllocation",
}
"""Rota reads these keys at submission, so they cannot stay references."""


def manifest_from(template: str, names: Names) -> dict[str, Any]:
    """Evaluates a template into a manifest, whose strings may have holes."""
    if _NOTHING.fullmatch(template):
        raise Unresolved("holds no object, so there is nothing to run; write the job's template")
    text = checked(_within_limit(template)).strip()
    # Fedlearner leaves the `$` of its newer kinds alone.
    if _PLACEHOLDER.search(text) or not _NEWER_KIND.search(text):
        text = _substituted(text, names)
    names.values.spend(_EFFORT_TO_PARSE * len(text))
    try:
        # A few of JSON's escapes mean something else to Python.
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        value = evaluate(_within_limit(text), names)
    else:
        written = json.dumps(value, ensure_ascii=False)
        checked(without_holes(written) if {*holes_in(written)} <= {*holes_in(text)} else written)
    if not isinstance(value, dict):
        raise TemplateError(f"expected a Kubernetes object, not {quote(names.values.resolve(value))}")
    manifest: dict[str, Any] = _normalised(value, names, 0)
    return manifest


def _within_limit(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise TemplateError(f"is longer than {MAX_LENGTH:,} characters; move long text into a variable")
    return text


def _substituted(text: str, names: Names) -> str:
    """Fills in the placeholders. Inside quotes a value is escaped, so that it stays one string."""
    opened = ""
    unresolved: Unresolved | None = None

    def line_of(token: re.Match[str]) -> int:
        return text.count("\n", 0, token.start()) + 1

    def replace(token: re.Match[str]) -> str:
        nonlocal opened, unresolved
        if token[0] == ("\n" if opened == "#" else opened):
            opened = ""
        elif token[0] in ('"', "'", "#"):
            opened = opened or token[0]
        if not token[0].startswith("$") or token[0] == "$$" or opened == "#":
            return token[0].replace("$$", "$")
        try:
            value = _value_of(token[1] or token[2], names)
            if not (opened and isinstance(value, str)):
                value = as_text(names.values.resolve(value))
        except Unresolved as error:
            # The rest may show more that is missing.
            unresolved = unresolved or error.at_line(line_of(token))
            return ""
        except TemplateError as error:
            error.at_line(line_of(token))
            raise
        names.values.spend(len(value))
        escaped = json.dumps(value, ensure_ascii=False)[1:-1]
        return escaped.replace("'", "\\'") if opened == "'" else escaped if opened else str(value)

    filled = _TOKEN.sub(replace, text)
    if unresolved:
        raise unresolved
    return filled


def _value_of(placeholder: str | None, names: Names) -> Any:
    if placeholder is None:
        advice = "write ${workflow.jobs.NAME.name} with no quotes, or $$ for a $"
        raise TemplateError(f"a $ starts no placeholder; {advice}")
    root, *steps = re.findall(r"[^.\[\]]+", placeholder) or [placeholder]
    if root not in ROOTS:
        advice = suggest(root, ROOTS, "names")
        raise TemplateError(f"unknown name {quote(root)}; {advice} (write $$ for a plain $)")
    value: Any = Namespace((root,))
    for step in steps:
        value = member(value, step, names)
    return require_a_value(value)


def _normalised(value: Any, names: Names, depth: int) -> Any:
    """Returns plain JSON without the nulls that Kubernetes would drop. A null `replicas` stays, to fail."""
    names.values.spend(len(value) if isinstance(value, str) else 0)
    if depth > MAX_DEPTH:
        raise TemplateError(f"is nested more than {MAX_DEPTH} levels deep; flatten it")
    if isinstance(value, list):
        return [_normalised(item, names, depth + 1) for item in value]
    if isinstance(value, dict):
        return {
            as_text(names.values.resolve(key)): _normalised(
                names.values.resolve(item) if key in _SCHEDULING_KEYS else item, names, depth + 1
            )
            for key, item in value.items()
            if item is not None or key == "replicas"
        }
    if not isinstance(value, int | float):
        return value
    number(value)
    # Protobuf keeps every number as a float, and Kubernetes reads 2.0 as 2.
    return int(value) if isinstance(value, float) and value.is_integer() else value
