"""Extracts one job's params from a file, which may hold saved templates and use other field names."""

from typing import Any

from rota.formats.commented_json import parse_json
from rota.formats.dlworkspace.fields import Params
from rota.formats.translation import Translation
from rota.spec.units import describe
from rota.spec.yaml.document import Document
from rota.spec.yaml.scalars import as_text
from rota.text import quote, suggest

_CHOICE = "template"
_OTHER_COMMANDS = ("mastercmd", "workercmd", "startupfile")
"""Apulis's portal has these fields for commands."""
_FIELDS = {name.lower(): name for name in Params.model_fields}
_DASHBOARD_FIELDS = {
    "name": "jobName",
    "type": "jobtrainingtype",
    "command": "cmd",
    "gpus": "resourcegpu",
    "workers": "numpsworker",
    "environmentvariables": "env",
    "preemptible": "preemptionAllowed",
}


def params_of(work: Translation) -> Params:
    """Returns the job's params, and points `work.source` at them."""
    value = work.source.value
    title = None
    if isinstance(value, list) or "json" in map(str.lower, value):
        title, work.source = _chosen_template(work, value if isinstance(value, list) else [value])
        work.warn_of_repeats()
    spellings = _FIELDS if title is None else _FIELDS | _DASHBOARD_FIELDS
    params = work.read(Params, _with_standard_names(work, spellings))
    # An OpenPAI file that lacks its roles has a jobName too, and must not pass as an empty job.
    if not (params.cmd or params.jobtrainingtype) and title is None:
        work.refuse((), "has nothing to run; add `cmd` for DLWorkspace, or `taskRoles` for OpenPAI")
    for key, value in (params.model_extra or {}).items() if not params.cmd else ():
        if value and key.lower() in _OTHER_COMMANDS:
            work.refuse((key,), "is not run, and there is no `cmd`; write the command there")
    params.jobName = params.jobName or title or ""
    return params


def _chosen_template(work: Translation, entries: list[Any]) -> tuple[str, Document]:
    bodies: dict[str, Any] = {}
    for position, entry in enumerate(entries):
        keys = {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
        if "json" not in keys:
            work.refuse((), f"entry {position + 1} is not a template with a `Json`; keep one job in a file")
        title = str(keys.get("name") or position + 1)
        # A user's template may have the name of one of the team's.
        bodies[f"{title} ({position + 1})" if title in bodies else title] = keys["json"]
    if _CHOICE in work.params:
        title = as_text(work.params.pop(_CHOICE))
        if title not in bodies:
            work.refuse((), f"has no template {quote(title)}; {suggest(title, bodies, 'templates')}")
    else:
        title, *others = bodies
        if others:
            names = ", ".join(map(quote, others[:40])) + (", ..." if len(others) > 40 else "")
            advice = f"--param {_CHOICE}=NAME chooses another: {names}"
            work.warn((), f"this is its first template, {quote(title)}; {advice}")
    name, body = f"{work.source.name}, template {quote(title)}", bodies[title]
    document = parse_json(body, name) if isinstance(body, str) else Document(name, body)
    if not isinstance(document.value, dict):
        found = "text" if isinstance(document.value, str) else describe(document.value)
        work.refuse((), f"the `Json` of {quote(title)} holds {found}, not a job's params")
    return title, document


def _with_standard_names(work: Translation, spellings: dict[str, str]) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for key, value in work.source.value.items():
        field = spellings.get(key.lower(), key)
        if params.setdefault(field, value) != value:
            work.refuse((key,), f"is also given as {field}, with another value; keep one")
        if field != key:
            work.source.flags[field,] = work.source.where((key,))
    return params
