"""Runs one task: starts it, copies its output, stops it on SIGTERM or at its timeout, and records its end.

A supervisor is a fork of the launcher. It imports all that it needs up front, as an upgrade may replace the
installed files while it runs.
"""

import math
import os
import signal
import time
from contextlib import suppress
from typing import Any

from rota.backends.local import journal, processes, shortages
from rota.backends.local.conditions import changes_for
from rota.backends.local.confinement.methods import sandbox_for
from rota.backends.local.exec_server import ExecServer
from rota.backends.local.inspection import inspect
from rota.backends.local.launch_request import RUN_MARKER, LaunchRequest
from rota.backends.local.metric_files import MetricFiles
from rota.backends.local.recorder import Recorder
from rota.backends.local.restart_server import ServerStarter
from rota.backends.local.spawn import spawn, why_not
from rota.backends.local.stopping import Stopping
from rota.backends.local.stopwatch import Stopwatch
from rota.backends.local.workspace import Workspace
from rota.backends.log_filter import LINGER, held
from rota.inherited import CONDITIONS_VARIABLE

_READ_BYTES = 64 * 1024
_TICK = 0.25
_KILL_TICK = 0.02
_SHORT = 0.02
"""A task this short gets no socket for `rota exec`, and the server hears of its start and end together."""
_OOM_WINDOW = 10.0
_TORCHRUN_GRACE = 30
_UMASK = os.umask(0o077)
os.umask(_UMASK)


class Supervisor:
    def __init__(self) -> None:
        self._oom_kills = -math.inf, 0
        self.wakeups, writer = os.pipe()
        """A byte arrives here with each signal."""
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def supervise(self, request: LaunchRequest) -> bool:
        """Runs the task, unless another has claimed it. Returns whether this process can take another."""
        descriptor = journal.claim(request.journal, wait=True)
        if descriptor is None:
            return False
        try:
            return _Run(self, request, descriptor).run()
        except (OSError, MemoryError) as error:
            # Nothing has started while the journal is empty, and the server would ask for the run for ever.
            if os.fstat(descriptor).st_size or (shortage := shortages.describe(error)) is None:
                raise
            os.write(descriptor, journal.encode("ended", **shortages.ending(shortage)))
            return False

    def recent_oom_kills(self) -> int:
        """Returns the kernel's count of its kills, which costs too much to read for each short task."""
        if time.monotonic() >= self._oom_kills[0] + _TICK:
            self._oom_kills = time.monotonic(), processes.kernel_oom_kills()
        return self._oom_kills[1]


