"""Passes a request down from a sweep, workflow or service to its children, a limited batch at a time.

The request commits with the group's own change and the first batch, so a small group needs one transaction.
What is left is stored as a cascade. Its caller finishes it, or the leader does after a crash. Until then,
`catch_up` applies it to any child that would move on, and a later request to the same jobs waits its turn.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from rota.lifecycle import groups
from rota.lifecycle.groups import Request
from rota.lifecycle.model import Job
from rota.store.db.database import Database
from rota.store.jobs import cascades, children
from rota.store.jobs.cascades import Cascade
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction

MAX_JOBS_PER_TRANSACTION = 100


class Cascades:
    """Starts and continues cascades within one transaction."""

    def __init__(self, changes: UnitOfWork, now: float) -> None:
        self.changes, self.now = changes, now

    @cached_property
    def pending(self) -> dict[str, Cascade]:
        """Returns the unfinished cascades, by the id of their group."""
        return cascades.load(self.changes.connection)

    def start(self, job: Job, request: Request) -> None:
        """Applies the request to the job, and to as many jobs below it as the transaction has room for."""
        if passed_down := groups.apply(request, job, self.now):
            self.advance(Cascade(job.id, job.parent or job.id, passed_down))

    def advance(self, cascade: Cascade) -> None:
        connection, request = self.changes.connection, cascade.request
        limit = max(MAX_JOBS_PER_TRANSACTION - len(self.changes.jobs), 0)
        ended_too = request.reaches_ended_jobs
        ids = children.after(connection, cascade.job, cascade.last_seq, limit + 1, ended_too=ended_too)
        for child in self.changes.load(ids[:limit]):
            cascade = cascade._replace(last_seq=child.seq)
            if own := groups.for_child(request, child):
                self.start(child, own)
        if (is_pending := len(ids) > limit) != (cascade.job in self.pending):
            # The leader must hear that the group's cascade has begun or ended.
            self.changes.changed.append(cascade.job)
        if is_pending:
            self.pending[cascade.job] = cascade
            cascades.save(connection, cascade)
        elif self.pending.pop(cascade.job, None):
            cascades.forget(connection, cascade.job)

    def busy_root(self, job: Job) -> str | None:
        """Returns the id of the job's top-level group, if a cascade under that group is unfinished.

        The versions of a service take their requests together, so each waits for the others' cascades too.
        """
        if (job.has_tasks and not job.parent) or not self.pending:
            return None
        root = [job, *self._ancestors(job)][-1].id
        if root in (roots := {each.root for each in self.pending.values()}):
            return root
        others = self.changes.load(roots) if job.kind == "service" else []
        return next((each.id for each in others if (each.kind, each.name) == (job.kind, job.name)), None)

    def catch_up(self, job: Job) -> None:
        """Applies a request that has yet to reach this job. A running group is left to the cascade."""
        if job.parent and self.pending and (job.has_tasks or job.inputs_pending):
            request = None
            path = [job, *self._ancestors(job)][::-1]
            for parent, child in pairwise(path):
                request = self.pending[parent.id].request if parent.id in self.pending else request
                request = request and groups.for_child(request, child)
            if request:
                groups.apply(request, job, self.now)

    def _ancestors(self, job: Job) -> list[Job]:
        parents = self.changes.load([job.parent] if job.parent else [])
        return [*parents, *self._ancestors(parents[0])] if parents else []


def finish(database: Database, roots: Iterable[str], on_change: Callable[[Sequence[str]], None]) -> None:
    """Finishes the cascades under these top-level jobs. Other writers get their turn between the batches."""
    for root in roots:
        while advance(database, root, on_change):
            pass


def advance(database: Database, root: str, on_change: Callable[[Sequence[str]], None]) -> bool:
    """Commits one batch of a cascade under this top-level job. Returns True if any work is left."""
    with job_transaction(database) as changes:
        batch = Cascades(changes, time.time())
        if first := next((each for each in batch.pending.values() if each.root == root), None):
            batch.advance(first)
    on_change(changes.changed)
    return any(each.root == root for each in batch.pending.values())
