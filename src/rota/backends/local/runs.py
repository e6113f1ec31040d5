"""Follows one run from the server: turns its journal into facts, and stops it when asked."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rota.backends.local import journal, moving
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.orphans import Session, kill_orphans
from rota.backends.local.stopwatch import timeout_file
from rota.backends.reports import last_output, signal_name
from rota.host import has_open
from rota.lifecycle.facts import Ended, Fact, Noticed, Reported, Skipped, Started
from rota.lifecycle.model import RunKey
from rota.store.files.layout import log_key, task_key
from rota.store.files.storage import Folder
from rota.text import format_bytes


def marker_of(key: RunKey) -> str:
    return f"{key.job_id}.{key.attempt}.{key.task}.{key.restart}"


def journal_of(storage: Folder, key: RunKey) -> str:
    return f"{storage.root}/{task_key(key.job_id, key.attempt, key.task)}/run-{key.restart}"


def _changed_at(path: str) -> float:
    with suppress(FileNotFoundError):
        return os.stat(path).st_mtime
    return 0


class Run:
    def __init__(self, key: RunKey, storage: Folder, former: Path | None = None, since: float = 0) -> None:
        """`former` is the job's folder before the home was moved, if the run may have begun there.

        `since` is when the run is last known to have held its resources.
        """
        self.key = key
        self.journal = journal_of(storage, key)
        self.request: LaunchRequest | None = None
        """The request is kept until a supervisor has claimed the run."""
        self.requested_at = 0.0
        self.is_over = False
        self.is_clearing = False
        """The supervisor is dead, and the processes that it left are being killed."""
        self.stands_by: tuple[int, float] | None = None
        """A supervisor that stays for another run has its pid here, with when it began to wait."""
        self.skipped = 0.0
        """This many seconds of the wall clock do not count as the task's run time."""
        self._log = f"{storage.root}/{log_key(key.job_id, key.attempt, key.task)}"
        self._silent_since = self._log_time = self._asked_at = 0.0
        self._storage, self._since = storage, since
        self._claim: dict[str, Any] = {}
        self._had_orphans = False
        self._offset = 0
        self._supervisor: int | None = None
        self._leader: int | None = None
        self._former = former
        self._seen_here_at = 0.0
        """The supervisor was last seen alive at this time, if it is provably a process of this host."""
        self._stopping = False
        self._signalled = False
        self._fault: dict[str, Any] = {}
        self._extended_to: float | None = None

    @property
    def is_claimed(self) -> bool:
        return self._offset > 0

    def look(self) -> list[Fact]:
        """Returns what has happened since the last call."""
        if self.is_over:
            return []
        lines, alive = journal.read(self.journal, self._offset)
        if not alive and not lines and not self.is_claimed and self._has_torn_claim():
            return [self.lose("its supervisor could not write to the disk")]
        self._offset += sum(map(len, lines))
        facts = [fact for line in lines if (fact := self._read(line))]
        if alive and not self.is_over and (self._seen_here_at or self._is_supervised_here()):
            self._seen_here_at = time.time()
        if self.is_claimed:
            self.request = None
        # Each `Skipped` has the total so far, so only the last counts.
        skips = [fact for fact in facts if isinstance(fact, Skipped)]
        facts = [fact for fact in facts if not isinstance(fact, Skipped) or fact is skips[-1]]
        if self.is_over:
            return facts
        if self.is_claimed and not alive:
            facts += self._clear()
        elif self._stopping and not self._signalled:
            facts += self._signal()
        return facts

    def stop(self) -> list[Fact]:
        if self._stopping:
            return []
        self._stopping = True
        return self.look()

    def fail(self, cause: str, problem: str) -> list[Fact]:
        if not self._stopping:
            self._fault = {"cause": cause, "problem": problem, "stopped": False}
        return self.stop()

    def lose(self, what: str) -> Ended:
        """Ends the run as lost, at the time when it was last known to run, which may be long ago."""
        last = max(self._since, _changed_at(self.journal), _changed_at(self._log))
        now = time.time()
        return self._end(now if self._had_orphans else min(last, now), lost=what, has_outputs=True)

    def last_beat(self) -> float:
        """Returns the last heartbeat. An earlier Rota's supervisor has none, nor a `timeout` in its claim."""
        return _changed_at(self.journal) if "timeout" in self._claim else time.time()

    def last_output(self) -> float:
        written, now = _changed_at(self._log), time.time()
        if written != self._log_time:
            # A file's time may be from before a step of the clock, or from a file server's own clock.
            is_credible = self._asked_at - 1 <= written <= now
            self._silent_since = max(self._silent_since, written if is_credible else now)
        self._log_time, self._asked_at = written, now
        return self._silent_since

    def extend(self, timeout: float | None) -> None:
        """Tells the supervisor, if it holds the task to another timeout."""
        told = self._extended_to or (self.request.timeout if self.request else self._claim.get("timeout"))
        if timeout and not self.is_over and timeout != told:
            path = Path(timeout_file(self.journal))
            path.parent.mkdir(parents=True, exist_ok=True)
            (new := path.with_suffix(".new")).write_text(str(timeout))
            new.replace(path)
            self._extended_to = timeout

    def _is_supervised_here(self) -> bool:
        if self._supervisor is None:
            return False
        # Only this server's launcher gets its requests. An earlier server's pid may be of another host.
        return bool(self.requested_at) or has_open(self._supervisor, self.journal)

    def _has_torn_claim(self) -> bool:
        with suppress(FileNotFoundError):
            return os.path.getsize(self.journal) > 0 and journal.read(self.journal, 0) == ([], False)
        return False

    def _signal(self) -> list[Fact]:
        if self._supervisor is not None:
            if self._seen_here_at:
                with suppress(ProcessLookupError):
                    os.kill(self._supervisor, signal.SIGTERM)
                self._signalled = True
        elif (descriptor := journal.claim(self.journal, wait=False)) is not None:
            # No supervisor has claimed the run yet, and now none will.
            with os.fdopen(descriptor, "wb") as file:
                file.write(journal.encode("ended", at=time.time(), stopped=True))
            return self.look()
        return []

    def _clear(self) -> list[Fact]:
        if moving.was_moved_while_open(self._supervisor, self.journal):
            return []
        session = Session(self._leader, self._seen_here_at) if self._leader and self._seen_here_at else None
        self.is_clearing = kill_orphans(marker_of(self.key), self.journal, session)
        self._had_orphans |= self.is_clearing
        return [] if self.is_clearing else [self.lose("its supervisor died, or the machine restarted")]

    def _read(self, line: bytes) -> Fact | None:
        try:
            record = json.loads(line)
        except ValueError:
            return None  # A power cut can leave a hole in a file.
        match record["kind"]:
            case "claimed":
                self._claim = record
                self._supervisor = record["pid"]
            case "started":
                self._leader = record["pid"]
                return Started(self.key, record["at"], record["pid"])
            case "skipped":
                self.skipped, self._silent_since = record["seconds"], record["at"]
                return Skipped(self.key, record["at"] - self.skipped, self.skipped)
            case "held":
                return Noticed(self.key, record["at"], record["text"])
            case "values":
                return Reported(self.key, record["at"], record["values"])
            case "ended":
                if record.get("stays") and self._supervisor and not self._signalled:
                    self.stands_by = self._supervisor, record["at"]
                return self._ended(record)
        return None

    def _ended(self, record: dict[str, Any]) -> Ended:
        out_of_memory = warning = lost = None
        if "memory_used" in record:
            used, limit = format_bytes(record["memory_used"]), format_bytes(record["memory_limit"])
            out_of_memory = f"it used {used} of the {limit} that it asked for; raise `resources.memory`"
        elif record.get("kernel_oom"):
            out_of_memory = "the machine ran short, and the kernel killed it"
        if record.get("left_running") and self.key.replica == 0:
            advice = "end its command with `wait`"
            warning = f"{self.key.task} left processes running, which Rota stopped; {advice}"
        if record.get("stopped") and not (self._stopping or record.get("timed_out")):
            lost = "its supervisor was sent SIGTERM, as when the machine shuts down"
        problem = f"could not start: {record['shortage']}" if "shortage" in record else None
        return self._end(
            record["at"],
            log_start=record.get("log_start", 0),
            exit_code=record.get("exit_code"),
            signal=signal_name(record.get("signal")),
            stopped=bool(record.get("stopped")) and not lost,
            timed_out=bool(record.get("timed_out")),
            lost=lost,
            out_of_memory=out_of_memory,
            has_outputs=bool(record.get("has_outputs")),
            warning=warning,
            warnings=record.get("warnings", ()),
            cause="denied_path" if "denied" in record else problem and "machine_limit",
            problem=record.get("denied", problem),
            places=record.get("places"),
        )

    def _end(self, at: float, log_start: int = 0, **how: Any) -> Ended:
        self.is_over, self.request, how = True, None, how | self._fault
        if self._former and not self.requested_at:
            how |= moving.recover_outputs(self._former, self.journal, how.get("warnings", ()))
        has_no_fault = how.get("exit_code") == 0 or how.get("stopped")
        tail = b"" if has_no_fault else last_output(self._storage, self.key, log_start)
        return Ended(self.key, at, tail=tail, **how)
