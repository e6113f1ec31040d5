"""Changes that users make to a job."""

import time
from collections.abc import Callable

from rota.control import dossiers, groups, terms, views
from rota.control.access import Caller, Permission
from rota.control.engine import Engine
from rota.errors import Conflict
from rota.lifecycle import requests, reviews, services
from rota.lifecycle.federated import awaiting
from rota.lifecycle.model import Job
from rota.store import projects, purge, queries, queues
from rota.store.jobs import Changes, changing
from rota.text import format_duration
from rota.wire import JobSummary, Shared


class Actions:
    """Each applies one of `lifecycle.requests` to the job. The reconciler does the rest."""

    def __init__(self, engine: Engine, caller: Caller, reference: str) -> None:
        self._engine, self._caller, self._reference = engine, caller, reference
        self._user = caller.name

    def cancel(self) -> JobSummary:
        return self._change(
            "cancel", lambda changes, job, now: groups.cancel(changes, job, self._user, now), removed=None
        )

    def pause(self) -> JobSummary:
        def pause(changes: Changes, job: Job, now: float) -> None:
            if job.kind == "replica":
                raise Conflict(f"job {job.id} is a replica; pause or scale its service, {job.parent}")
            groups.pause(changes, job, self._user, now)

        return self._change("pause", pause)

    def resume(self) -> JobSummary:
        return self._change("resume", lambda changes, job, now: groups.resume(changes, job, self._user, now))

    def proceed(self) -> JobSummary:
        def proceed(changes: Changes, job: Job, now: float) -> None:
            awaiting.proceed(job, groups.open_jobs_of(changes, job), self._user, now)

        return self._change("proceed", proceed)

    def restore(self) -> JobSummary:
        def restore(changes: Changes, job: Job, now: float) -> None:
            _require_whole(job, "restored")
            groups.for_all(changes, job, lambda each: requests.restore(each, self._user, now))
            if purge.has_begun(changes.connection, list(changes.jobs)):
                raise Conflict(f"job {job.id} is being purged, so it cannot be restored")

        return self._change("restore", restore, removed=True)

    def remove(self, *, force: bool, again: bool = False) -> JobSummary:
        """With `again`, the job may have been removed already."""

        def remove(changes: Changes, job: Job, now: float) -> None:
            _require_whole(job, "removed")
            if (
                not force
                and job.request == "cancel"
                and job.kind != "service"
                and (left := groups.open_jobs_of(changes, job))
            ):
                raise Conflict(
                    f"job {job.id} has yet to finish its clean-up {left[0].name}; "
                    "wait for it, or use `rota rm --force`"
                )
            groups.for_all(
                changes,
                job,
                lambda each: requests.remove(each, self._user, now, force=force or each is not job),
            )
            purge.forget_keys(changes.connection, job.seq)

        return self._change("remove", remove, removed=None if again else False)

    def extend(self, timeout: float) -> JobSummary:
        def extend(changes: Changes, job: Job, now: float) -> None:
            connection = changes.connection
            is_longer = timeout > (job.timeout or timeout)
            requests.extend(job, timeout, self._user, now)
            terms.require_short_enough(queues.load(connection).get(job.queue), job)
            is_bound = is_longer and job.has_live_attempt and not (job.preemptible or self._caller.is_admin)
            if is_bound and queries.reserved_before(connection, job.placed_at or now):
                raise Conflict(f"job {job.id} runs ahead of another, which counts on it to end in time")

        return self._change("extend", extend, format_duration(timeout))

    def prioritise(self, priority: int) -> JobSummary:
        def prioritise(changes: Changes, job: Job, now: float) -> None:
            requests.prioritise(job, priority, self._user, now)
            terms.require_within_bounds(queues.load(changes.connection).get(job.queue), job)
            for each in groups.open_jobs_of(changes, job):
                prioritise(changes, each, now)

        return self._change("prioritise", prioritise, str(priority))

    def scale(self, count: int) -> JobSummary:
        def scale(changes: Changes, job: Job, now: float) -> None:
            if count > job.progress.get("total", count):
                self._require_membership(changes, job)
            services.scale(job, count, self._user, now)
            versions = [row.id for row in queries.open_services(changes.connection) if row.name == job.name]
            ending = [each.is_ending or "verdict" in each.progress for each in changes.load(versions)]
            if ending.count(False) > 1:
                raise services.being_updated(job.name, versions[-1])
            queue = queues.load(changes.connection).get(job.queue)
            counts_gpus = job.gpus and queue and queue.review_above_gpus is not None
            if count > (first := services.replicas_of(job)) and (job.approval or counts_gpus):
                advice = f"use `rota clone {job.id} --replicas {count}`"
                raise Conflict(f"more than {first} replicas may need a review; {advice}")

        return self._change("scale", scale, str(count))

    def review(self, *, approved: bool, note: str | None, digest: str | None, standing: bool) -> JobSummary:
        def review(changes: Changes, job: Job, now: float) -> None:
            if not (standing and approved and job.is_cleared):
                reviews.decide(job, self._user, approved=approved, note=note, digest=digest, now=now)
            if standing and approved:
                reviews.require_digest(job, digest)
                dossiers.make_standing(changes.connection, self._caller, job)

        return self._change("approve" if approved else "reject", review, note or "")

    def share(self, shares: list[Shared]) -> JobSummary:
        def share(_: Changes, job: Job, now: float) -> None:
            if job.accord is None:
                raise Conflict(f"job {job.id} runs at no other site")
            if job.accord.shares != (chosen := sorted(set(shares))):
                job.accord.shares = chosen
                job.note(
                    now,
                    "shared",
                    f"{self._user} shares {', '.join(chosen) or 'nothing'} with its other sites",
                )

        return self._change("share", share, ", ".join(shares))

    def _require_membership(self, changes: Changes, job: Job) -> None:
        self._caller.require(Permission.SUBMIT, job.queue)
        project = job.project and job.owner == self._user and projects.find(changes.connection, job.project)
        if project:
            self._caller.require_member(project)

    def _change(
        self,
        action: str,
        request: Callable[[Changes, Job, float], None],
        detail: str = "",
        *,
        removed: bool | None = False,
    ) -> JobSummary:
        with changing(self._engine.stores.database) as changes:
            (job,) = changes.load([queries.find(changes.connection, self._reference, removed=removed).id])
            if action in ("resume", "proceed", "extend", "prioritise") and job.queue:
                # Who has left a queue or a project can still stop their jobs, but get no more out of it.
                self._require_membership(changes, job)
            request(changes, job, time.time())
            if action == "approve" and job.approval:
                detail = f"{job.approval['digest']} {detail}".strip()
            if job.new_events:
                self._caller.did(changes.connection, f"job.{action}", job.id, detail)
        self._engine.changed(list(changes.jobs))
        return views.summary(job)


def _require_whole(job: Job, action: str) -> None:
    if job.parent:
        raise Conflict(f"job {job.id} is part of {job.parent}, which is {action} only as a whole")
