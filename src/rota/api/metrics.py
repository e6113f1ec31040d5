"""What Prometheus is told. It is worked out when asked for, so it costs nothing in between."""

import time
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rota.control.access import Caller
from rota.control.engine import Engine
from rota.scheduler.resources import BASIC, scale_of
from rota.scheduler.state import State
from rota.store.listing.counts import count_by_state
from rota.store.listing.filters import JobFilter
from rota.store.queries import ACTIVE_STATES
from rota.wire import JobState

CONTENT_TYPE = CONTENT_TYPE_LATEST
_IN_QUEUE_TOTALS = ("review", "queued", *ACTIVE_STATES)
"""`/queues` tells everybody how many jobs are in these states."""


class _Site(Collector):
    def __init__(self, engine: Engine, caller: Caller) -> None:
        self._engine, self._sight = engine, caller.sight

    def collect(self) -> Iterator[Metric]:
        with self._engine.stores.database.read() as connection:
            counts = count_by_state(connection, JobFilter(within="*", sight=self._sight))
            if self._sight:
                counts |= count_by_state(connection, JobFilter(_IN_QUEUE_TOTALS, within="*"))
            with self._engine.occupancy.look(connection, time.time()) as (state, _):
                resources = _resources(state)
        jobs = GaugeMetricFamily("rota_jobs", "Jobs in each state.", labels=["state"])
        for name in get_args(JobState):
            jobs.add_metric([name], counts.get(name, 0))
        requests = CounterMetricFamily("rota_kubernetes_requests", "Made by this replica.", labels=["method"])
        for method, count in self._engine.backend.requests().items():
            requests.add_metric([method], count)
        yield requests
        leads = self._engine.leadership.term.is_current()
        yield from (
            jobs,
            *resources,
            GaugeMetricFamily("rota_leader", "1 if this replica schedules.", leads),
        )


def _resources(state: State) -> list[Metric]:
    units = "CPUs, GPUs and bytes"
    capacity = GaugeMetricFamily("rota_capacity", f"What open nodes have, in {units}.", labels=["resource"])
    free = GaugeMetricFamily("rota_free", f"What is free on them, in {units}.", labels=["resource"])
    rooms = [room for room in state.floor.rooms.values() if not (room.node.closed or room.node.pool)]
    held = GaugeMetricFamily("rota_held", f"What queues hold, in {units}.", labels=["queue", "resource"])
    for resource in BASIC:
        scale = scale_of(resource)
        for queue, account in state.accounts.by_name.items():
            held.add_metric([queue, resource], account.held[resource] / scale)
        capacity.add_metric([resource], sum(room.node.amount(resource) for room in rooms) / scale)
        free.add_metric([resource], sum(room.amount(resource) for room in rooms) / scale)
    return [capacity, free, held]


def exposition(engine: Engine, caller: Caller) -> bytes:
    site = CollectorRegistry()
    site.register(_Site(engine, caller))
    return generate_latest(site) + generate_latest(REGISTRY)
