"""Makes this site's part of a job follow the latest order. The coordinator's own part does so too."""

import math
from collections.abc import Collection, Sequence
from typing import get_args

from rota.lifecycle import attempts, endings, reviews
from rota.lifecycle.federated import closing, wording
from rota.lifecycle.federated.messages import federation_of, held_by, reports_of
from rota.lifecycle.federated.pending_reviews import awaited_reviews
from rota.lifecycle.federated_model import CoordinatorOrder, Stage, Step
from rota.lifecycle.model import Job, Placement
from rota.lifecycle.reasons import IN_LINE, Code, Reason
from rota.wire import JobState

SPARE_ATTEMPTS = 50
"""A job gets these attempts beyond its retries, for pauses and losses. They bound what one approval runs."""
_MAX_RESERVE_ORDERS = 2000
"""The limit is twice the largest `start_tries`. Each order adds to the job's events."""
_DELIVERY_MARGIN = 10.0


def supersedes(order: CoordinatorOrder, last: CoordinatorOrder) -> bool:
    steps = get_args(Step)
    position, before = ((each.round, steps.index(each.step)) for each in (order, last))
    return last.step != "end" and position >= before


def follow(job: Job, now: float) -> None:
    federation, status = federation_of(job)
    order = status.order
    if job.is_ending:
        return
    if job.has_live_attempt:
        if job.stop_cause is None and order.step == "end":
            verdict = order.verdict == "succeeded"
            attempts.stop(job, "succeeded" if verdict else "interrupted", closing.why_it_ended(job), now)
        elif job.stop_cause is None and order.round != status.round:
            why = Reason("restarting_sites", "stopping, to start again at every site")
            attempts.stop(job, "interrupted", why, now)
        return
    if order.step == "end":
        closing.conclude(job, now)
        return
    if order.round != status.round:
        status.round = order.round
        _make_idle(job, "ready", None, now)
    if hold := held_by(job):
        if status.stage in ("ready", "reserved"):
            _make_idle(job, "ready", None, now)
        if hold == "review" and job.state != "review" and job.approval:
            job.move(now, "review", reviews.waiting(job.approval))
    elif status.stage in ("ready", "reserved"):
        retries = federation.terms.retries
        if retries != "unlimited" and job.attempt > retries + SPARE_ATTEMPTS:
            drop_out(job, "failed", "too_many_attempts", wording.sentence("too_many_attempts"), now)
        elif order.step == "reserve":
            _request_reservation(job, now)
        elif order.step == "start":
            _follow_start(job, now)


def reserve(job: Job, placements: Sequence[Placement], now: float) -> None:
    """Has the scheduler hold these placements for the job. Nothing runs yet."""
    _, status = federation_of(job)
    status.stage, status.placements = ("reserved", [(each.node, each.gpus) for each in placements])
    job.passed_at = job.reserved_at = None
    job.move(now, "starting", Reason("reserved", "room is reserved here"))


def may_begin(job: Job) -> bool:
    federation, status = federation_of(job)
    return bool(job.reservation) and status.order.step == "start" and federation.here in status.order.sites


def drop_out(job: Job, state: JobState, code: str, reason: str, now: float) -> None:
    """Ends a part that is not running, and takes this site out of the job."""
    _, status = federation_of(job)
    status.stage, status.code = "out", code
    cause: Code = "offer_expired" if code == "expired" else "refused"
    endings.finish(job, state, Reason("dependency_failed" if state == "skipped" else cause, reason), 1, now)


