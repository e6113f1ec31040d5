"""Applies one action to many jobs, chosen by filters or ids, in short transactions."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rota.control.context import Context
from rota.control.identity.audit import record_refusal
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import actions, cascade, lookup
from rota.control.jobs.cascade import Cascades
from rota.errors import Conflict, Forbidden, InvalidInput
from rota.lifecycle.groups import is_held
from rota.lifecycle.model import Job
from rota.store.jobs import purge
from rota.store.jobs.listing import search
from rota.store.jobs.listing.filters import JobFilter
from rota.store.jobs.queries import OPEN_STATES
from rota.store.jobs.unit_of_work import job_transaction
from rota.wire import BulkAction, BulkRefusal, BulkResult

MAX_JOBS_PER_TRANSACTION = 200
_DEFAULT_STATES = {"cancel": OPEN_STATES, "pause": OPEN_STATES, "resume": ("paused", "stopping")}


def select(context: Context, caller: Caller, action: BulkAction, wanted: JobFilter) -> list[str]:
    """Returns the ids of the jobs that the filters choose, in the order in which to act on them."""
    if not _has_filters(wanted):
        raise InvalidInput(f"say which jobs to {action}: give ids, or a filter such as a state or a name")
    with context.stores.database.read() as connection:
        ids = search.matching_ids(connection, _with_defaults(caller, action, wanted))
    # If the oldest were stopped first, newer jobs would start in their place before their own turn came.
    return ids if action == "resume" else ids[::-1]


def act(
    context: Context,
    caller: Caller,
    action: BulkAction,
    wanted: JobFilter,
    ids: Sequence[str] | None,
    *,
    force: bool,
) -> BulkResult:
    """Acts on each job that passes the filters when its turn comes. One refusal does not stop the rest."""
    waiting = deque(select(context, caller, action, wanted) if ids is None else dict.fromkeys(ids))
    if _has_filters(wanted):
        wanted = _with_defaults(caller, action, wanted)
    else:
        wanted = replace(wanted, within="*", removed=action == "restore")
    run = _Run(context, caller, action, wanted, force)
    try:
        while waiting:
            batch = [waiting.popleft() for _ in range(min(len(waiting), MAX_JOBS_PER_TRANSACTION))]
            waiting.extendleft(reversed(run.act_on(batch)))
    finally:
        if run.not_urgent:
            context.changed(run.not_urgent)
    for refusal in run.result["refused"]:
        if refusal["code"] == Forbidden.code:
            record_refusal(context, caller, f"job.{action}", refusal["id"], refusal["message"])
    return run.result


@dataclass
class _Run:
    context: Context
    caller: Caller
    action: BulkAction
    wanted: JobFilter
    force: bool

    def __post_init__(self) -> None:
        self.result = BulkResult(changed=[], unchanged=[], unmatched=[], refused=[])
        self.not_urgent: list[str] = []
        """These jobs have ended, and no task or group waits for that. The reconciler hears of them last."""

    def act_on(self, ids: list[str]) -> list[str]:
        """Commits one batch. Returns the jobs that had to wait for an earlier request to their group."""
        database, action = self.context.stores.database, self.action
        with job_transaction(database) as changes:
            connection, cascades = changes.connection, Cascades(changes, time.time())
            matching = search.matching_among(connection, self.wanted, ids)
            self.result["unmatched"] += [id for id in ids if id not in matching]
            jobs = changes.load(id for id in ids if id in matching)
            outcomes = [(job, self._apply(cascades, job)) for job in jobs]
            changed = [job for job, outcome in outcomes if outcome == "changed"]
            self.caller.audit(connection, f"job.{action}", [job.id for job in changed])
            if action == "remove":
                purge.forget_keys(connection, [job.seq for job in changed])
            roots = set(filter(None, map(cascades.busy_root, jobs)))
        ended = {job.id for job in changed if job.is_final and not (job.parent or job.federation_spec)}
        self.not_urgent += ended
        if urgent := [id for id in changes.changed if id not in ended]:
            self.context.changed(urgent)
        cascade.finish(database, roots, self.context.changed)
        return [job.id for job, outcome in outcomes if outcome == "deferred"]

    def _apply(self, cascades: Cascades, job: Job) -> Literal["changed", "unchanged", "refused", "deferred"]:
        try:
            lookup.require_permission(cascades.changes.connection, self.caller, Permission.CHANGE_JOB, job)
            if cascades.busy_root(job):
                return "deferred"
            if not _needs_its_own_request(self.action, job):
                actions.apply(cascades, self.caller, job, self.action, force=self.force)
        except (Conflict, Forbidden) as error:
            self.result["refused"].append(BulkRefusal(id=job.id, code=error.code, message=str(error)))
            return "refused"
        outcome: Literal["changed", "unchanged"] = "changed" if job.new_events else "unchanged"
        self.result[outcome].append(job.id)
        return outcome


def _needs_its_own_request(action: BulkAction, job: Job) -> bool:
    """Resuming a manual job starts it, and a second cancel stops clean-ups. Neither may happen in passing."""
    return is_held(job) if action == "resume" else action == "cancel" and job.desired == "cancel"


def _has_filters(wanted: JobFilter) -> bool:
    return wanted != JobFilter(visibility=wanted.visibility)


def _with_defaults(caller: Caller, action: BulkAction, wanted: JobFilter) -> JobFilter:
    """Narrows the filters to the caller's own jobs, in the states that the action suits, unless they say."""
    return replace(
        wanted,
        owner={None: caller.name, "*": None}.get(wanted.owner, wanted.owner),
        states=wanted.states or _DEFAULT_STATES.get(action, ()),
        removed=wanted.removed or action == "restore",
    )
