"""Asks the launcher for runs, and watches their journals."""

import logging
import os
import select
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rota import threads
from rota.backends.local import journal, moving
from rota.backends.local.accounts import Accounts
from rota.backends.local.confinement.confiner import Confiner
from rota.backends.local.launcher_client import LauncherClient
from rota.backends.local.machine import Machine
from rota.backends.local.rendering import render, request_for
from rota.backends.local.runs import Run, journal_of
from rota.backends.ports import PortPool
from rota.backends.protocol import KEY_WAS_LOST, Launch, Rendering, ReportFacts
from rota.host import boot_id
from rota.lifecycle.facts import Fact, Noticed
from rota.lifecycle.model import Job, RunKey, Task
from rota.lifecycle.run_time import end_of
from rota.store.files.layout import Layout
from rota.store.files.storage import Folder

_log = logging.getLogger(__name__)

_POLL_EVERY = 1.0
"""No notification comes when the supervisor of an earlier server dies, so runs are also polled this often."""
_MAX_POLLED = 100
"""If there are more runs than this, they are polled in turns."""
_CLEARING_TICK = 0.02
_RESEND_AFTER = 2.0


@dataclass
class _Attempt:
    number: int
    launch: Launch
    former: Path | None
    runs: dict[RunKey, Run] = field(default_factory=dict)


