"""Applies a user's action to one job, and leaves the rest to the reconciler. `bulk` acts on many."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import cascade, queue_bounds, standing_approvals, views
from rota.control.jobs.cascade import Cascades
from rota.errors import Conflict, InvalidInput
from rota.lifecycle import requests, reviews, services
from rota.lifecycle.federated import pending_reviews
from rota.lifecycle.groups import Request
from rota.lifecycle.model import Job
from rota.lifecycle.status import ReplicaStatus, ServiceStatus
from rota.store import queues
from rota.store.federation import projects
from rota.store.jobs import backlog, children, purge, queries
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction
from rota.text import format_duration
from rota.wire import BulkAction, JobSummary, Shared


def apply(cascades: Cascades, caller: Caller, job: Job, action: BulkAction, *, force: bool = False) -> None:
    """Applies an action to the job and those below it. If it refuses, it has changed nothing."""
    connection = cascades.changes.connection
    if action in ("remove", "restore") and job.parent:
        raise Conflict(f"job {job.id} is part of {job.parent}, which is {action}d only as a whole")
    if action == "pause" and isinstance(job.status, ReplicaStatus):
        raise Conflict(f"job {job.id} is a replica; pause or scale its service, {job.parent}")
    if action == "resume":
        _require_membership(cascades.changes, caller, job)
    if action == "restore" and purge.has_begun(connection, job.id):
        raise Conflict(f"job {job.id} is being purged, so it cannot be restored")
    if action == "remove" and not force:
        requests.require_removable(job)
        may_clean_up = job.desired == "cancel" and not (job.has_tasks or job.kind == "service")
        if may_clean_up and (name := children.first_not_ending(connection, job.id)):
            advice = "wait for it, or use `rota rm --force`"
            raise Conflict(f"job {job.id} has yet to finish its clean-up {name}; {advice}")
    cascades.start(job, Request(action, caller.name))


class Actions:
    def __init__(self, context: Context, caller: Caller, reference: str) -> None:
        self._context, self._caller, self._reference = context, caller, reference
        self._user = caller.name

    def cancel(self) -> JobSummary:
        return self._apply("cancel", removed=None)

    def pause(self) -> JobSummary:
        return self._apply("pause")

    def resume(self) -> JobSummary:
        return self._apply("resume")

    def restore(self) -> JobSummary:
        return self._apply("restore", removed=True)

    def remove(self, *, force: bool, again: bool = False) -> JobSummary:
        """Removes the job. With `again`, it may have been removed already."""
        with self._change("remove", removed=None if again else False) as (cascades, job):
            apply(cascades, self._caller, job, "remove", force=force)
            purge.forget_keys(cascades.changes.connection, [job.seq])
        return views.summary(job)

    def proceed(self) -> JobSummary:
        with self._change("proceed") as (cascades, job):
            changes = cascades.changes
            _require_membership(changes, self._caller, job)
            steps = changes.load(children.open_federated(changes.connection, job.id))
            pending_reviews.proceed(job, steps, self._user, cascades.now)
        return views.summary(job)

    def extend(self, timeout: float) -> JobSummary:
        with self._change("extend", format_duration(timeout)) as (cascades, job):
            connection, now = cascades.changes.connection, cascades.now
            _require_membership(cascades.changes, self._caller, job)
            is_longer = timeout > (job.timeout or timeout)
            requests.extend(job, timeout, self._user, now)
            queue = queues.load(connection).get(job.queue)
            if queue and (problem := queue_bounds.timeout_problem(job.queue, queue, timeout)):
                raise InvalidInput(f"timeout: {problem}")
            is_bound = is_longer and job.has_live_attempt and not (job.preemptible or self._caller.is_admin)
            if is_bound and backlog.reserved_before(connection, job.placed_at or now):
                raise Conflict(f"job {job.id} runs ahead of another, which counts on it to end in time")
        return views.summary(job)

    def prioritise(self, priority: int) -> JobSummary:
        with self._change("prioritise", str(priority)) as (cascades, job):
            connection = cascades.changes.connection
            _require_membership(cascades.changes, self._caller, job)
            cascades.start(job, Request("prioritise", self._user, priority))
            known = queues.load(connection)
            # A workflow has no queue of its own if its jobs are in several.
            for name in [job.queue] if job.queue else children.open_queues(connection, job.id):
                if name in known and (problem := queue_bounds.priority_problem(name, known[name], priority)):
                    raise InvalidInput(f"priority: {problem}")
        return views.summary(job)

    def scale(self, count: int) -> JobSummary:
        with self._change("scale", str(count)) as (cascades, job):
            changes = cascades.changes
            if isinstance(job.status, ServiceStatus) and count > job.status.total:
                _require_membership(changes, self._caller, job)
            services.scale(job, count, self._user, cascades.now)
            versions = [row.id for row in queries.open_services(changes.connection) if row.name == job.name]
            if sum(not (v.is_ending or ServiceStatus.of(v).verdict) for v in changes.load(versions)) > 1:
                raise services.being_updated(job.name, versions[-1])
            queue = queues.load(changes.connection).get(job.queue)
            counts_gpus = job.gpus and queue and queue.review_above_gpus is not None
            if count > (first := services.replicas_of(job)) and (job.approval or counts_gpus):
                advice = f"use `rota clone {job.id} --replicas {count}`"
                raise Conflict(f"more than {first} replicas may need a review; {advice}")
        return views.summary(job)

    def review(self, *, approved: bool, note: str | None, digest: str | None, standing: bool) -> JobSummary:
        with self._change("approve" if approved else "reject", note or "") as (cascades, job):
            if not (standing and approved and job.is_approved):
                reviews.decide(job, self._user, approved=approved, note=note, digest=digest, now=cascades.now)
            if standing and approved:
                reviews.require_digest(job, digest)
                standing_approvals.grant(cascades.changes.connection, self._caller, job)
        return views.summary(job)

    def share(self, shares: list[Shared]) -> JobSummary:
        with self._change("share", ", ".join(shares)) as (cascades, job):
            if job.federation_status is None:
                raise Conflict(f"job {job.id} runs at no other site")
            if job.federation_status.shares != (chosen := sorted(set(shares))):
                job.federation_status.shares = chosen
                message = f"{self._user} shares {', '.join(chosen) or 'nothing'} with its other sites"
                job.note(cascades.now, "shared", message)
        return views.summary(job)

    def _apply(self, action: BulkAction, *, removed: bool | None = False) -> JobSummary:
        with self._change(action, removed=removed) as (cascades, job):
            apply(cascades, self._caller, job, action)
        return views.summary(job)

    @contextmanager
    def _change(
        self, action: str, detail: str = "", *, removed: bool | None = False
    ) -> Iterator[tuple[Cascades, Job]]:
        """Commits the block after any earlier request to the job's group, and then finishes its cascade."""
        database, is_done = self._context.stores.database, False
        while not is_done:
            with job_transaction(database) as changes:
                (job,) = changes.load([queries.find(changes.connection, self._reference, removed=removed).id])
                cascades = Cascades(changes, time.time())
                if is_done := not cascades.busy_root(job):
                    yield cascades, job
                    if action == "approve" and job.approval:
                        detail = f"{job.approval['digest']} {detail}".strip()
                    if job.new_events:
                        self._caller.audit(changes.connection, f"job.{action}", job.id, detail)
                root = cascades.busy_root(job)
            self._context.changed(list(changes.jobs))
            cascade.finish(database, [root] if root else [], self._context.changed)


def _require_membership(changes: UnitOfWork, caller: Caller, job: Job) -> None:
    """A user who has left a queue or a project can still stop their jobs, but gets no more out of it."""
    if not job.queue:
        return
    caller.require(Permission.SUBMIT, job.queue)
    if project := job.project and job.owner == caller.name and projects.find(changes.connection, job.project):
        caller.require_member(project)
