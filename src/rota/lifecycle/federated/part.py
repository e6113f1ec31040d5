"""A site follows the latest order with its own part. The coordinator does so too."""

import math
from collections.abc import Collection, Sequence
from typing import get_args

from rota.lifecycle import attempts, endings, reviews
from rota.lifecycle.federated import closing, wording
from rota.lifecycle.federated.awaiting import awaited_reviews
from rota.lifecycle.federated.letters import held_by, parts_of, reports_of
from rota.lifecycle.federated.model import Order, Stage, Step
from rota.lifecycle.model import Job, Placement
from rota.lifecycle.reasons import IN_LINE, Code, Reason
from rota.wire import JobState

SPARE_ATTEMPTS = 50
"""Beyond its retries, for pauses and losses. So a coordinator cannot run one approval over and over."""
_MOST_ASKS = 2000
"""Twice the most `start_tries`. Each adds to the job's events, so a coordinator cannot ask for ever."""
_TIME_TO_HEAR = 10.0


def is_news(order: Order, last: Order) -> bool:
    steps = get_args(Step)
    position, before = ((each.round, steps.index(each.step)) for each in (order, last))
    return last.step != "end" and position >= before


def follow(job: Job, now: float) -> None:
    pact, accord = parts_of(job)
    order = accord.order
    if job.is_ending:
        return
    if job.has_live_attempt:
        if job.verdict is None and order.step == "end":
            verdict = order.verdict == "succeeded"
            attempts.stop(job, "succeeded" if verdict else "interrupted", closing.why_it_ended(job), now)
        elif job.verdict is None and order.round != accord.round:
            attempts.stop(
                job, "interrupted", Reason("restarting_sites", "stopping, to start again at every site"), now
            )
        return
    if order.step == "end":
        closing.conclude(job, now)
        return
    if order.round != accord.round:
        accord.round = order.round
        _rest(job, "ready", None, now)
    if hold := held_by(job):
        if accord.stage in ("ready", "reserved"):
            _rest(job, "ready", None, now)
        if hold == "review" and job.state != "review" and job.approval:
            job.move(now, "review", reviews.waiting(job.approval))
    elif accord.stage in ("ready", "reserved"):
        if pact.terms.retries != "unlimited" and job.attempt > pact.terms.retries + SPARE_ATTEMPTS:
            drop_out(job, "failed", "too_many_attempts", wording.sentence("too_many_attempts"), now)
        elif order.step == "reserve":
            _ask_for_room(job, now)
        elif order.step == "start":
            _take_part(job, now)


def reserve(job: Job, placements: Sequence[Placement], now: float) -> None:
    """The scheduler holds them for it, and nothing runs."""
    _, accord = parts_of(job)
    accord.stage, accord.placements = "reserved", [(each.node, each.gpus) for each in placements]
    job.passed_at = job.reserved_at = None
    job.move(now, "starting", Reason("reserved", "room is reserved here"))


def give_up_the_room(job: Job, now: float) -> None:
    """It asks again, if there is still time."""
    parts_of(job)[1].stage = "ready"
    job.move(now, "queued", Reason("preempted", "its reservation was taken back"))


def may_begin(job: Job) -> bool:
    pact, accord = parts_of(job)
    return bool(job.reservation) and accord.order.step == "start" and pact.here in accord.order.sites


def drop_out(job: Job, state: JobState, code: str, reason: str, now: float) -> None:
    """Of a part that does not run."""
    _, accord = parts_of(job)
    accord.stage, accord.code = "out", code
    cause: Code = (
        "dependency_failed" if state == "skipped" else "offer_expired" if code == "expired" else "refused"
    )
    endings.finish(job, state, Reason(cause, reason), 1, now)