class LocalRunner:
    def __init__(
        self, machine: Machine, storage: Folder, accounts: Accounts, confiner: Confiner, report: ReportFacts
    ) -> None:
        self._machine, self._storage, self._report = machine, storage, report
        self._accounts, self._confiner = accounts, confiner
        self._layout = Layout(storage.root)
        self._doorbell = str(storage.root / "doorbell")
        self._ports = PortPool()
        self._attempts: dict[str, _Attempt] = {}
        self._watched: dict[bytes, Run] = {}
        self._lock = threading.Lock()
        self._closing = False
        if not os.path.exists(self._doorbell):
            os.mkfifo(self._doorbell, 0o600)
        # The FIFO is open for writing too, so that it never reads as ended.
        self._notifications = os.open(self._doorbell, os.O_RDWR | os.O_NONBLOCK)
        self._launcher = LauncherClient()
        self._watcher = threads.keep_running("watcher of tasks", self._watch)

    def close(self) -> None:
        self._closing = True
        # The FIFO's path is gone if the home was deleted.
        with suppress(BlockingIOError):
            os.write(self._notifications, b"\n")
        self._watcher.join()
        os.close(self._notifications)
        self._launcher.close()

    def render(self, job: Job) -> tuple[Rendering, dict[str, str]]:
        self._ports.release(job.id)
        return render(job, self._accounts.prepared_layout(job), self._ports, self._machine.devices), {}

    def recovered(self) -> None:
        """A supervisor runs only what was requested, so there is nothing to clean up."""

    def last_output(self, job: Job) -> float:
        """Returns when a task last printed. A suspend, or a step of the clock, counts as output."""
        if (attempt := self._attempts.get(job.id)) is None:
            return time.time()
        with self._lock:
            times = [run.last_output() for run in attempt.runs.values()]
        # A task that has ended has no run, and may have printed until then.
        times += [end_of(job, task, time.time()) for task in job.tasks if task.ended_at]
        return max(times, default=0)

    def seen_running(self, job: Job) -> float | None:
        runs, beats = attempt.runs if (attempt := self._attempts.get(job.id)) else {}, []
        with self._lock:
            for task in job.tasks:
                if task.state == "running" and (run := runs.get(job.key_of(task))):
                    # The heartbeat is read first, so the look finds whatever was recorded before it.
                    beats.append(run.last_beat())
                    self._report_any(run.look())
                    if run.is_over or run.skipped != task.skipped:
                        return None
        return max(beats, default=time.time())

    def sync(self, job: Job, launch: Callable[[], Launch]) -> None:
        if not job.has_live_attempt:
            self._attempts.pop(job.id, None)
            self._ports.release(job.id)
            return
        attempt = self._attempts.get(job.id)
        if attempt is None or attempt.number != job.attempt:
            attempt = self._attempts[job.id] = self._attempt_of(job, launch())
            self._ports.hold(job.id, attempt.launch.rendering["ports"])
        due = {job.key_of(task): task for task in job.tasks if task.is_live and task.not_before is None}
        attempt.runs = {key: run for key, run in attempt.runs.items() if key in due}
        with self._lock:
            for key, task in due.items():
                if key not in attempt.runs:
                    attempt.runs[key] = self._adopt_or_request(job, task, attempt)
                elif job.state == "stopping":
                    self._report_any(attempt.runs[key].stop())
            for run in attempt.runs.values() if job.state != "stopping" else ():
                run.extend(job.timeout)

    def fail(self, key: RunKey, cause: str, problem: str) -> None:
        """Stops a run, whose end then counts as a failure of its own."""
        with self._lock:
            if run := self._watched.get(journal.short_name(journal_of(self._storage, key))):
                self._report_any(run.fail(cause, problem))

    def flush(self) -> None:
        with self._lock:
            self._launcher.send()

    def _attempt_of(self, job: Job, launch: Launch) -> _Attempt:
        if former := moving.former_folder(launch, job.id, self._layout):
            launch = moving.relocated(launch, former, job.id, self._layout)
        return _Attempt(job.attempt, launch, former)

    def _adopt_or_request(self, job: Job, task: Task, attempt: _Attempt) -> Run:
        """Adopts the run if it has begun, and otherwise requests it."""
        since = max(task.started_at or 0, job.placed_at or 0)
        run, launch = Run(job.key_of(task), self._storage, attempt.former, since), attempt.launch
        facts = run.stop() if job.state == "stopping" else run.look()
        if not run.is_claimed and not run.is_over and job.state != "stopping":
            # A claim is not flushed to disk, so after a restart of the machine its absence proves nothing.
            if task.state == "running" or launch.rendering["boot"] != boot_id():
                facts.append(run.lose("the machine restarted"))
            elif launch.rendering.get(KEY_WAS_LOST):
                facts.append(run.lose("the secret key was reset"))
            else:
                layout, confiner = self._layout, self._confiner
                run.request = request_for(job, task, run, launch, layout, self._doorbell, confiner)
                self._send(run)
        if not self._watched:
            journal.poke(self._doorbell, "")
        self._watched[journal.short_name(run.journal)] = run
        self._report_any(facts)
        return run

    def _send(self, run: Run) -> None:
        if run.request:
            run.requested_at = time.monotonic()
            self._launcher.add(run.request)

    def _report_any(self, facts: Sequence[Fact]) -> None:
        if facts:
            self._report(facts)

    def _watch(self) -> None:
        poller = select.poll()
        poller.register(self._notifications, select.POLLIN)
        poll_at = 0.0
        unread = b""
        again: set[bytes] = set()
        due: list[bytes] = []
        while not self._closing:
            wait = _CLEARING_TICK if again else max(poll_at - time.monotonic(), 0)
            if poller.poll(wait * 1000 if self._watched else None):
                *names, unread = (unread + os.read(self._notifications, 65536)).split(b"\n")
                again.update(names)
            with self._lock:
                if time.monotonic() >= poll_at:
                    poll_at = time.monotonic() + _POLL_EVERY
                    due = due or list(self._watched)
                    again.update(due[-_MAX_POLLED:])
                    del due[-_MAX_POLLED:]
                again = self._look_at(again)

    def _look_at(self, names: Iterable[bytes]) -> set[bytes]:
        """Reads the named journals. Returns the names that need another look soon."""
        facts: list[Fact] = []
        again = set()
        for name in names:
            if (run := self._watched.get(name)) is None:
                continue
            try:
                facts += run.look()
                if run.request and time.monotonic() > run.requested_at + _RESEND_AFTER:
                    if error := self._launcher.error:
                        problem = f"Rota cannot start its launcher ({error}); see `rota doctor`"
                        facts.append(Noticed(run.key, time.time(), problem))
                    self._send(run)
            except Exception:
                _log.exception("cannot follow %s", run.journal)
            if run.is_over:
                del self._watched[name]
                if run.stands_by:
                    self._launcher.stands_by(*run.stands_by)
            elif run.is_clearing:
                again.add(name)
        self._report_any(facts)
        self._launcher.send()
        return again
