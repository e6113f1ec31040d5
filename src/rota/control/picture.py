"""The scheduler's picture of the site, built from the store. Every replica can make one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from rota.backends.protocol import Backend
from rota.lifecycle.model import Job
from rota.lifecycle.nodes import NodeMark
from rota.scheduler.ledger import Ledger
from rota.scheduler.mix import WINDOW, Demand
from rota.scheduler.resources import WHOLE, Node
from rota.scheduler.rules import QueueRules, Rules
from rota.spec.queues import QueueSpec, SchedulerSettings
from rota.store import queries, queues, usage
from rota.store.jobs import load_jobs
from rota.store.recent_use import recent_use

QUEUES_CHANGED, MARKS_CHANGED = "@queues", "@marks"
"""These are announced among the ids of jobs."""


def rules_of(specs: Mapping[str, QueueSpec], settings: SchedulerSettings) -> Rules:
    return Rules(
        {name: QueueRules.of(spec) for name, spec in specs.items()}, settings.half_life, settings.patience
    )


def closures(marks: Mapping[str, NodeMark], now: float) -> dict[str, str]:
    """Why nothing may start, by node."""
    return {
        name: "drained" if mark.drained else "set aside"
        for name, mark in marks.items()
        if mark.drained or (mark.set_aside_until or 0) > now
    }


def closed(nodes: Sequence[Node], reasons: Mapping[str, str]) -> Sequence[Node]:
    if not reasons:
        return nodes
    return [
        replace(node, closed=node.closed or reasons[node.name]) if node.name in reasons else node
        for node in nodes
    ]


def active_jobs(connection: Connection) -> list[Job]:
    return load_jobs(connection, queries.open_ids(connection, queries.ACTIVE_STATES))


def ledger_of(
    connection: Connection,
    backend: Backend,
    settings: SchedulerSettings,
    jobs: Iterable[Job],
    now: float,
    *,
    with_usage: bool = False,
    with_mix: bool = False,
) -> Ledger:
    nodes = closed(backend.nodes(), closures(queues.load_marks(connection), now))
    ledger = Ledger(backend.needs, rules_of(queues.load(connection), settings), nodes)
    past = recent_use(connection, settings.half_life, now) if with_usage else ()
    requests = usage.latest_requests(connection, WINDOW) if with_mix else ()
    mix = (
        Demand(
            round(role["cpu"] * WHOLE), role["memory"], round(role["gpu"] * WHOLE), tuple(role["gpu_model"])
        )
        for request in requests
        for role in request["roles"]
    )
    ledger.restore(jobs, past, mix, now)
    return ledger
