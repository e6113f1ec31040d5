"""What local tasks use."""

import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from rota.backends.local import gpus
from rota.backends.local.processes import own_memory
from rota.backends.protocol import Sample
from rota.lifecycle.model import Job, RunKey


class Meter:
    def __init__(self, devices: Sequence[str]) -> None:
        self._devices = devices
        self._cpu_seconds: dict[RunKey, tuple[float, float]] = {}

    def sample(self, jobs: Sequence[Job]) -> dict[RunKey, Sample]:
        """A GPU's figures are of the whole device, whoever shares it."""
        tasks = {
            job.key_of(task): task
            for job in jobs
            for task in job.tasks
            if task.state == "running" and task.pid
        }
        children: dict[int, list[psutil.Process]] = {}
        for process in psutil.process_iter(["ppid"]):
            children.setdefault(process.info["ppid"], []).append(process)
        by_device = gpus.use_of(
            [self._devices[n] for task in tasks.values() for n in task.gpus if n < len(self._devices)]
        )
        now, before, self._cpu_seconds, samples = time.time(), self._cpu_seconds, {}, {}
        for key, task in tasks.items():
            with suppress(psutil.Error):
                seconds, memory = _use_below(psutil.Process(psutil.Process(task.pid).ppid()), children)
                since, earlier = before.get(key, (task.started_at or now, 0))
                self._cpu_seconds[key] = now, seconds
                own = [
                    by_device[self._devices[n]]
                    for n in task.gpus
                    if n < len(self._devices) and self._devices[n] in by_device
                ]
                samples[key] = Sample(
                    round(max(seconds - earlier, 0) / max(now - since, 0.01), 3),
                    memory,
                    sum(busy for busy, _ in own) / len(own) if own else None,
                    sum(held for _, held in own) if own else None,
                )
        return samples


def _use_below(supervisor: psutil.Process, children: dict[int, list[psutil.Process]]) -> tuple[float, int]:
    """CPU seconds, those of ended processes included, and memory as `resources.memory` counts it."""
    times = supervisor.cpu_times()
    seconds, memory, processes = (
        times.children_user + times.children_system,
        0,
        [*children.get(supervisor.pid, ())],
    )
    for process in processes:
        processes += children.get(process.pid, ())
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            memory += own_memory(process.pid)
    return seconds, memory
