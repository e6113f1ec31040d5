"""Decides which of a task's processes get SIGTERM, and when. Each gets it once.

The programs that handle it go first, alone, so that their workers and their `tee` outlive them. The rest
follow once those have ended. `stopping.sh` does the same in pods, and docs/stopping.md describes both.
"""

import os
import signal
import time
from contextlib import suppress

from rota.backends.local.inspection import Process

_TORCHRUN = ("torchrun", "pt_elastic")
_MPI = ("mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun", "prterun", "prte", "orted")
_WRAPPERS = (*_TORCHRUN, *_MPI, "timeout", "uv", "uvx", "make")
"""These programs handle SIGTERM only to pass it on, and most send it to the helpers too."""
_DATA_WORKER = "pt_data_worker"
"""PyTorch's workers handle SIGTERM only to die of it."""
_DRAIN_TIMEOUT = 1.0
"""The reader of a pipe has this long to finish, once nothing writes to it."""
_IDLE = 0.05
"""A process that uses less than this share of a core is only waiting."""

_Key = tuple[int, int]


class Stopping:
    def __init__(self, grace: float) -> None:
        self._began = time.monotonic()
        self._half_grace: float | None = grace / 2
        self._signalled: set[_Key] = set()
        self._frozen: set[_Key] = set()
        self._savers: dict[_Key, float] = {}
        """These programs were signalled so that their handlers run. Each has its CPU time until then."""
        self._launchers: dict[_Key, _Key] = {}
        """Each of those programs maps to the torchrun above it, if any."""
        self._readers: dict[_Key, float] = {}
        """These readers of pipes were spared. Each has the time at which it last had a writer."""

    def advance(self, processes: list[Process]) -> None:
        """`processes` are all of the task's live processes, with parents before their children."""
        tree = _Tree(processes)
        living = {each.key for each in processes}
        # torchrun would answer one rank's end by signalling the others, with their workers.
        missing_a_rank = {launcher for saver, launcher in self._launchers.items() if saver not in living}
        for each in processes:
            if each.key in missing_a_rank:
                self._freeze(each)
        # What runs under a signalled process is that process's to stop.
        waiting = [each for each in processes if not self._signalled & tree.lineage(each)]
        handlers = tree.topmost([each for each in waiting if _saves(each)])
        savers = handlers + [each for each in processes if each.key in self._savers]
        for each in handlers:
            if not _is_fed(each, savers):
                self._ask_to_save(each, tree)
        self._pass_down_if_due(processes, tree)
        if not self._savers.keys() & living:
            self._stop_the_rest(waiting, processes)

    def _ask_to_save(self, saver: Process, tree: "_Tree") -> None:
        ancestors = [each for each in tree.ancestors(saver) if each.key not in self._signalled]
        # Killed, a script would run its traps too early. Left to run, it would go on to its next command.
        for each in reversed(ancestors):
            if each.waits_for_a_child() or (each.is_shell and not _is_fed(each, tree.processes)):
                self._freeze(each)
        if launcher := next((each for each in ancestors if each.name in _TORCHRUN), None):
            self._launchers[saver.key] = launcher.key
        self._savers[saver.key] = saver.cpu_seconds
        self._terminate(saver)

    def _pass_down_if_due(self, processes: list[Process], tree: "_Tree") -> None:
        """A parent that has only waited for half the grace has not signalled its working children."""
        elapsed = time.monotonic() - self._began
        if self._half_grace is None or elapsed < self._half_grace:
            return
        self._half_grace = None
        savers = (each for each in processes if each.key in self._savers)
        idle = {each.key for each in savers if each.cpu_seconds - self._savers[each.key] < _IDLE * elapsed}
        below = [each for each in processes if each.key not in self._signalled and idle & tree.lineage(each)]
        for each in tree.topmost([each for each in below if _saves(each)]):
            self._ask_to_save(each, tree)

    def _stop_the_rest(self, waiting: list[Process], processes: list[Process]) -> None:
        now = time.monotonic()
        for each in waiting:
            # mpirun ends with its ranks, and Open MPI 5's hangs if it is signalled just as they do.
            if (each.reads is None and each.name not in _MPI) or each.key in self._frozen:
                self._terminate(each)
            else:
                self._readers.setdefault(each.key, now)
        for each in processes:
            if each.key in self._readers and each.key not in self._signalled:
                if _is_fed(each, processes):
                    self._readers[each.key] = now
                elif now >= self._readers[each.key] + _DRAIN_TIMEOUT:
                    self._terminate(each)

    def _freeze(self, process: Process) -> None:
        if process.key not in self._frozen and process.key not in self._signalled:
            self._frozen.add(process.key)
            _send(process, signal.SIGSTOP)

    def _terminate(self, process: Process) -> None:
        self._signalled.add(process.key)
        _send(process, signal.SIGTERM)
        _send(process, signal.SIGCONT)


class _Tree:
    def __init__(self, processes: list[Process]) -> None:
        self.processes = processes
        self._by_pid = {each.pid: each for each in processes}

    def ancestors(self, process: Process) -> list[Process]:
        """Lists the nearest ancestor first."""
        found: list[Process] = []
        while (parent := self._by_pid.get(process.parent)) and parent not in found:
            found.append(process := parent)
        return found

    def lineage(self, process: Process) -> set[_Key]:
        return {each.key for each in (process, *self.ancestors(process))}

    def topmost(self, chosen: list[Process]) -> list[Process]:
        keys = {each.key for each in chosen}
        return [each for each in chosen if keys & self.lineage(each) == {each.key}]


def _saves(process: Process) -> bool:
    return process.handles_sigterm and not process.is_shell and process.name not in (*_WRAPPERS, _DATA_WORKER)


def _is_fed(reader: Process, writers: list[Process]) -> bool:
    return reader.reads is not None and any(reader.reads in each.writes for each in writers if each != reader)


def _send(process: Process, number: signal.Signals) -> None:
    with suppress(OSError):
        os.kill(process.pid, number)
