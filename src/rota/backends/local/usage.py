import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from rota.backends.capabilities import Sample
from rota.backends.local import gpus
from rota.backends.local.processes import own_memory
from rota.backends.local.traffic import Traffic
from rota.lifecycle.model import Job, RunKey

_BUSY_WRITING = 64 * 1024
"""A task that writes this many bytes a second is busy, as on a download."""


class _Activity(NamedTuple):
    written: int
    is_runnable: bool


class UsageSampler:
    def __init__(self, devices: Sequence[str], on_foreign_gpu: Callable[[RunKey, str], None]) -> None:
        """`on_foreign_gpu` is called for a task that computes on a GPU which its job does not hold."""
        self._devices, self._on_foreign_gpu = devices, on_foreign_gpu
        self._cpu_seconds: dict[RunKey, tuple[float, float]] = {}
        self._activity: dict[RunKey, _Activity] = {}
        self.traffic = Traffic()

    def sample(self, jobs: Sequence[Job]) -> dict[RunKey, Sample]:
        """A GPU's figures are of the whole device, whoever shares it."""
        running = ((job, task) for job in jobs for task in job.tasks if task.state == "running" and task.pid)
        tasks = {job.key_of(task): task for job, task in running}
        children: dict[int, list[psutil.Process]] = {}
        for process in psutil.process_iter(["ppid"]):
            children.setdefault(process.info["ppid"], []).append(process)
        by_device = gpus.use_of(self._names(n for task in tasks.values() for n in task.gpus))
        # A slice of a GPU is listed under the whole, which cannot be told from its name.
        is_checked = self._devices and not any(name.startswith("MIG-") for name in self._devices)
        users = gpus.users_by_gpu() if is_checked and tasks else {}
        # MPI ranks use the GPUs of their job's other tasks.
        held = {job.id: self._names(n for task in job.tasks for n in task.gpus) for job in jobs}
        now, before, self._cpu_seconds, samples = time.monotonic(), self._cpu_seconds, {}, {}
        activity, self._activity = self._activity, {}
        if watched := {job.id for job in jobs if job.spec.idle_timeout}:
            self.traffic.refresh()
        for key, task in tasks.items():
            with suppress(psutil.Error):
                supervisor = psutil.Process(psutil.Process(task.pid).ppid())
                seconds, memory = _use_of(supervisor, processes := _below(supervisor, children))
                if problem := _foreign_use(processes, held[key.job_id], users):
                    self._on_foreign_gpu(key, problem)
                ran = time.time() - task.started_at - task.skipped if task.started_at else 0
                # The children that the supervisor has reaped so far may have been earlier tasks.
                since, earlier = before.get(key) or (now - ran, sum(supervisor.cpu_times()[2:4]))
                self._cpu_seconds[key] = now, seconds
                own = [by_device[name] for name in self._names(task.gpus) if name in by_device]
                is_active = None
                if key.job_id in watched:
                    self._activity[key] = new = _activity_of(processes)
                    old = activity.get(key, new)
                    is_active = (
                        new.written - old.written > _BUSY_WRITING * (now - since)
                        # On a crowded machine, a task that computes gets little CPU.
                        or (old.is_runnable and new.is_runnable)
                        or self.traffic.has_clients(processes)
                    )
                samples[key] = Sample(
                    round(max(seconds - earlier, 0) / max(now - since, 0.01), 3),
                    memory,
                    sum(busy for busy, _ in own) / len(own) if own else None,
                    sum(held for _, held in own) if own else None,
                    max(busy for busy, _ in own) if own and len(own) == len(task.gpus) else None,
                    is_active,
                )
        return samples

    def _names(self, numbers: Iterable[int]) -> set[str]:
        return {self._devices[n] for n in numbers if n < len(self._devices)}


def _below(supervisor: psutil.Process, children: dict[int, list[psutil.Process]]) -> list[psutil.Process]:
    processes = [*children.get(supervisor.pid, ())]
    for process in processes:
        processes += children.get(process.pid, ())
    return processes


def _use_of(supervisor: psutil.Process, processes: list[psutil.Process]) -> tuple[float, int]:
    """Returns CPU seconds, those of ended processes included, and memory as `resources.memory` counts it."""
    times = supervisor.cpu_times()
    seconds, memory = times.children_user + times.children_system, 0
    for process in processes:
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            memory += own_memory(process.pid)
    return seconds, memory


def _activity_of(processes: list[psutil.Process]) -> _Activity:
    """Only Linux reports the bytes written and whether a process is runnable."""
    written, is_runnable = 0, False
    for process in processes if psutil.LINUX else ():
        with suppress(psutil.Error):
            is_runnable |= process.status() == psutil.STATUS_RUNNING
            written += process.io_counters().write_chars
    return _Activity(written, is_runnable)


def _foreign_use(processes: list[psutil.Process], held: set[str], users: gpus.Users) -> str | None:
    for (number, uuid), pids in users.items():
        for process in processes if held.isdisjoint((number, uuid)) else ():
            # In a container the driver may give the host's pids, so a match alone could be chance.
            if process.pid in pids and _has_loaded_cuda(process.pid):
                return (
                    f"was stopped, since {process.name()!r} used GPU {number}, which is not its own; "
                    "ask for GPUs with `resources.gpu`, and leave CUDA_VISIBLE_DEVICES as Rota sets it"
                )
    return None


def _has_loaded_cuda(pid: int) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/maps", "rb") as maps:
        return any(b"/libcuda.so" in line for line in maps)
    return False
