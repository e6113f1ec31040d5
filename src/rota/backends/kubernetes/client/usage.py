"""Samples what pods use, through the resource metrics API where the cluster has it.

The pods of a job with an `idle_timeout` are asked themselves, which also tells of their GPUs and traffic.
"""

import asyncio
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from rota.backends.capabilities import Sample
from rota.backends.commands import packaged_script
from rota.backends.kubernetes.client.api import Api, pod_path
from rota.backends.kubernetes.client.cluster import Cluster
from rota.backends.kubernetes.client.exec import execute
from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.settings import Manifest
from rota.errors import Unavailable
from rota.lifecycle.model import Job, RunKey, Task
from rota.spec.quantities import quantity

_RETRY_IF_ABSENT = 600.0
_SCRIPT = packaged_script(__package__, "usage.sh")
_TIMEOUT, _MAX_CONCURRENT = 10.0, 16
_COUNTS = re.compile(r"([0-9]{1,18}) ([0-9]{1,15}) ([0-9]{1,20}) ([01])\b")
_GPU = re.compile(r" ([0-9]{1,3}), ([0-9]{1,9})\b")
_TICKS = 100
_BACKGROUND_BYTES = 300
"""A pod sends less than this between two samples just by being on a network."""


class Counters(NamedTuple):
    at: float
    ticks: int
    memory: int
    sent: int
    is_runnable: bool
    gpus: list[tuple[int, int]]


class UsageSampler:
    def __init__(self, api: Api, config: ClusterConfig, cluster: Cluster) -> None:
        self._api, self._config, self._cluster, self._retry_at = api, config, cluster, 0.0
        self._counters: dict[RunKey, Counters] = {}

    async def sample(self, jobs: Sequence[Job]) -> dict[RunKey, Sample]:
        asked = {
            job.key_of(task): (job, task)
            for job in jobs
            if job.spec.idle_timeout and not job.spec.object
            for task in job.tasks
            if task.state == "running"
        }
        slots, before = asyncio.Semaphore(_MAX_CONCURRENT), self._counters
        answers = await asyncio.gather(*(self._ask(*each, slots) for each in asked.values()))
        self._counters = {key: answer for key, answer in zip(asked, answers, strict=True) if answer}
        return await self._from_the_metrics_api(jobs) | {
            key: sample_between(before[key], counters, asked[key][0].spec.roles[key.role].resources.gpu)
            for key, counters in self._counters.items()
            if key in before
        }

    async def _ask(self, job: Job, task: Task, slots: asyncio.Semaphore) -> Counters | None:
        name = names.pod_name_of(job, task)
        container = names.task_container(self._cluster.pods.of(job.id).get(name))
        path = pod_path(self._config.namespace(job), name)
        with suppress(Unavailable, TimeoutError):
            async with slots, asyncio.timeout(_TIMEOUT):
                result = await execute(self._api, path, container, _SCRIPT)
            return None if result.code else parse_counters(result.output, time.monotonic())
        return None

    async def _from_the_metrics_api(self, jobs: Sequence[Job]) -> dict[RunKey, Sample]:
        if time.monotonic() < self._retry_at:
            return {}
        try:
            items = [
                item
                for namespace in {self._config.namespace(job) for job in jobs}
                for path in [f"/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods"]
                for item in (await self._api.call("GET", path, labelSelector=names.JOB))["items"]
            ]
        except Unavailable:
            self._retry_at = time.monotonic() + _RETRY_IF_ABSENT
            return {}
        return samples_in(items, jobs)


def parse_counters(output: str, now: float) -> Counters | None:
    if (counts := _COUNTS.match(output)) is None:
        return None
    gpus = [(int(busy), int(held) * 1024**2) for busy, held in _GPU.findall(output, counts.end())]
    return Counters(now, int(counts[1]), int(counts[2]) * 1024, int(counts[3]), counts[4] == "1", gpus)


def sample_between(earlier: Counters, later: Counters, gpus_held: float) -> Sample:
    gpus = later.gpus if gpus_held else []
    # A count that has fallen lacks a process that has ended, such as a shell's, so something happened.
    is_active = later.sent - earlier.sent > _BACKGROUND_BYTES or later.ticks < earlier.ticks
    # On a crowded node, or under a small limit, a task that computes gets little CPU.
    is_active |= earlier.is_runnable and later.is_runnable
    return Sample(
        round(max(later.ticks - earlier.ticks, 0) / _TICKS / max(later.at - earlier.at, 0.01), 3),
        later.memory,
        sum(busy for busy, _ in gpus) / len(gpus) if gpus else None,
        sum(held for _, held in gpus) if gpus else None,
        max(busy for busy, _ in gpus) if gpus and len(gpus) >= gpus_held else None,
        is_active,
    )


def samples_in(items: Iterable[Manifest], jobs: Sequence[Job]) -> dict[RunKey, Sample]:
    keys = {names.pod_name_of(job, task): job.key_of(task) for job in jobs for task in job.tasks}
    return {
        keys[item["metadata"]["name"]]: Sample(
            quantity(each["usage"]["cpu"], 1000) / 1000, quantity(each["usage"]["memory"])
        )
        for item in items
        if item["metadata"]["name"] in keys
        for each in item["containers"]
        if each["name"] in (names.TASK_CONTAINER, names.KSERVE_CONTAINER)
    }
