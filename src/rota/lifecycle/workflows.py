"""When a workflow's jobs start or are skipped, and how the workflow ends."""

from collections.abc import Mapping
from typing import Any

from rota.lifecycle import groups
from rota.lifecycle.endings import EXIT_CANCELLED, finish
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import HELD, IN_LINE, Reason, could_not_start
from rota.lifecycle.values import as_printed, holds_a_secret
from rota.spec.referring import references_in
from rota.spec.workflows import JOB_REFERENCE
from rota.text import quote, suggest

_NAMED = 5


def enlist(workflow: Job, job: Job, now: float) -> None:
    """Makes a new job one of the workflow's."""
    job.parent = job.reports_to = workflow.id
    job.params, job.awaits, job.state = job.spec.params, True, "waiting"
    job.why = job.ready_reason
    if job.spec.disabled:
        finish(job, "skipped", Reason("disabled", "disabled"), 0, now)
    elif job.spec.manual:
        job.state, job.why = "paused", HELD


def reuse(job: Job, original: Job, now: float) -> None:
    """It has ended as the original did, and holds the outputs itself, so that it outlasts the original."""
    # Its end has been told already.
    job.spec = original.spec.model_copy(update={"notify": []})
    for name in ("kind", "code", "params", "values", "outputs", "score", "progress"):
        setattr(job, name, getattr(original, name))
    # Later jobs and the other sites know its results by the id that it ran under.
    groups.change(job, ran_as=original.progress.get("ran_as", original.id))
    if original.pact:
        groups.change(job, ran_at=original.pact.terms.sites)
    job.pact = job.accord = None
    finish(job, "succeeded", Reason("reused", f"reused from job {original.id}"), 0, now)


def skip(job: Job, needed: Job, now: float) -> None:
    """The cause is that of the first job which did not succeed, unless only another queue may see that."""
    ending = {"failed": "failed", "skipped": "was skipped"}.get(needed.state, "was cancelled")
    if needed.reason_code == "disabled":
        cause = Reason("dependency_disabled", f"{needed.name} is disabled")
    elif needed.queue != job.queue:
        told = f"{needed.name} {ending} in the queue {needed.queue}"
        is_disabled = needed.reason_code == "dependency_disabled"
        cause = Reason("dependency_disabled" if is_disabled else "dependency_failed", told)
    elif needed.reason_code == "dependency_disabled":
        cause = needed.why
    elif needed.state == "skipped":
        cause = Reason("dependency_failed", needed.reason)
    else:
        cause = Reason("dependency_failed", f"{needed.name} {ending}: {needed.reason}")
    finish(job, "skipped", cause, 0 if cause.code == "dependency_disabled" else 1, now)


def release(job: Job, sources: Mapping[str, Job], now: float) -> None:
    """All that it needs have ended. It takes what it refers to from them."""
    values, folders = dict(job.inputs.get("values", {})), {}
    for reference in references_in(job.spec):
        if not (match := JOB_REFERENCE.fullmatch(reference)):
            continue
        source, known = sources[match[1]], _offered_by(sources[match[1]])
        if match[2] == "outputs":
            folders[reference] = source.name
        elif match[2].startswith("values.") and holds_a_secret(source, name := match[2].partition(".")[2]):
            cause = f"{source.name}'s value {quote(name)} holds one of its secrets, so is not handed on"
            finish(
                job,
                "failed",
                Reason("missing_input", f"{cause}; if that is no secret, give it in `env` instead"),
                1,
                now,
            )
            return
        elif match[2] in known:
            values[reference] = known[match[2]]
        else:
            name = match[2].partition(".")[2]
            is_seen = source.queue == job.queue
            advice = (
                suggest(name, source.values, "values") if is_seen else f"see it in the queue {source.queue}"
            )
            finish(
                job,
                "failed",
                Reason("missing_input", f"{source.name} reported no {quote(name)}; {advice}"),
                1,
                now,
            )
            return
    for path, name in job.spec.inputs_from_needs.items():
        if not (outputs := sources[name].outputs if name in sources else None):
            finish(
                job,
                "failed",
                Reason("missing_input", f"{name} left no outputs to put at {quote(path)}"),
                1,
                now,
            )
            return
        job.inputs = job.inputs | {"placed": job.inputs.get("placed", {}) | {path: {"tree": outputs}}}
    trees = {name: each.outputs for name, each in sources.items() if each.outputs or name in folders.values()}
    job.inputs, job.awaits = job.inputs | {"values": values, "folders": folders, "trees": trees}, False
    if (
        job.accord
        and job.spec.roles
        and job.spec.when != "always"
        and any(map(_ran_without_us, sources.values()))
    ):
        job.accord.stage, job.accord.code = "out", "dependency_failed"
    if (values or folders) and (problem := groups.problem_with_references(job)):
        finish(job, "failed", could_not_start(problem), 1, now)
    elif job.runs:
        job.move(now, job.ready_state, IN_LINE)
    else:
        job.started_at = now
        job.move(now, "running", groups.describe_progress(job))


def count(workflow: Job, job: Job, now: float) -> None:
    if job.reason_code == "complete_in_part":
        workflow.note(now, "warning", f"{job.name}: {job.reason}")
        groups.change(workflow, in_part=workflow.progress.get("in_part", 0) + 1)
    groups.count(workflow, job)
    blamed = workflow.progress.get("blamed", [])
    if job.state in ("failed", "cancelled") and len(blamed) < _NAMED:
        told = f"{job.name} {job.state}: {job.reason}" if not blamed else f"{job.name} {job.state}"
        groups.change(workflow, blamed=(blamed := [*blamed, told]))
        workflow.failure = workflow.failure or job.failure
    if workflow.progress["ended"] < workflow.progress["total"]:
        workflow.why = groups.describe_progress(workflow) if workflow.state == "running" else workflow.why
    elif workflow.request == "cancel":
        finish(workflow, "cancelled", workflow.why, EXIT_CANCELLED, now)
    elif blamed:
        told = f"{'; '.join(blamed)} ({groups.tally(workflow.progress)})"
        finish(workflow, "failed", Reason("jobs_failed", told), 1, now)
    else:
        reason = Reason("complete", groups.tally(workflow.progress))
        if in_part := workflow.progress.get("in_part"):
            reason = Reason("complete_in_part", f"{reason.text}, but {in_part} not at every site")
        finish(workflow, "succeeded", reason, 0, now)


def _offered_by(job: Job) -> dict[str, Any]:
    """A sweep offers its best trial's."""
    params = (job.params or {}) | job.progress.get("best", {}).get("params", {})
    values = {f"values.{name}": value for name, value in as_printed(job.values, job.progress).items()}
    return {
        "id": job.progress.get("ran_as", job.id),
        "state": job.state,
        **values,
        **{f"params.{name}": each for name, each in params.items()},
    }


def _ran_without_us(job: Job) -> bool:
    return bool(job.pact and job.accord and job.spec.roles and job.pact.here not in job.accord.order.sites)