def explain(job: Job, away: Collection[str]) -> None:
    """Says which sites it waits for."""
    pact, accord = parts_of(job)
    order, reports = accord.order, reports_of(job)
    if job.is_ending or job.has_live_attempt or job.state in ("queued", "paused", "review"):
        return
    if not accord.has_code:
        job.why = Reason("receiving_code", f"receiving its code from {pact.coordinator}")
    elif job.awaits:
        there = Reason("dependencies", f"waiting for earlier jobs at {pact.coordinator}")
        job.why = job.ready_reason if job.spec.needs else there
    elif pact.coordinator in away:
        job.why = _after_its_own_trouble(job, wording.naming({pact.coordinator: "unreachable"}))
    elif order.step == "start":
        busy = [s for s in order.sites if s != pact.here and (s not in reports or reports[s].stage != "done")]
        where = ", ".join(f"{site}{' (cannot be reached)' * (site in away)}" for site in busy[:10])
        if accord.stage == "ready" and job.spec.roles:
            job.why = Reason("left_out", f"it started without this site, at {where or 'the others'}")
        elif accord.stage in ("failed", "broken"):
            job.why = _after_its_own_trouble(job, "the other sites" if pact.leads else pact.coordinator)
        elif job.spec.roles:
            job.why = Reason("done_here", f"done here; running at {where or 'the other sites'}")
        else:
            job.why = Reason("running_elsewhere", f"running at {where or 'the other sites'}")
    else:
        wanted = ("reserved",) if order.step == "reserve" else ("ready", "reserved")
        missing = {
            site: wording.code_for(site, reports.get(site), away)
            for site in dict.fromkeys([*pact.terms.sites, pact.coordinator])
            if site != pact.here and (site in pact.terms.sites or site in reports)
            if site in away or site not in reports or reports[site].stage not in wanted
        }
        told = wording.naming(missing) if missing else "the next try" if order.round else pact.coordinator
        here = "room is reserved here; " if job.reservation else ""
        code: Code = "waiting_for_reviews" if awaited_reviews(job, away) else "waiting_for_sites"
        job.why = Reason(code, f"{here}waiting for {told}")


def _after_its_own_trouble(job: Job, awaited: str) -> Reason:
    _, accord = parts_of(job)
    trouble = job.failure["summary"] if job.failure else accord.code and wording.sentence(accord.code)
    here = {"done": "done here", "reserved": "room is reserved here"}.get(accord.stage, trouble)
    return Reason("waiting_for_sites", f"{here}; waiting for {awaited}" if here else f"waiting for {awaited}")


def _ask_for_room(job: Job, now: float) -> None:
    pact, accord = parts_of(job)
    if not job.spec.roles:
        return
    # Longer than the coordinator waits, so that it runs out only when an order does not get through.
    accord.expires_at = accord.expires_at or now + 2 * pact.terms.site_timeout + _TIME_TO_HEAR
    if accord.expires_at <= now:
        _rest(job, "broken", "reservation_expired", now)
    elif job.state == "waiting" and accord.asks >= _MOST_ASKS:
        drop_out(job, "failed", "too_many_tries", wording.sentence("too_many_tries"), now)
    elif job.state == "waiting":
        accord.asks += 1
        job.move(now, "queued", IN_LINE)


def _take_part(job: Job, now: float) -> None:
    pact, accord = parts_of(job)
    if pact.here in accord.order.sites:
        # A server that was away may hear the order before it notices the time.
        if accord.stage != "reserved" or (accord.expires_at or math.inf) <= now:
            _rest(job, "broken", "reservation_expired", now)
    elif not pact.leads:
        _rest(job, "ready", None, now)
    elif job.state != "running":
        # It stands for the whole job, even with no task of its own.
        accord.stage, accord.expires_at, job.started_at = "ready", None, job.started_at or now
        job.move(now, "running", Reason("running_elsewhere", "started at the other sites"))


def _rest(job: Job, stage: Stage, code: str | None, now: float) -> None:
    """It holds no room, and asks for none."""
    _, accord = parts_of(job)
    accord.expires_at, job.passed_at, job.reserved_at = None, None, None
    if accord.stage != "out":
        accord.stage, accord.code = stage, code
    if job.state in ("queued", "starting", "running"):
        told = wording.sentence(code) if code else "waiting for the other sites"
        job.move(now, "waiting", Reason("waiting_for_sites", told))
