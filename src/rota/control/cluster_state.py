"""Builds the scheduler's state from the store. Every replica can do that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from rota.backends.protocol import PlacedBackend
from rota.lifecycle.model import Job
from rota.lifecycle.nodes import NodeStatus
from rota.scheduler.job_adapter import JobAdapter
from rota.scheduler.placement.fragmentation import WINDOW, Demand
from rota.scheduler.resources import WHOLE, Node
from rota.scheduler.rules import QueueRules, Rules
from rota.spec.queues import QueueSpec, SchedulerSettings
from rota.store import queues
from rota.store.jobs import queries, usage
from rota.store.jobs.recent_use import recent_use
from rota.store.jobs.unit_of_work import load_jobs

QUEUES_CHANGED, NODES_CHANGED = "@queues", "@marks"
"""These topics are announced among the ids of changed jobs."""


def rules_of(specs: Mapping[str, QueueSpec], settings: SchedulerSettings) -> Rules:
    by_queue = {name: QueueRules.of(spec) for name, spec in specs.items()}
    return Rules(by_queue, settings.half_life, settings.patience)


def closures(statuses: Mapping[str, NodeStatus], now: float) -> dict[str, str]:
    """Returns why nothing may start on each closed node."""
    return {
        name: "drained" if status.drained else "quarantined"
        for name, status in statuses.items()
        if status.drained or (status.quarantined_until or 0) > now
    }


def closed(nodes: Sequence[Node], reasons: Mapping[str, str]) -> Sequence[Node]:
    if not reasons:
        return nodes
    return [replace(n, closed=n.closed or reasons[n.name]) if n.name in reasons else n for n in nodes]


def active_jobs(connection: Connection) -> list[Job]:
    return load_jobs(connection, queries.open_ids(connection, queries.ACTIVE_STATES))


def load(
    connection: Connection,
    backend: PlacedBackend,
    settings: SchedulerSettings,
    jobs: Iterable[Job],
    now: float,
    *,
    with_usage: bool = False,
    with_mix: bool = False,
) -> JobAdapter:
    nodes = closed(backend.nodes(), closures(queues.load_node_statuses(connection), now))
    adapter = JobAdapter(backend.needs, rules_of(queues.load(connection), settings), nodes)
    past = recent_use(connection, settings.half_life, now) if with_usage else ()
    requests = usage.latest_requests(connection, WINDOW) if with_mix else ()
    roles = (role for request in requests for role in request["roles"])
    mix = (
        Demand(round(r["cpu"] * WHOLE), r["memory"], round(r["gpu"] * WHOLE), tuple(r["gpu_model"]))
        for r in roles
    )
    adapter.restore(jobs, past, mix, now)
    return adapter
