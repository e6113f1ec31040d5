"""Reads stored queued jobs a few at a time, so that building a scheduler does not grow with the backlog.

Jobs with the same scheduling key differ only in age, and the oldest always goes first. A new scheduler is
therefore given only the first two of each key, and reads on as they leave. It decides as it would with every
job in memory. A job that is submitted or changed later is reported to it as usual.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rota.lifecycle.model import Job
from rota.scheduler.requests import Request
from rota.scheduler.resources import fixed_ports
from rota.scheduler.state import State

CHUNK = 32
_KEPT = 2
"""This many jobs of each key stay in memory. One may be its queue's head, which the next may pass."""


class QueuedJob(NamedTuple):
    key: str
    seq: int
    id: str
    preemptions: int


Fetch = Callable[[str, int], Sequence[QueuedJob]]
"""A fetch returns the next CHUNK queued jobs that have this key and come after this `seq`."""


def scheduling_key(job: Job) -> str:
    """Digests all that the scheduler and any backend's `needs` read of a job, except its id and its past."""
    spec = job.spec
    roles = [
        (role.replicas, vars(role.resources), sorted(fixed_ports(role)), role.node_labels, role.tolerations)
        for role in spec.roles.values()
    ]
    placement = spec.node_labels, spec.tolerations, spec.together, spec.infiniband, spec.host_network
    terms = job.queue, job.owner, job.priority, job.preemptible, job.timeout, spec.grace
    return hashlib.blake2b(repr((terms, placement, roles)).encode(), digest_size=16).hexdigest()


@dataclass(eq=False)
class _Cursor:
    key: str
    model: Request
    """The requests of the key's jobs are copies of this one."""
    after: int
    watched: list[str] = field(default_factory=list)
    """These jobs were read last. When one leaves, more are read."""


class Backlog:
    """A backlog has a cursor for each key that may have unread jobs."""

    def __init__(self) -> None:
        self._cursors: dict[str, _Cursor] = {}
        self._gpu_cursors: defaultdict[str, dict[str, _Cursor]] = defaultdict(dict)
        self._watching: dict[str, _Cursor] = {}
        self._due: dict[str, _Cursor] = {}

    def add_key(self, state: State, first: Request, second: QueuedJob) -> None:
        """Adds a key that has more than one job. `first` is waiting in `state` already."""
        model = replace(first, is_guaranteed=False, passed_at=None, reserved_at=None)
        cursor = self._cursors[second.key] = _Cursor(second.key, model, first.seq)
        if model.shape.gpu:
            self._gpu_cursors[model.queue][cursor.key] = cursor
        _enter(state, cursor, [second])
        self._watch(state, cursor, [first.id, second.id])

    def leave(self, job_id: str) -> None:
        """Notes that a job stops waiting under its key, so that `read_ahead` can replace it."""
        if cursor := self._watching.pop(job_id, None):
            self._due[cursor.key] = cursor

    def read_ahead(self, state: State, fetch: Fetch) -> None:
        """Reads the jobs that a decision could depend on."""
        while cursor := self._next_to_read(state):
            self._due.pop(cursor.key, None)
            for id in cursor.watched:
                if self._watching.get(id) is cursor:
                    del self._watching[id]
            _enter(state, cursor, jobs := fetch(cursor.key, cursor.after))
            if len(jobs) == CHUNK:
                self._watch(state, cursor, [job.id for job in jobs])
            else:
                del self._cursors[cursor.key]
                self._gpu_cursors[cursor.model.queue].pop(cursor.key, None)

    def mark_guaranteed(self, state: State) -> None:
        """Sets `is_guaranteed` as if the waiting jobs had just been submitted, in order."""
        for queue, pending in state.pending.items():
            read_until = min((each.after for each in self._gpu_cursors[queue].values()), default=math.inf)
            ahead = 0
            for request in pending.by_age if state.rules.of(queue).guarantee else ():
                is_covered = state.accounts.within_guarantee(request, {"gpu": -ahead}) is not None
                request.is_guaranteed = is_covered and (request.seq <= read_until or not request.shape.gpu)
                ahead += request.shape.gpu

    def _next_to_read(self, state: State) -> _Cursor | None:
        if self._due:
            return next(iter(self._due.values()))
        # `State.is_guaranteed` must be able to tell that a queue's jobs ask for more than its guarantee.
        for queue, cursors in self._gpu_cursors.items():
            account = state.accounts.of(queue)
            most = account.entitlement.get("gpu", account.rules.guaranteed_gpus)
            if cursors and account.rules.guarantee and state.pending[queue].gpu <= most:
                return min(cursors.values(), key=lambda cursor: cursor.after)
        # A short queue is read whole, since each of its jobs is told why it waits.
        return next(iter(self._cursors.values()), None) if len(state.waiting) < CHUNK else None

    def _watch(self, state: State, cursor: _Cursor, ids: list[str]) -> None:
        cursor.watched = [id for id in ids if id in state.waiting][-_KEPT:]
        for id in cursor.watched:
            # A job whose priority has just changed may still be watched under its former key.
            self.leave(id)
            self._watching[id] = cursor
        if len(cursor.watched) < _KEPT:
            self._due[cursor.key] = cursor


def _enter(state: State, cursor: _Cursor, jobs: Sequence[QueuedJob]) -> None:
    for job in jobs:
        if job.id not in state.waiting and job.id not in state.allocations:
            state.enter(replace(cursor.model, id=job.id, seq=job.seq, evictions=job.preemptions))
        cursor.after = job.seq
