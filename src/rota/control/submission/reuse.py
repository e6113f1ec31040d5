"""Finds the finished jobs of a workflow that a fork's changes reach, and that it must not reuse."""

from collections.abc import Iterator, Mapping

from rota.control.submission import inputs
from rota.control.submission.models import RunOptions
from rota.lifecycle.model import Job
from rota.spec.loading import LoadedJob
from rota.spec.references.validation import references_in
from rota.spec.workflows import in_order, job_references
from rota.spec.yaml.scalars import as_text
from rota.text import quote

_SHAPING_KEYS = ("image", "setup", "env_file", "secrets", "outputs", "volumes")
"""These keys decide what a job makes, as its params, variables and inputs do. Its queue does not."""


def outdated(
    before: LoadedJob, after: LoadedJob, ran: Mapping[str, Job], request: RunOptions
) -> dict[str, str]:
    """Returns the jobs whose results may no longer hold, each with what it depends on, as a phrase.

    `before` is the workflow without the request's changes, and `after` is with them.
    """
    offered: dict[str, list[str]] = {}
    for job in after.jobs.values():
        for match in job_references(job.spec):
            offered.setdefault(match[1], []).append(match[2])
    found: dict[str, tuple[str, str]] = {}
    for name in in_order({name: job.spec for name, job in after.jobs.items()}):
        old, new = before.jobs[name], after.jobs[name]
        # Later jobs would read a reused job's params as they were, so those count as its own.
        used = [*references_in(new.spec), *offered.get(name, ())]
        values = _changed_values(old, new, used, ran[name].inputs.get("values", {}))
        if change := next(values, None) or next(_other_changes(old, new, request), None):
            found[name] = name, change
        elif earlier := next((found[each] for each in new.spec.needs if each in found), None):
            found[name] = earlier
    return {
        name: change if origin == name else f"{origin}, and so on {change}"
        for name, (origin, change) in found.items()
    }


def _changed_values(
    old: LoadedJob, new: LoadedJob, references: list[str], stored: Mapping[str, object]
) -> Iterator[str]:
    """Describes the referenced values that differ. `stored` has the site's and project's as the job ran."""
    site_values = {name: value for name, value in stored.items() if name.startswith(("site", "project."))}
    was, now = _values_of(old) | site_values, _values_of(new)
    for name in references:
        if name in was and name in now and as_text(was[name]) != as_text(now[name]):
            param = name.removeprefix("workflow.")
            label = f"the param {param.removeprefix('params.')}" if param.startswith("params.") else name
            yield f"{label}, which was {quote(as_text(was[name]))} and is now {quote(as_text(now[name]))}"


def _values_of(job: LoadedJob) -> dict[str, object]:
    return {f"params.{name}": value for name, value in job.spec.params.items()} | job.constants


def _other_changes(old: LoadedJob, new: LoadedJob, request: RunOptions) -> Iterator[str]:
    """Describes the changed variables and files. A program may read any of them, so all count."""
    for name, value in new.spec.env.items():
        is_seen = not new.spec.roles or any(name not in role.env for role in new.spec.roles.values())
        if is_seen and value != old.spec.env.get(name):
            yield f"the variable {name}, which {'has changed' if name in old.spec.env else 'is new'}"
    for name, source in new.spec.inputs.items():
        if source != old.spec.inputs.get(name) or source in inputs.named_by_flags(request):
            yield f"the input {quote(name)}, which is given anew"
    if new.spec.env_file and new.spec.env_file == request.overrides.get("env_file"):
        yield "its `env_file`, which is given anew"
    if request.stdin:
        yield "its piped input, which is given anew"
    for key in _SHAPING_KEYS:
        if getattr(old.spec, key) != getattr(new.spec, key):
            yield f"its `{key}`, which has changed"
