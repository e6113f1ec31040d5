"""Closes a federated job's attempt once its tasks here are gone. The coordinator mostly decides the rest."""

from rota.lifecycle import endings
from rota.lifecycle.federated import wording
from rota.lifecycle.federated.messages import federation_of, stage_of_the_attempt
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Code, Reason
from rota.text import plural
from rota.wire import JobState

_EXIT_CODES = {"succeeded": 0, "cancelled": endings.EXIT_CANCELLED}
_CODES: dict[str, Code] = {"cancelled": "cancelled", "skipped": "dependency_failed"}


def close_attempt(job: Job, now: float) -> None:
    federation, status = federation_of(job)
    if job.desired == "cancel":
        status.stage, status.code = "out", status.code or "withdrawn"
        endings.close_attempt(job, now)
        return
    status.stage, status.code = stage_of_the_attempt(job, job.stop_cause)
    verdict, job.stop_cause, desired, job.desired = job.stop_cause, None, job.desired, None
    job.failure = endings.first_failure(job) if verdict in ("failed", "lost") else None
    cause = endings.blame(job.failure) if job.failure else job.why
    is_hopeless = endings.is_hopeless(job, verdict)
    # Without this part the job cannot succeed, so it need not wait to be told.
    is_dispensable = federation.terms.only_helps(federation.here) or federation.terms.may_end_early
    decides = not (federation.is_coordinator or is_dispensable)
    # A site that lost a connection may not be at fault, which only the coordinator can tell.
    decides &= status.code != "peer_lost"
    is_last_try = status.order.is_last_try and status.order.round == status.round
    if status.order.step == "end":
        job.why = cause
        conclude(job, now)
    elif status.stage == "failed" and (is_hopeless or (decides and is_last_try)):
        endings.finish(job, "failed", cause, _exit_code(job), now)
    elif desired == "pause":
        job.move(now, "paused", Reason("paused", job.reason))
    elif status.stage == "done":
        job.move(now, "running", Reason("done_here", "its tasks here are done"))
    else:
        job.move(now, "waiting", cause)


def conclude(job: Job, now: float) -> None:
    federation, status = federation_of(job)
    order = status.order
    assert order.verdict is not None
    state: JobState = order.verdict
    reason, exit_code = why_it_ended(job), _EXIT_CODES.get(order.verdict, 1)
    if state == "succeeded" and not (federation.is_coordinator or federation.here in order.sites):
        state, reason = "skipped", Reason("left_out", reason.text)
    if state == "failed" and status.stage == "failed" and federation.here in order.blamed:
        reason, exit_code = endings.blame(job.failure) if job.failure else job.why, _exit_code(job)
        if others := {site: code for site, code in order.blamed.items() if site != federation.here}:
            reason = Reason(reason.code, f"{reason.text}; it also failed at {wording.describe_sites(others)}")
    elif state == "succeeded" or status.code == "peer_lost":
        job.failure = None
    if reason.code == "complete_in_part":
        lacking = [site for site in federation.terms.sites if site not in order.sites or site in order.blamed]
        job.note(now, "warning", f"its result may lack the work of {', '.join(lacking)}")
    endings.finish(job, state, reason, exit_code, now)


def why_it_ended(job: Job) -> Reason:
    federation, status = federation_of(job)
    order = status.order
    assert order.verdict is not None
    if order.blamed == {federation.coordinator: "cancelled"}:
        return Reason("cancelled", f"cancelled at {federation.coordinator}")
    if order.verdict != "succeeded":
        notes = {site: each.note for site, each in status.reports.items() if each.code == "rejected"}
        told = wording.ending(order.verdict, order.code, wording.describe_sites(order.blamed, notes))
        return Reason(_CODES.get(order.verdict, "failed_at_site"), told)
    absent = [site for site in federation.terms.sites if site not in order.sites]
    doubtful = {site: code for site, code in order.blamed.items() if site in order.sites}
    if not (absent or doubtful):
        return Reason("complete", "it succeeded at every site")
    told = f"it succeeded at {plural(len(order.sites) - len(doubtful), 'site')}"
    if absent:
        codes = {site: order.blamed.get(site, "left_out") for site in absent}
        told += f", without {wording.describe_sites(codes)}"
    if doubtful:
        told += f"; it cannot vouch for the tasks at {wording.describe_sites(doubtful)}"
    return Reason("complete_in_part", told)


def _exit_code(job: Job) -> int:
    return endings.exit_code_of(job.failure, federation_of(job)[1].code)
