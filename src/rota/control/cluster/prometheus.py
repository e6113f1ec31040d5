"""Computes the server's Prometheus metrics on each scrape, so that they cost nothing in between."""

import time
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rota.backends.capabilities import RemoteApi
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.scheduler.resources import BASIC, scale_of
from rota.scheduler.state import State
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter
from rota.store.jobs.queries import ACTIVE_STATES
from rota.wire import JobState

CONTENT_TYPE = CONTENT_TYPE_LATEST
_IN_QUEUE_TOTALS = ("review", "queued", *ACTIVE_STATES)
"""`/queues` tells everybody how many jobs are in these states."""


class _Collector(Collector):
    def __init__(self, context: Context, caller: Caller) -> None:
        self._context, self._visibility = context, caller.visibility

    def collect(self) -> Iterator[Metric]:
        with self._context.stores.database.read() as connection:
            counts = count_by_state(connection, JobFilter(within="*", visibility=self._visibility))
            if self._visibility:
                counts |= count_by_state(connection, JobFilter(_IN_QUEUE_TOTALS, within="*"))
            with self._context.cluster.read(connection, time.time()) as (state, _):
                resources = _resources(state)
        jobs = GaugeMetricFamily("rota_jobs", "Jobs in each state.", labels=["state"])
        for name in get_args(JobState):
            jobs.add_metric([name], counts.get(name, 0))
        requests = CounterMetricFamily("rota_kubernetes_requests", "Made by this replica.", labels=["method"])
        if isinstance(backend := self._context.backend, RemoteApi):
            for method, count in backend.api_call_counts().items():
                requests.add_metric([method], count)
        leads = self._context.leadership.term.is_current()
        yield from (requests, jobs, *resources)
        yield GaugeMetricFamily("rota_leader", "1 if this replica schedules.", leads)


def _resources(state: State) -> list[Metric]:
    units = "CPUs, GPUs and bytes"
    capacity = GaugeMetricFamily("rota_capacity", f"What open nodes have, in {units}.", labels=["resource"])
    free = GaugeMetricFamily("rota_free", f"What is free on them, in {units}.", labels=["resource"])
    open_nodes = [each for each in state.nodes.by_name.values() if not (each.node.closed or each.node.pool)]
    held = GaugeMetricFamily("rota_held", f"What queues hold, in {units}.", labels=["queue", "resource"])
    for resource in BASIC:
        scale = scale_of(resource)
        for queue, account in state.accounts.by_name.items():
            held.add_metric([queue, resource], account.held[resource] / scale)
        capacity.add_metric([resource], sum(each.node.amount(resource) for each in open_nodes) / scale)
        free.add_metric([resource], sum(each.amount(resource) for each in open_nodes) / scale)
    return [capacity, free, held]


def exposition(context: Context, caller: Caller) -> bytes:
    return generate_latest(_Collector(context, caller)) + generate_latest(REGISTRY)
