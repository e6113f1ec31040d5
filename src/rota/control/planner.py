"""The leader's scheduler: it hears of every change, and its decisions are written onto the jobs."""

import logging
import math
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection

from rota.backends.protocol import Backend
from rota.control import picture, usage
from rota.control.access import Caller
from rota.lifecycle import attempts, nodes
from rota.lifecycle.federated import part
from rota.lifecycle.model import Job, Placement
from rota.lifecycle.reasons import IN_LINE, Reason
from rota.scheduler.policy import Decision
from rota.scheduler.reasons import why_preempted
from rota.scheduler.resources import Node
from rota.spec.queues import SchedulerSettings
from rota.store import queries, queues
from rota.store.jobs import Changes, load_jobs

_log = logging.getLogger(__name__)


class Planner:
    def __init__(self, backend: Backend, settings: SchedulerSettings) -> None:
        self._backend, self._settings = backend, settings
        self._explained: dict[str, Reason] = {}
        self._nodes: tuple[Sequence[Node], Mapping[str, str], Sequence[Node]] = (), {}, ()
        """The backend's, why some are closed, and the two together."""

    def start(self, connection: Connection, now: float) -> list[Job]:
        """From the store alone. Returns the open jobs."""
        jobs = load_jobs(connection, queries.open_ids(connection))
        self._marks = queues.load_marks(connection)
        self._ledger = picture.ledger_of(
            connection, self._backend, self._settings, jobs, now, with_usage=True, with_mix=True
        )
        self._knows_nodes = bool(self._ledger.state.floor.rooms)
        return jobs

    def hear(self, connection: Connection, news: Collection[str], now: float) -> None:
        """Call before any job is changed."""
        # What jobs count for depends on the nodes, so what was worked out without any is of no use.
        if picture.QUEUES_CHANGED in news or (not self._knows_nodes and self._backend.nodes()):
            self.start(connection, now)
        elif picture.MARKS_CHANGED in news:
            self._marks = queues.load_marks(connection)

    def update(self, job: Job, now: float) -> None:
        self._ledger.update(job, now)

    def close_attempts(self, changes: Changes, jobs: Sequence[Job], now: float) -> None:
        changes.insert("usage", [usage.row_for(job, self._backend, now) for job in jobs])
        for job in jobs:
            for name in dict.fromkeys(task.node for task in job.tasks if task.lost):
                self._blame(changes.connection, name, job, now)

    def plan(self, changes: Changes, now: float) -> list[tuple[Job, list[Placement]]]:
        """Returns the jobs to start. Call `update` on each afterwards."""
        given, closures = self._backend.nodes(), picture.closures(self._marks, now)
        if given is not self._nodes[0] or closures != self._nodes[1]:
            self._nodes = given, closures, picture.closed(given, closures)
        self._ledger.set_nodes(self._nodes[2])
        decision = self._ledger.decide(now)
        return self._apply(changes, decision, now) if decision else []

    def again_at(self, now: float) -> float | None:
        reopenings = (at for mark in self._marks.values() if (at := mark.set_aside_until) and at > now)
        return min((at for at in (self._ledger.again_at, *reopenings) if at is not None), default=None)

    def _apply(self, changes: Changes, decision: Decision, now: float) -> list[tuple[Job, list[Placement]]]:
        told = self._ledger.reasons(decision)
        stale = dict.fromkeys(self._explained.keys() - told.keys(), IN_LINE)
        reasons = stale | {id: reason for id, reason in told.items() if self._explained.get(id) != reason}
        self._explained, starts = told, []
        ids = dict.fromkeys([*decision.starts, *decision.preemptions, *decision.marked, *reasons])
        for job in changes.load(ids):
            # A user may have cancelled or paused it since the scheduler last heard.
            waits = job.state == "queued" and job.not_before is None
            if waits and job.id in decision.starts:
                job.placed_at = self._ledger.state.holdings[job.id].started_at
                starts.append((job, decision.starts[job.id]))
                continue
            if job.id in decision.preemptions and job.reservation:
                part.give_up_the_room(job, now)
            elif job.id in decision.preemptions:
                attempts.preempt(job, why_preempted(decision.preemptions[job.id], job.queue), now)
            if waits and (marked := decision.marked.get(job.id)):
                job.passed_at, job.reserved_at = marked.passed_at, marked.reserved_at
            if waits:
                job.why = reasons.get(job.id, job.why)
            self.update(job, now)
        return starts

    def _blame(self, connection: Connection, name: str, job: Job, now: float) -> None:
        self._marks = queues.load_marks(connection)
        mark = self._marks.setdefault(name, nodes.NodeMark(name))
        if not nodes.strike(mark, job, now):
            return
        if suspects := mark.suspects(now):
            message = f"the unrelated jobs {', '.join(suspects)} were lost on it"
            aside = sum((each.set_aside_until or -math.inf) > now for each in self._marks.values())
            # A fault that most nodes have is not theirs, and the only node cannot be done without.
            if 2 * (aside + 1) <= sum(node.pool is None for node in self._backend.nodes()):
                mark.set_aside_until = now + self._settings.set_aside_for
                job.note(
                    now, "warning", f"the node {name} is set aside, since other jobs were lost on it too"
                )
                Caller("rota").did(connection, "node.set-aside", name, message)
            _log.warning("the node %s may be at fault: %s", name, message)
        queues.save_marks(connection, [mark])