class _Run:
    def __init__(self, process: Supervisor, request: LaunchRequest, journal_descriptor: int) -> None:
        self._process, self._request = process, request
        self._recorder = Recorder(request, journal_descriptor)
        self._workspace = Workspace(request)
        self._changes = changes_for(request.env.pop(CONDITIONS_VARIABLE, None))
        self._sandbox = sandbox_for(request)
        self._exec_server = ExecServer(request, self._changes, self._sandbox)
        self._server_starter = ServerStarter()
        self._stop_asked = False
        marker = request.env.get(RUN_MARKER)
        self._family = self._sandbox.family if self._sandbox else processes.ProcessTree(marker)
        self._metric_files: MetricFiles | None = None
        self._stopping: Stopping | None = None
        self._ending: dict[str, Any] = {}
        self._kill_at: float | None = None
        self._held_until = self._linger_until = 0.0
        self._advance_at = self._memory_check_at = self._oom_check_at = 0.0
        self._oom_kills = 0

    def run(self) -> bool:
        processes.name_this_process(b"rota-supervisor")
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_stop_asked", True))
        if not (self._request.user or self._sandbox):
            self._server_starter.listen(may_get_own_mounts=bool(self._request.inputs or self._request.links))
        # Copying code takes a while, and the server needs the pid to stop it meanwhile.
        claim = {"at": time.time(), "pid": os.getpid(), "timeout": self._request.timeout}
        if not self._recorder.record("claimed", poke=self._workspace.is_slow, **claim):
            return False
        # A sandbox is built around the files that exist by then.
        if self._sandbox:
            self._exec_server.listen()
        self._watch(output := self._start(), self._process.wakeups)
        self._exec_server.close()
        self._server_starter.close()
        if self._sandbox:
            self._sandbox.conclude(self._ending, self._recorder.output, lambda: self._stop_asked)
            self._sandbox.remove()
        has_succeeded = self._ending.get("exit_code") == 0 and self._kill_at is None
        if self._metric_files and (warnings := self._metric_files.finish(has_succeeded=has_succeeded)):
            self._ending["warnings"] = [*self._ending.get("warnings", ()), *warnings]
        self._recorder.finish_log()
        ended_normally = output is not None and self._kill_at is None and not self._exec_server.was_used
        stays = ended_normally and not (self._stop_asked or self._workspace.has_own_mounts or self._sandbox)
        self._ending |= {"log_start": self._recorder.log_start, "has_outputs": self._workspace.tidy()}
        self._recorder.record("ended", poke=True, **self._ending, stays=stays)
        self._recorder.wait_until_written()
        if stays and output is not None:
            self._stand_by(output)
        return stays and not self._stop_asked

    def _stand_by(self, output: int) -> None:
        """Releases what this run held, so that the process can take another."""
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.close(output)
        self._recorder.close()
        os.chdir("/")
        os.umask(_UMASK)
        processes.name_this_process(b"rota-standby")

    def _start(self) -> int | None:
        """Starts the task. Returns the read end of its output, or None if it did not start."""
        request = self._request
        # The copy of the code gets the modes that the submitter's own files would.
        os.umask(request.umask & 0o077)
        try:
            self._workspace.prepare()
            if self._sandbox:
                self._sandbox.build()
        except OSError as error:
            problem = f"cannot prepare {error.filename or request.workdir}: {error.strerror}"
            self._fail_to_start(error, 1, problem)
            return None
        if self._stop_asked:
            self._ending = {"at": time.time(), "stopped": True}
            return None
        self._oom_kills = self._process.recent_oom_kills()
        # The search for the program uses this process's own PATH.
        os.putenv("PATH", request.env.get("PATH", os.defpath))
        os.umask(request.umask)
        # torchrun would otherwise kill its workers after 30 seconds, whatever the grace.
        if request.grace > _TORCHRUN_GRACE:
            request.env.setdefault("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", str(math.ceil(request.grace)))
        started_at = time.time()
        try:
            self._metric_files = MetricFiles(request, self._family, self._recorder)
            output, writer = os.pipe()
            start = self._sandbox.start if self._sandbox else spawn
            self._family.leader = start(request, self._changes, writer)
        except (OSError, ValueError) as error:
            self._fail_to_start(error, *why_not(request, error))
            return None
        os.close(writer)
        os.set_blocking(output, False)
        self._recorder.record("started", poke=False, at=started_at, pid=self._family.leader)
        return output

    def _fail_to_start(self, error: Exception, exit_code: int, message: str) -> None:
        if shortage := shortages.describe(error):
            self._recorder.output(f"rota: cannot start: {shortage}\n".encode())
            self._ending = shortages.ending(shortage)
            return
        self._recorder.output(os.fsencode(f"rota: {message}\n"))
        self._ending = {"at": time.time(), "exit_code": exit_code}
        self._hold(exit_code)

    def _hold(self, exit_code: int) -> None:
        if exit_code and self._request.hold and self._kill_at is None and not self._stop_asked:
            self._held_until = time.monotonic() + self._request.hold
            if self._family.leader is None:
                self._recorder.record("started", at=time.time(), pid=None)
            self._recorder.record("held", at=time.time(), text=held(exit_code, self._request.hold))

    @property
    def _is_held(self) -> bool:
        return not self._stop_asked and self._kill_at is None and time.monotonic() < self._held_until

    @property
    def _is_running(self) -> bool:
        return "at" not in self._ending or self._is_held

    def _watch(self, output: int | None, wakeups: int) -> None:
        outputs = [] if output is None else [output]
        quiet_until = time.monotonic() + _SHORT
        stopwatch = Stopwatch(self._request, self._recorder)
        while self._reap() or self._is_held:
            if self._is_running and not self._stop_asked and stopwatch.has_timed_out():
                self._stop_asked = self._ending["timed_out"] = True
            timeout = self._act()
            if quiet_until and (left := quiet_until - time.monotonic()) > 0:
                timeout = min(timeout, left)
            elif quiet_until:
                quiet_until = 0
                if not self._sandbox and self._kill_at is None and self._is_running:
                    self._exec_server.listen()
                journal.poke(self._request.doorbell, self._request.journal)
            if self._metric_files and not quiet_until:
                timeout = min(timeout, self._metric_files.poll())
            # While the disk is full the task blocks on its pipe, and loses nothing.
            reading = [] if self._recorder.is_behind else outputs
            ready = stopwatch.wait([wakeups, *self._exec_server.descriptors, *reading], timeout)
            if self._is_running:
                stopwatch.record()
            if wakeups in ready:
                os.read(wakeups, 1024)
                self._server_starter.poll(has_own_mounts=self._workspace.has_own_mounts)
            if output is not None and output in ready and not self._copy(output):
                outputs = []
            self._exec_server.poll(ready)
            self._recorder.catch_up()
        with suppress(BlockingIOError):
            while output is not None and self._copy(output):
                pass

    def _copy(self, output: int) -> bool:
        if data := os.read(output, _READ_BYTES):
            self._recorder.output(data)
        return bool(data)

    def _reap(self) -> bool:
        """Collects the children that have ended. Returns whether any process is left."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                status = os.waitstatus_to_exitcode(child[1])
                if child[0] == self._family.leader:
                    self._leader_ended(status)
                self._exec_server.ended(child[0], status if status >= 0 else 128 - status)
        except ChildProcessError:
            return self._family.has_orphans()
        return True

    def _leader_ended(self, status: int) -> None:
        exit_code = status if status >= 0 else 128 - status
        self._ending |= {"at": time.time(), "exit_code": exit_code, "signal": -status if status < 0 else None}
        self._hold(exit_code)
        if not self._is_held:
            self._exec_server.close()
        if exit_code == 0:
            self._linger_until = time.monotonic() + min(self._request.grace, LINGER)
        killed_by_another = exit_code == 128 + signal.SIGKILL and self._kill_at is None
        if killed_by_another and processes.kernel_oom_kills() > self._oom_kills:
            self._ending["kernel_oom"] = True

    def _act(self) -> float:
        """Does what is due, and returns how long to wait for the next thing."""
        now = time.monotonic()
        if self._kill_at is None and not self._stop_asked and now < self._linger_until:
            return _KILL_TICK
        if self._is_held:
            self._check_memory(now)
            return _TICK
        if self._kill_at is None and (self._stop_asked or "at" in self._ending):
            self._exec_server.close()
            self._ending |= {"stopped": "at" not in self._ending, "left_running": bool(self._linger_until)}
            self._kill_at = now + self._request.grace
            self._stopping = Stopping(self._request.grace)
        if self._stopping and now >= self._advance_at:
            used = time.process_time()
            self._stopping.advance(inspect(self._family.pids()))
            # Looking at a large tree must leave the cores to the programs that are saving.
            self._advance_at = now + max(_KILL_TICK, 10 * (time.process_time() - used))
        if self._kill_at is None:
            self._check_memory(now)
        if self._kill_at is not None and now >= self._kill_at:
            self._family.kill()
            return _KILL_TICK
        if self._kill_at is not None:
            return min(self._advance_at, self._kill_at) - now
        return _TICK if self._request.memory or self._recorder.has_work else _OOM_WINDOW

    def _check_memory(self, now: float) -> None:
        if now >= self._oom_check_at + _OOM_WINDOW:
            # The kernel counts its kills for the whole machine, so only a recent one explains a SIGKILL.
            if self._oom_check_at:
                self._oom_kills = processes.kernel_oom_kills()
            self._oom_check_at = now
        if self._request.memory and now >= self._memory_check_at:
            self._memory_check_at = now + _TICK
            if used := processes.memory_over(self._family.pids(), self._request.memory):
                self._ending |= {"memory_used": used, "memory_limit": self._request.memory}
                self._kill_at = now
