"""Derives a job's messages to other sites from the job alone, so that they commit with it."""

from rota.lifecycle.endings import completion, first_failure
from rota.lifecycle.federated_model import (
    CoordinatorOrder,
    FederationSpec,
    FederationStatus,
    Message,
    SiteReport,
    SitesView,
    Stage,
)
from rota.lifecycle.model import Job

Messages = dict[tuple[str, str], Message]
"""The keys are the receiving site and the topic."""

_MAX_TASKS_IN_A_VIEW = 5000
"""A view must fit in one message."""
_FAILURES = {"failed": "task_failed", "timeout": "timeout", "stalled": "stalled", "flooded": "log_too_long"}


def federation_of(job: Job) -> tuple[FederationSpec, FederationStatus]:
    assert job.federation_spec is not None
    assert job.federation_status is not None
    return job.federation_spec, job.federation_status


def messages_of(job: Job) -> Messages:
    federation, status = federation_of(job)
    if not federation.is_coordinator:
        return {(federation.coordinator, f"report/{job.id}"): report_of(job)}
    # Nothing leaves before this site's own reviewer has let it.
    if not job.is_approved or (federation.is_offered_late and job.inputs_pending):
        return {}
    reports = reports_of(job)
    is_large = sum(len(report.tasks) for report in reports.values()) > _MAX_TASKS_IN_A_VIEW
    left_out: dict[str, object] = {"note": None, "tasks": {}} if is_large else {"note": None}
    reports = {site: report.model_copy(update=left_out) for site, report in reports.items()}
    order, view, messages = order_of(job), SitesView.model_construct(reports=reports), Messages()
    for site, offer in federation.offers.items():
        messages |= {(site, f"offer/{job.id}"): offer, (site, f"order/{job.id}"): order}
        if site not in status.reports or status.reports[site].code not in ("left", "revoked"):
            messages[site, f"view/{job.id}"] = view
    return messages


def order_of(job: Job) -> CoordinatorOrder:
    """Returns the current order, which is an order to end if the coordinator's own job is ending."""
    federation, status = federation_of(job)
    if status.order.step == "end" or not job.is_ending:
        return status.order
    verdict = "cancelled" if job.desired == "cancel" else job.pending_state or job.state
    code = (status.code or "could_not_start") if verdict == "failed" else verdict
    return status.order.model_copy(
        update={"step": "end", "verdict": verdict, "blamed": {federation.here: code}}
    )


def reports_of(job: Job) -> dict[str, SiteReport]:
    federation, status = federation_of(job)
    return status.reports | {federation.here: report_of(job)}


def active_sites(job: Job) -> list[str]:
    """Returns the sites of this attempt that have not left it. One that cannot be reached has not."""
    _, status = federation_of(job)
    gone = {
        site
        for site, report in status.reports.items()
        if report.stage == "out" or (report.stage, report.round) == ("broken", status.round)
    }
    return [site for site in status.started_with if site not in gone]


def report_of(job: Job) -> SiteReport:
    _, status = federation_of(job)
    stage, code = _progress(job, status)
    return SiteReport.model_construct(
        round=status.round,
        stage=stage,
        state=job.state,
        code=code,
        tasks={task.name: task.state for task in job.tasks},
        shares=status.shares,
        note=job.approval["note"] if job.approval else None,
    )


def stage_of_the_attempt(job: Job, verdict: str | None) -> tuple[Stage, str | None]:
    if verdict == "failed" and first_failure(job)["cause"] == "peer_lost":
        return "failed", "peer_lost"
    if verdict in _FAILURES:
        return "failed", _FAILURES[verdict]
    if verdict == "lost":
        return "broken", "lost"
    counted = [task for task in job.tasks if not job.spec.roles[task.role].helper]
    if counted and completion(job):
        wins = [task.role for task in counted if task.state == "succeeded"]
        enough = (
            wins.count(name) >= (role.succeed_after or len(wins) + 1) for name, role in job.spec.roles.items()
        )
        return "done", "complete" if any(enough) else None
    if verdict == "interrupted":
        return "broken", "paused" if job.desired == "pause" else "preempted"
    return ("started", None) if any(task.is_live for task in job.tasks) else ("done", None)


def _progress(job: Job, status: FederationStatus) -> tuple[Stage, str | None]:
    if job.is_ending and status.order.step == "end" and status.stage != "out":
        return (status.stage, status.code if status.stage == "failed" else None)
    if job.is_ending:
        has_failed = (job.pending_state or job.state) == "failed"
        if status.stage == "out" or (status.stage == "failed" and has_failed):
            return status.stage, status.code
        if job.approval and job.approval["verdict"] == "rejected":
            return "out", "rejected"
        return "out", "could_not_start" if has_failed else "withdrawn"
    if job.has_live_attempt:
        return stage_of_the_attempt(job, job.stop_cause)
    if status.stage in ("ready", "reserved") and (hold := held_by(job)):
        return "held", hold
    return status.stage, "no_room" if job.state == "queued" else status.code


def held_by(job: Job) -> str | None:
    _, status = federation_of(job)
    if job.state == "paused":
        return "paused"
    if not status.has_code:
        return "receiving_code"
    return "review" if not job.is_approved else "dependencies" if job.inputs_pending else None
