"""Applies a user's action to one job, and leaves the rest to the reconciler. `bulk` acts on many."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import cascade, queue_bounds, standing_approvals, views
from rota.control.jobs.cascade import Cascades
from rota.errors import Conflict, InvalidInput
from rota.lifecycle import requests, reviews, service_versions, services
from rota.lifecycle.federated import pending_reviews
from rota.lifecycle.groups import Request
from rota.lifecycle.model import Job
from rota.lifecycle.status import ReplicaStatus, ServiceStatus
from rota.store import queues
from rota.store.federation import projects
from rota.store.jobs import backlog, children, purge, queries
from rota.store.jobs import service_versions as stored_versions
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction
from rota.text import format_duration
from rota.wire import BulkAction, JobSummary
from rota.wire.services import ServiceAction

_MAX_VERSIONS_PER_TRANSACTION = 100


def apply(cascades: Cascades, caller: Caller, job: Job, action: BulkAction, *, force: bool = False) -> None:
    """Applies an action to the job and those below it. If it refuses, it has changed nothing.

    An action on a service's version applies to the service, except that cancelling an update abandons it.
    """
    reached = [job]
    if job.kind == "service" and action != "restore":
        versions = _open_versions(cascades.changes, job)
        if action == "cancel" and job is service_versions.update_among(versions):
            service_versions.abandon_update(versions, caller.name, cascades.now)
            return
        reached = service_versions.reached_through(job, action, versions)
    for each in reached:
        _apply_to_one(cascades, caller, each, action, force=force)


def _apply_to_one(cascades: Cascades, caller: Caller, job: Job, action: BulkAction, *, force: bool) -> None:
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
        """Restores the job. A service's version brings back those that were removed with it."""
        with self._change("restore", removed=True) as (cascades, job):
            removed_at = job.removed_at
            apply(cascades, self._caller, job, "restore")
        if job.kind == "service":
            self._for_each_version(job.id, "restore", removed_at, time.time())
        return views.summary(job)

    def change_service(self, action: ServiceAction, *, force: bool) -> JobSummary:
        """Applies the action to the whole service, through any of its versions, and returns that version."""
        audited = "cancel" if action == "abandon-update" else action
        with self._change(audited, removed=None) as (cascades, job):
            services.require_service(job)
            was_listed = job.removed_at is None
            versions = _open_versions(cascades.changes, job) if was_listed else []
            if action == "abandon-update":
                service_versions.abandon_update(versions, self._user, cascades.now)
            else:
                reached = service_versions.reached_by(action, versions)
                for version in [*reached, job] if action == "remove" else reached or [job]:
                    _apply_to_one(cascades, self._caller, version, action, force=force)
        if action == "remove" and was_listed:
            self._for_each_version(job.id, "remove", None, cascades.now)
        return views.summary(job)

    def remove(self, *, force: bool, again: bool = False) -> JobSummary:
        """Removes the job. With `again`, it may have been removed already."""
        with self._change("remove", removed=None if again else False) as (cascades, job):
            apply(cascades, self._caller, job, "remove", force=force)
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
            services.require_service(job)
            versions = service_versions.going_on(_open_versions(changes, job))
            if not count and (update := service_versions.update_among(versions)):
                # An update to no replicas would take over without having shown that it works.
                raise services.being_updated(job.name, update.id)
            queue = queues.load(changes.connection).get(job.queue)
            for version in versions or [job]:
                if count > ServiceStatus.of(version).total:
                    _require_membership(changes, self._caller, version)
                services.scale(version, count, self._user, cascades.now)
                counts_gpus = version.gpus and queue and queue.review_above_gpus is not None
                if count > (first := services.replicas_of(version)) and (version.approval or counts_gpus):
                    advice = f"use `rota clone {version.id} --replicas {count}`"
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

    def _apply(self, action: BulkAction, *, removed: bool | None = False) -> JobSummary:
        with self._change(action, removed=removed) as (cascades, job):
            apply(cascades, self._caller, job, action)
        return views.summary(job)

    def _for_each_version(self, id: str, action: BulkAction, removed_at: float | None, now: float) -> None:
        """Removes or restores a service's other versions. One time marks those that were removed together."""
        limit, has_more = _MAX_VERSIONS_PER_TRANSACTION, True
        while has_more:
            with Actions(self._context, self._caller, id)._change(action, removed=None) as (cascades, job):
                changes, cascades.now = cascades.changes, now
                found = changes.load(stored_versions.newest(changes.connection, job, removed_at, limit))
                # A version that was submitted meanwhile stays, and so does one that is being purged.
                kept = [each for each in found if each.submitted_at <= now]
                kept = [each for each in kept if not purge.has_begun(changes.connection, each.id)]
                for version in kept:
                    cascades.start(version, Request(action, self._user))
                has_more = len(found) == limit and bool(kept)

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
                touched = [job]
                if is_done := not cascades.busy_root(job):
                    yield cascades, job
                    if action == "approve" and job.approval:
                        detail = f"{job.approval['digest']} {detail}".strip()
                    if job.kind == "service":
                        touched = [each for each in changes.jobs.values() if each.kind == "service"]
                    if changed := [each for each in touched if each.new_events]:
                        ids = [each.id for each in changed]
                        self._caller.audit(changes.connection, f"job.{action}", ids, detail)
                    if action == "remove":
                        purge.forget_keys(changes.connection, [each.seq for each in changed])
                roots = set(filter(None, map(cascades.busy_root, touched)))
            self._context.changed(list(changes.jobs))
            cascade.finish(database, roots, self._context.changed)


def _open_versions(changes: UnitOfWork, version: Job) -> list[Job]:
    return changes.load(stored_versions.open_ids(changes.connection, version))


def _require_membership(changes: UnitOfWork, caller: Caller, job: Job) -> None:
    """A user who has left a queue or a project can still stop their jobs, but gets no more out of it."""
    if not job.queue:
        return
    caller.require(Permission.SUBMIT, job.queue)
    if project := job.project and job.owner == caller.name and projects.find(changes.connection, job.project):
        caller.require_member(project)