def explain(job: Job, away: Collection[str]) -> None:
    federation, status = federation_of(job)
    order, reports = status.order, reports_of(job)
    if job.is_ending or job.has_live_attempt or job.state in ("queued", "paused", "review"):
        return
    if not status.has_code:
        job.why = Reason("receiving_code", f"receiving its code from {federation.coordinator}")
    elif job.inputs_pending:
        there = Reason("dependencies", f"waiting for earlier jobs at {federation.coordinator}")
        job.why = job.ready_reason if job.spec.needs else there
    elif federation.coordinator in away:
        job.why = _waiting_reason(job, wording.describe_sites({federation.coordinator: "unreachable"}))
    elif order.step == "start":
        done = {site for site, report in reports.items() if report.stage == "done"}
        busy = [site for site in order.sites if site != federation.here and site not in done]
        where = ", ".join(f"{site} (cannot be reached)" if site in away else site for site in busy[:10])
        if status.stage == "ready" and job.spec.roles:
            job.why = Reason("left_out", f"it started without this site, at {where or 'the others'}")
        elif status.stage in ("failed", "broken"):
            awaited = "the other sites" if federation.is_coordinator else federation.coordinator
            job.why = _waiting_reason(job, awaited)
        elif job.spec.roles:
            job.why = Reason("done_here", f"done here; running at {where or 'the other sites'}")
        else:
            job.why = Reason("running_elsewhere", f"running at {where or 'the other sites'}")
    else:
        wanted = ("reserved",) if order.step == "reserve" else ("ready", "reserved")
        missing = {
            site: wording.code_for(site, reports.get(site), away)
            for site in dict.fromkeys([*federation.terms.sites, federation.coordinator])
            if site != federation.here and (site in federation.terms.sites or site in reports)
            if site in away or site not in reports or reports[site].stage not in wanted
        }
        told = wording.describe_sites(missing) or ("the next try" if order.round else federation.coordinator)
        here = "room is reserved here; " if job.reservation else ""
        code: Code = "waiting_for_reviews" if awaited_reviews(job, away) else "waiting_for_sites"
        job.why = Reason(code, f"{here}waiting for {told}")


def _waiting_reason(job: Job, awaited: str) -> Reason:
    _, status = federation_of(job)
    problem = job.failure["summary"] if job.failure else status.code and wording.sentence(status.code)
    here = {"done": "done here", "reserved": "room is reserved here"}.get(status.stage, problem)
    return Reason("waiting_for_sites", f"{here}; waiting for {awaited}" if here else f"waiting for {awaited}")


def _request_reservation(job: Job, now: float) -> None:
    federation, status = federation_of(job)
    if not job.spec.roles:
        return
    # This is longer than the coordinator waits, so it expires only if an order does not get through.
    status.expires_at = status.expires_at or now + 2 * federation.terms.site_timeout + _DELIVERY_MARGIN
    if status.expires_at <= now:
        _make_idle(job, "broken", "reservation_expired", now)
    elif job.state == "waiting" and status.asks >= _MAX_RESERVE_ORDERS:
        drop_out(job, "failed", "too_many_tries", wording.sentence("too_many_tries"), now)
    elif job.state == "waiting":
        status.asks += 1
        job.move(now, "queued", IN_LINE)


def _follow_start(job: Job, now: float) -> None:
    federation, status = federation_of(job)
    if federation.here in status.order.sites:
        # A server that was away may hear the order before it notices the time.
        if status.stage != "reserved" or (status.expires_at or math.inf) <= now:
            _make_idle(job, "broken", "reservation_expired", now)
    elif not federation.is_coordinator:
        _make_idle(job, "ready", None, now)
    elif job.state != "running":
        # The coordinator's job stands for the whole, even with no task of its own.
        status.stage, status.expires_at, job.started_at = ("ready", None, job.started_at or now)
        job.move(now, "running", Reason("running_elsewhere", "started at the other sites"))


def _make_idle(job: Job, stage: Stage, code: str | None, now: float) -> None:
    """Moves the job to a stage in which it neither holds resources nor asks for them."""
    _, status = federation_of(job)
    status.expires_at, job.passed_at, job.reserved_at = None, None, None
    if status.stage != "out":
        status.stage, status.code = stage, code
    if job.state in ("queued", "starting", "running"):
        told = wording.sentence(code) if code else "waiting for the other sites"
        job.move(now, "waiting", Reason("waiting_for_sites", told))
