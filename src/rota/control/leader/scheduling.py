"""Runs the leader's scheduler: reports every change to it, and writes its decisions onto the jobs."""

import logging
import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from sqlalchemy import Connection

from rota.backends.protocol import PlacedBackend
from rota.control import cluster_state
from rota.control.cluster import usage
from rota.control.identity.permissions import Caller
from rota.lifecycle import attempts, nodes
from rota.lifecycle.model import Job, Placement
from rota.lifecycle.reasons import IN_LINE, Reason
from rota.scheduler.backlog import Fetch
from rota.scheduler.placement.fragmentation import WINDOW
from rota.scheduler.policy import Decision
from rota.scheduler.reasons import why_preempted
from rota.scheduler.resources import Node
from rota.spec.queues import SchedulerSettings
from rota.store import queues
from rota.store.db.database import Database
from rota.store.jobs import backlog, queries
from rota.store.jobs.unit_of_work import UnitOfWork, load_jobs

_log = logging.getLogger(__name__)


class Planner:
    def __init__(self, backend: PlacedBackend, settings: SchedulerSettings) -> None:
        self._backend, self._settings = backend, settings
        self._explained: dict[str, Reason] = {}
        self._knows_nodes = False
        self._nodes: tuple[Sequence[Node], Mapping[str, str], Sequence[Node]] = (), {}, ()
        """The tuple has the backend's nodes, why some are closed, and the nodes with that applied."""

    def start(self, connection: Connection, now: float) -> list[Job]:
        """Builds the scheduler from the store. Returns the jobs that need a pass without having changed.

        Those hold something, have a timer or are ready to be queued. Every other job waits for an event.
        """
        jobs, failed = self._rebuild(connection, now)
        return jobs + load_jobs(connection, [*failed, *backlog.ready_to_release(connection)])

    def reload(self, database: Database, topics: Collection[str], now: float) -> list[str]:
        """Reloads changed queues and nodes, before a pass's transaction. Returns jobs that need a pass."""
        # A job's share of the cluster depends on the nodes, so a state that was built without any is useless.
        if cluster_state.QUEUES_CHANGED in topics or (not self._knows_nodes and self._backend.nodes()):
            with database.read() as connection:
                return self._rebuild(connection, now)[1]
        if cluster_state.NODES_CHANGED in topics:
            with database.read() as connection:
                self._statuses = queues.load_node_statuses(connection)
        return []

    def update(self, job: Job, now: float) -> None:
        self._adapter.update(job, now)

    def close_attempts(self, changes: UnitOfWork, jobs: Sequence[Job], now: float) -> None:
        changes.insert("usage", [usage.row_for(job, self._backend, now) for job in jobs])
        for job in jobs:
            for name in dict.fromkeys(task.node for task in job.tasks if task.lost):
                self._blame(changes.connection, name, job, now)

    def plan(self, changes: UnitOfWork, now: float) -> list[tuple[Job, list[Placement], float]]:
        """Returns the jobs to start, with where and when each was placed. Call `update` on each later."""
        given, closures = self._backend.nodes(), cluster_state.closures(self._statuses, now)
        if given is not self._nodes[0] or closures != self._nodes[1]:
            self._nodes = given, closures, cluster_state.closed(given, closures)
        self._adapter.set_nodes(self._nodes[2])
        decision = self._adapter.decide(now, self._fetch(changes.connection))
        return self._apply(changes, decision, now) if decision else []

    def again_at(self, now: float) -> float | None:
        ends = (status.quarantined_until for status in self._statuses.values())
        reopenings = (at for at in ends if at and at > now)
        return min((at for at in (self._adapter.again_at, *reopenings) if at is not None), default=None)

    def _rebuild(self, connection: Connection, now: float) -> tuple[list[Job], list[str]]:
        """Returns the jobs that hold something or have a timer, and those that the scheduler cannot take."""
        active = queries.open_ids(connection, queries.ACTIVE_STATES)
        ids = dict.fromkeys([*active, *backlog.to_recover(connection)])
        firsts, seconds = (backlog.nth_of_each_key(connection, position) for position in (0, 1))
        jobs = load_jobs(connection, ids | dict.fromkeys(job.id for job in firsts))
        self._statuses = queues.load_node_statuses(connection)
        self._last_seq = backlog.last_seq(connection)
        self._adapter = adapter = cluster_state.load(
            connection, self._backend, self._settings, jobs, now, with_usage=True, with_mix=True
        )
        latest = backlog.queued_after(connection, self._last_seq - WINDOW)
        adapter.restore_backlog(firsts, seconds, latest, self._fetch(connection))
        self._knows_nodes = bool(adapter.state.nodes.by_name)
        failed_keys = (job.key for job in firsts if job.id not in adapter.state.waiting)
        failed = [id for key in failed_keys for id in backlog.all_with_key(connection, key)]
        return [job for job in jobs if job.id in ids], failed

    def _fetch(self, connection: Connection) -> Fetch:
        # A later job must wait for its own pass, which first reloads any queue that was edited before it.
        return partial(backlog.next_with_key, connection, until=self._last_seq)

    def _apply(
        self, changes: UnitOfWork, decision: Decision, now: float
    ) -> list[tuple[Job, list[Placement], float]]:
        explained = self._adapter.reasons(decision)
        stale = dict.fromkeys(self._explained.keys() - explained.keys(), IN_LINE)
        reasons = stale | {id: why for id, why in explained.items() if self._explained.get(id) != why}
        self._explained, starts = explained, []
        ids = dict.fromkeys([*decision.starts, *decision.preemptions, *decision.protected, *reasons])
        for job in changes.load(ids):
            # A user may have cancelled or paused it since the scheduler last heard.
            waits = job.state == "queued" and job.not_before is None
            if waits and job.id in decision.starts:
                placed_at = self._adapter.state.allocations[job.id].started_at
                starts.append((job, decision.starts[job.id], placed_at))
                continue
            if job.id in decision.preemptions:
                attempts.preempt(job, why_preempted(decision.preemptions[job.id], job.queue), now)
            if waits and (protected := decision.protected.get(job.id)):
                job.passed_at, job.reserved_at = protected.passed_at, protected.reserved_at
            if waits:
                job.why = reasons.get(job.id, job.why)
            self.update(job, now)
        return starts

    def _blame(self, connection: Connection, name: str, job: Job, now: float) -> None:
        self._statuses = queues.load_node_statuses(connection)
        status = self._statuses.setdefault(name, nodes.NodeStatus(name))
        if not nodes.record_loss(status, job, now):
            return
        if suspects := status.suspects(now):
            message = f"the unrelated jobs {', '.join(suspects)} were lost on it"
            quarantined = sum((each.quarantined_until or -math.inf) > now for each in self._statuses.values())
            # A fault that most nodes show has another cause, and the only node must stay open.
            if 2 * (quarantined + 1) <= sum(node.pool is None for node in self._backend.nodes()):
                status.quarantined_until = now + self._settings.set_aside_for
                warning = f"the node {name} is quarantined, since other jobs were lost on it too"
                job.note(now, "warning", warning)
                Caller("rota").audit(connection, "node.set-aside", name, message)
            _log.warning("the node %s may be at fault: %s", name, message)
        queues.save_node_statuses(connection, [status])
