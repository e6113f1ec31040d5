"""What follows once a part's tasks are gone. Mostly it is for the coordinator to say."""

from rota.lifecycle import endings
from rota.lifecycle.federated import wording
from rota.lifecycle.federated.letters import parts_of, stage_of_the_attempt
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Code, Reason
from rota.text import plural
from rota.wire import JobState

_EXIT_CODES = {"succeeded": 0, "cancelled": endings.EXIT_CANCELLED}
_CODES: dict[str, Code] = {"cancelled": "cancelled", "skipped": "dependency_failed"}


def close_attempt(job: Job, now: float) -> None:
    pact, accord = parts_of(job)
    if job.request == "cancel":
        accord.stage, accord.code = "out", accord.code or "withdrawn"
        endings.close_attempt(job, now)
        return
    accord.stage, accord.code = stage_of_the_attempt(job, job.verdict)
    verdict, job.verdict, request, job.request = job.verdict, None, job.request, None
    job.failure = endings.first_failure(job) if verdict in ("failed", "lost") else None
    cause = endings.blame(job.failure) if job.failure else job.why
    is_hopeless = endings.is_hopeless(job, verdict)
    # Without this part the job cannot succeed, so it need not wait to be told.
    decides = not (pact.leads or pact.terms.only_helps(pact.here) or pact.terms.may_end_early)
    # One that lost a peer may not be at fault, which only the coordinator can tell.
    decides &= accord.code != "peer_lost"
    is_last_try = accord.order.is_last_try and accord.order.round == accord.round
    if accord.order.step == "end":
        job.why = cause
        conclude(job, now)
    elif accord.stage == "failed" and (is_hopeless or (decides and is_last_try)):
        endings.finish(job, "failed", cause, _exit_code(job), now)
    elif request == "pause":
        job.move(now, "paused", Reason("paused", job.reason))
    elif accord.stage == "done":
        job.move(now, "running", Reason("done_here", "its tasks here are done"))
    else:
        job.move(now, "waiting", cause)


def conclude(job: Job, now: float) -> None:
    """As the last order says."""
    pact, accord = parts_of(job)
    order = accord.order
    assert order.verdict is not None
    state: JobState = order.verdict
    reason, exit_code = why_it_ended(job), _EXIT_CODES.get(order.verdict, 1)
    if state == "succeeded" and not (pact.leads or pact.here in order.sites):
        state, reason = "skipped", Reason("left_out", reason.text)
    if state == "failed" and accord.stage == "failed" and pact.here in order.blamed:
        reason, exit_code = endings.blame(job.failure) if job.failure else job.why, _exit_code(job)
        if others := {site: code for site, code in order.blamed.items() if site != pact.here}:
            reason = Reason(reason.code, f"{reason.text}; it also failed at {wording.naming(others)}")
    elif state == "succeeded" or accord.code == "peer_lost":
        job.failure = None
    if reason.code == "complete_in_part":
        lacking = [site for site in pact.terms.sites if site not in order.sites or site in order.blamed]
        job.note(now, "warning", f"its result may lack the work of {', '.join(lacking)}")
    endings.finish(job, state, reason, exit_code, now)


def why_it_ended(job: Job) -> Reason:
    pact, accord = parts_of(job)
    order = accord.order
    assert order.verdict is not None
    if order.blamed == {pact.coordinator: "cancelled"}:
        return Reason("cancelled", f"cancelled at {pact.coordinator}")
    if order.verdict != "succeeded":
        notes = {site: each.note for site, each in accord.reports.items() if each.code == "rejected"}
        told = wording.ending(order.verdict, order.code, wording.naming(order.blamed, notes))
        return Reason(_CODES.get(order.verdict, "failed_at_site"), told)
    absent = [site for site in pact.terms.sites if site not in order.sites]
    doubtful = {site: code for site, code in order.blamed.items() if site in order.sites}
    if not (absent or doubtful):
        return Reason("complete", "it succeeded at every site")
    told = f"it succeeded at {plural(len(order.sites) - len(doubtful), 'site')}"
    if absent:
        told += f", without {wording.naming({site: order.blamed.get(site, 'left_out') for site in absent})}"
    if doubtful:
        told += f"; it cannot vouch for the tasks at {wording.naming(doubtful)}"
    return Reason("complete_in_part", told)


def _exit_code(job: Job) -> int:
    return endings.exit_code_of(job.failure, parts_of(job)[1].code)
