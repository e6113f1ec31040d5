"""What a job has to tell the other sites. It follows from the job alone, so it commits with the job."""

from rota.lifecycle.endings import completion, first_failure
from rota.lifecycle.federated.model import Accord, Message, Order, Pact, Report, Stage, View
from rota.lifecycle.model import Job

Letters = dict[tuple[str, str], Message]
"""By site and topic."""

_MOST_TASKS_IN_A_VIEW = 5000
"""It must fit in a letter."""
_FAILURES = {"failed": "task_failed", "timeout": "timeout", "stalled": "stalled", "flooded": "log_too_long"}


def parts_of(job: Job) -> tuple[Pact, Accord]:
    assert job.pact is not None
    assert job.accord is not None
    return job.pact, job.accord


def letters_of(job: Job) -> Letters:
    pact, accord = parts_of(job)
    if not pact.leads:
        return {(pact.coordinator, f"report/{job.id}"): report_of(job)}
    # Nothing leaves before this site's own reviewer has let it.
    if not job.is_cleared or (pact.is_offered_late and job.awaits):
        return {}
    reports = reports_of(job)
    is_large = sum(len(report.tasks) for report in reports.values()) > _MOST_TASKS_IN_A_VIEW
    left_out: dict[str, object] = {"note": None, "tasks": {}} if is_large else {"note": None}
    reports = {site: report.model_copy(update=left_out) for site, report in reports.items()}
    order, view, letters = order_of(job), View.model_construct(reports=reports), Letters()
    for site, offer in pact.offers.items():
        letters |= {(site, f"offer/{job.id}"): offer, (site, f"order/{job.id}"): order}
        if site not in accord.reports or accord.reports[site].code not in ("left", "revoked"):
            letters[site, f"view/{job.id}"] = view
    return letters


def order_of(job: Job) -> Order:
    """The coordinator's own job may have ended with no say of the sites'."""
    pact, accord = parts_of(job)
    if accord.order.step == "end" or not job.is_ending:
        return accord.order
    verdict = "cancelled" if job.request == "cancel" else job.outcome or job.state
    code = (accord.code or "could_not_start") if verdict == "failed" else verdict
    return accord.order.model_copy(update={"step": "end", "verdict": verdict, "blamed": {pact.here: code}})


def reports_of(job: Job) -> dict[str, Report]:
    pact, accord = parts_of(job)
    return accord.reports | {pact.here: report_of(job)}


def taking_part(job: Job) -> list[str]:
    """Returns the sites of this attempt that have not left it. One that cannot be reached has not."""
    _, accord = parts_of(job)
    gone = {
        site
        for site, report in accord.reports.items()
        if report.stage == "out" or (report.stage, report.round) == ("broken", accord.round)
    }
    return [site for site in accord.started_with if site not in gone]


def report_of(job: Job) -> Report:
    _, accord = parts_of(job)
    stage, code = _progress(job, accord)
    return Report.model_construct(
        round=accord.round,
        stage=stage,
        state=job.state,
        code=code,
        tasks={task.name: task.state for task in job.tasks},
        shares=accord.shares,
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
        return "broken", "paused" if job.request == "pause" else "preempted"
    return ("started", None) if any(task.is_live for task in job.tasks) else ("done", None)


def _progress(job: Job, accord: Accord) -> tuple[Stage, str | None]:
    if job.is_ending and accord.order.step == "end" and accord.stage != "out":
        return accord.stage, accord.code if accord.stage == "failed" else None
    if job.is_ending:
        has_failed = (job.outcome or job.state) == "failed"
        if accord.stage == "out" or (accord.stage == "failed" and has_failed):
            return accord.stage, accord.code
        if job.approval and job.approval["verdict"] == "rejected":
            return "out", "rejected"
        return "out", "could_not_start" if has_failed else "withdrawn"
    if job.has_live_attempt:
        return stage_of_the_attempt(job, job.verdict)
    if accord.stage in ("ready", "reserved") and (hold := held_by(job)):
        return "held", hold
    return accord.stage, "no_room" if job.state == "queued" else accord.code


def held_by(job: Job) -> str | None:
    _, accord = parts_of(job)
    if job.state == "paused":
        return "paused"
    if not accord.has_code:
        return "receiving_code"
    return "review" if not job.is_cleared else "dependencies" if job.awaits else None
