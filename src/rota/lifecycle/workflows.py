"""Decides when a workflow's jobs start or are skipped, and how the workflow ends."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from rota.lifecycle import groups
from rota.lifecycle.endings import EXIT_CANCELLED, finish
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import HELD, IN_LINE, Reason, could_not_start
from rota.lifecycle.status import WorkflowStatus
from rota.lifecycle.values import as_printed, holds_a_secret
from rota.spec.workflows import job_references, sources_of
from rota.text import quote, suggest

_MAX_BLAMED = 5


def add_step(workflow: Job, job: Job, now: float) -> None:
    job.parent = job.uncounted_by = workflow.id
    job.params, job.inputs_pending, job.state = job.spec.params, True, "waiting"
    job.why = job.ready_reason
    if job.spec.disabled:
        finish(job, "skipped", Reason("disabled", "disabled"), 0, now)
    elif job.spec.manual:
        job.state, job.why = "paused", HELD


def reuse(job: Job, original: Job, now: float) -> None:
    """Ends the job as the original ended. It holds the outputs itself, so that it outlasts the original."""
    # The original's end has already been notified.
    job.spec = original.spec.model_copy(update={"notify": []})
    for name in ("code", "params", "values", "outputs", "score", "preemptible"):
        setattr(job, name, getattr(original, name))
    job.status = copy(original.status)
    # Later jobs and the other sites know its results by the id that it ran under.
    job.status.ran_as = original.status.ran_as or original.id
    if original.federation_spec:
        job.status.ran_at = original.federation_spec.terms.sites
    job.federation_spec = job.federation_status = None
    finish(job, "succeeded", Reason("reused", f"reused from job {original.id}"), 0, now)


def skip(job: Job, needed: Job, now: float) -> None:
    """Skips the job, citing the first job that did not succeed, unless only another queue may see why."""
    ending = {"failed": "failed", "skipped": "was skipped"}.get(needed.state, "was cancelled")
    if needed.reason_code == "disabled":
        cause = Reason("dependency_disabled", f"{needed.name} is disabled")
    elif needed.queue != job.queue:
        message = f"{needed.name} {ending} in the queue {needed.queue}"
        is_disabled = needed.reason_code == "dependency_disabled"
        cause = Reason("dependency_disabled" if is_disabled else "dependency_failed", message)
    elif needed.reason_code == "dependency_disabled":
        cause = needed.why
    elif needed.state == "skipped":
        cause = Reason("dependency_failed", needed.reason)
    else:
        cause = Reason("dependency_failed", f"{needed.name} {ending}: {needed.reason}")
    finish(job, "skipped", cause, 0 if cause.code == "dependency_disabled" else 1, now)


def jobs_read_by(job: Job) -> list[str]:
    """Returns the names of the jobs of which `release` reads more than the outputs."""
    if job.federation_status:
        return sources_of(job.spec)
    return list({match[1] for match in job_references(job.spec)})


def release(job: Job, sources: Mapping[str, Job], now: float, outputs: Mapping[str, str] = {}) -> None:
    """Lets a job start once all that it needs have ended, with the values and files that it refers to.

    `outputs` holds, by name, those of the needed jobs that are not among `sources`.
    """
    values, folders = dict(job.inputs.get("values", {})), {}
    for match in job_references(job.spec):
        source, known = sources[match[1]], _offered_by(sources[match[1]])
        name = match[2].partition(".")[2]
        if match[2] == "outputs":
            folders[match[0]] = source.name
        elif match[2].startswith("values.") and holds_a_secret(source, name):
            cause = f"{source.name}'s value {quote(name)} holds one of its secrets, so is not handed on"
            _fail_for_input(job, f"{cause}; if that is no secret, give it in `env` instead", now)
            return
        elif match[2] in known:
            values[match[0]] = known[match[2]]
        else:
            elsewhere = f"see it in the queue {source.queue}"
            advice = suggest(name, source.values, "values") if source.queue == job.queue else elsewhere
            _fail_for_input(job, f"{source.name} reported no {quote(name)}; {advice}", now)
            return
    read = {name: each.outputs for name, each in sources.items() if each.outputs or name in folders.values()}
    trees = {**outputs, **read}
    for path, name in job.spec.inputs_from_needs.items():
        if not trees.get(name):
            _fail_for_input(job, f"{name} left no outputs to put at {quote(path)}", now)
            return
        job.inputs = job.inputs | {"placed": job.inputs.get("placed", {}) | {path: {"tree": trees[name]}}}
    job.inputs = job.inputs | {"values": values, "folders": folders, "trees": trees}
    job.inputs_pending = False
    needs_local_results = job.spec.roles and job.spec.when != "always"
    if job.federation_status and needs_local_results and any(map(_ran_without_this_site, sources.values())):
        job.federation_status.stage, job.federation_status.code = "out", "dependency_failed"
    if (values or folders) and (problem := groups.problem_with_references(job)):
        finish(job, "failed", could_not_start(problem), 1, now)
    elif job.has_tasks:
        job.move(now, job.ready_state, IN_LINE)
    else:
        job.started_at = now
        job.move(now, "running", groups.describe_progress(job))


def count(workflow: Job, job: Job, now: float) -> None:
    status = WorkflowStatus.of(workflow)
    if job.reason_code == "complete_in_part":
        workflow.note(now, "warning", f"{job.name}: {job.reason}")
        status.in_part += 1
    groups.count(workflow, job)
    if job.state in ("failed", "cancelled") and len(status.blamed) < _MAX_BLAMED:
        message = f"{job.name} {job.state}: {job.reason}" if not status.blamed else f"{job.name} {job.state}"
        status.blamed = [*status.blamed, message]
        workflow.failure = workflow.failure or groups.failure_of(job)
    if status.ended < status.total:
        workflow.why = groups.describe_progress(workflow) if workflow.state == "running" else workflow.why
    elif workflow.desired == "cancel":
        finish(workflow, "cancelled", workflow.why, EXIT_CANCELLED, now)
    elif status.blamed:
        message = f"{'; '.join(status.blamed)} ({groups.describe_outcomes(workflow)})"
        finish(workflow, "failed", Reason("jobs_failed", message), 1, now)
    else:
        reason = Reason("complete", groups.describe_outcomes(workflow))
        if status.in_part:
            reason = Reason("complete_in_part", f"{reason.text}, but {status.in_part} not at every site")
        finish(workflow, "succeeded", reason, 0, now)


def _fail_for_input(job: Job, problem: str, now: float) -> None:
    finish(job, "failed", Reason("missing_input", problem), 1, now)


def _offered_by(job: Job) -> dict[str, Any]:
    """Returns what later jobs may refer to. A sweep offers its best trial's params and values."""
    best = job.status.best_trial
    params = (job.params or {}) | (best["params"] if best else {})
    offered = {f"values.{name}": value for name, value in as_printed(job.values, job.status).items()}
    offered |= {f"params.{name}": value for name, value in params.items()}
    return {"id": job.status.ran_as or job.id, "state": job.state} | offered


def _ran_without_this_site(job: Job) -> bool:
    spec, status = job.federation_spec, job.federation_status
    return bool(spec and status and job.spec.roles and spec.here not in status.order.sites)
