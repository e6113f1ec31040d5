"""Orders runs from the launcher, and watches their journals."""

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
from rota.backends.local.dispatch import Dispatcher
from rota.backends.local.machine import Machine
from rota.backends.local.rendering import order_for, render
from rota.backends.local.runs import Run, journal_of
from rota.backends.ports import PortPool
from rota.backends.protocol import KEY_WAS_LOST, Launch, Rendering, Report
from rota.host import boot_id
from rota.lifecycle.facts import Fact, Noticed
from rota.lifecycle.model import Job, RunKey, Task
from rota.lifecycle.run_time import end_of, spent
from rota.store.layout import Layout
from rota.store.storage import Folder

_log = logging.getLogger(__name__)

_SAFETY_NET = 1.0
"""Nothing rings when the supervisor of an earlier server dies, so runs are also looked at this often."""
_LOOKS_AT_ONCE = 100
"""Where there are more runs, they take turns."""
_CLEARING_TICK = 0.02
_REORDER_AFTER = 2.0


@dataclass
class _Attempt:
    number: int
    launch: Launch
    former: Path | None
    runs: dict[RunKey, Run] = field(default_factory=dict)


class LocalRunner:
    def __init__(
        self, machine: Machine, storage: Folder, accounts: Accounts, confiner: Confiner, report: Report
    ) -> None:
        self._confiner = confiner
        self._accounts = accounts
        self._machine = machine
        self._storage = storage
        self._layout = Layout(storage.root)
        self._doorbell = str(storage.root / "doorbell")
        self._ports = PortPool()
        self._attempts: dict[str, _Attempt] = {}
        self._watched: dict[bytes, Run] = {}
        self._lock = threading.Lock()
        self._closing = False
        self._report = report
        if not os.path.exists(self._doorbell):
            os.mkfifo(self._doorbell, 0o600)
        # Open for writing too, so that it never reads as ended.
        self._rings = os.open(self._doorbell, os.O_RDWR | os.O_NONBLOCK)
        self._dispatcher = Dispatcher()
        self._watcher = threads.keep_running("watcher of tasks", self._watch)

    def close(self) -> None:
        self._closing = True
        # Not by its path, which is gone if the home was deleted.
        with suppress(BlockingIOError):
            os.write(self._rings, b"\n")
        self._watcher.join()
        os.close(self._rings)
        self._dispatcher.close()

    def render(self, job: Job) -> tuple[Rendering, dict[str, str]]:
        self._ports.release(job.id)
        return render(job, self._accounts.prepared_layout(job), self._ports, self._machine.devices), {}

    def recovered(self) -> None:
        """A supervisor runs only what was ordered, so there is nothing to clear away."""

    def last_output(self, job: Job) -> float:
        """Silence is counted anew after a suspend, or a step of the clock."""
        if (attempt := self._attempts.get(job.id)) is None:
            return time.time()
        with self._lock:
            times = [run.last_output() for run in attempt.runs.values()]
        # A task that has ended has no run, and may have printed until then.
        return max(
            [*times, *(end_of(job, task, time.time()) for task in job.tasks if task.ended_at)], default=0
        )

    def seen_running(self, job: Job) -> float | None:
        runs, beats = attempt.runs if (attempt := self._attempts.get(job.id)) else {}, []
        with self._lock:
            for task in job.tasks:
                if task.state == "running" and (run := runs.get(job.key_of(task))):
                    # The beat is read first, so the look finds whatever was recorded before it.
                    beats.append(run.last_beat())
                    self._tell(run.look())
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
                    attempt.runs[key] = self._take_on(job, task, attempt)
                elif job.state == "stopping":
                    self._tell(attempt.runs[key].stop())
            for run in attempt.runs.values() if job.state != "stopping" else ():
                run.extend(job.timeout)

    def fail(self, key: RunKey, cause: str, problem: str) -> None:
        """Stops a run, whose end then counts as a failure of its own."""
        with self._lock:
            if run := self._watched.get(journal.short_name(journal_of(self._storage, key))):
                self._tell(run.fail(cause, problem))

    def flush(self) -> None:
        with self._lock:
            self._dispatcher.send()

    def _attempt_of(self, job: Job, launch: Launch) -> _Attempt:
        if former := moving.former_folder(launch, job.id, self._layout):
            launch = moving.relocated(launch, former, job.id, self._layout)
        return _Attempt(job.attempt, launch, former)

    def _take_on(self, job: Job, task: Task, attempt: _Attempt) -> Run:
        """Adopts the run if it has begun, and otherwise orders it."""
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
                order = order_for(job, task, run, launch, self._layout, self._doorbell, self._confiner)
                run.order = order._replace(
                    timeout=job.timeout, spent=spent(job, time.time()), may_stall=bool(job.spec.stall_timeout)
                )
                self._order(run)
        if not self._watched:
            journal.poke(self._doorbell, "")
        self._watched[journal.short_name(run.journal)] = run
        self._tell(facts)
        return run

    def _order(self, run: Run) -> None:
        if run.order:
            run.ordered_at = time.monotonic()
            self._dispatcher.add(run.order)

    def _tell(self, facts: Sequence[Fact]) -> None:
        if facts:
            self._report(facts)

    def _watch(self) -> None:
        rings = select.poll()
        rings.register(self._rings, select.POLLIN)
        sweep_at = 0.0
        unread = b""
        again: set[bytes] = set()
        due: list[bytes] = []
        while not self._closing:
            wait = _CLEARING_TICK if again else max(sweep_at - time.monotonic(), 0)
            if rings.poll(wait * 1000 if self._watched else None):
                *names, unread = (unread + os.read(self._rings, 65536)).split(b"\n")
                again.update(names)
            with self._lock:
                if time.monotonic() >= sweep_at:
                    sweep_at = time.monotonic() + _SAFETY_NET
                    due = due or list(self._watched)
                    again.update(due[-_LOOKS_AT_ONCE:])
                    del due[-_LOOKS_AT_ONCE:]
                again = self._look_at(again)

    def _look_at(self, names: Iterable[bytes]) -> set[bytes]:
        """Returns those that need another look soon."""
        facts: list[Fact] = []
        again = set()
        for name in names:
            if (run := self._watched.get(name)) is None:
                continue
            try:
                facts += run.look()
                if run.order and time.monotonic() > run.ordered_at + _REORDER_AFTER:
                    if error := self._dispatcher.error:
                        obstacle = f"Rota cannot start its launcher ({error}); see `rota doctor`"
                        facts.append(Noticed(run.key, time.time(), obstacle))
                    self._order(run)
            except Exception:
                _log.exception("cannot follow %s", run.journal)
            if run.is_over:
                del self._watched[name]
                if run.stands_by:
                    self._dispatcher.stands_by(*run.stands_by)
            elif run.is_clearing:
                again.add(name)
        self._tell(facts)
        self._dispatcher.send()
        return again
