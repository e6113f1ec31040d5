"""The server's view of one run: turns its journal into facts, and stops it when asked."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rota.backends.local import journal, moving
from rota.backends.local.order import Order
from rota.backends.local.survivors import Session, kill_survivors
from rota.backends.reports import last_output, signal_name
from rota.host import has_open
from rota.lifecycle.facts import Ended, Fact, Noticed, Reported, Started
from rota.lifecycle.model import RunKey
from rota.store.layout import task_key
from rota.store.storage import Folder
from rota.text import format_bytes


def marker_of(key: RunKey) -> str:
    return f"{key.job_id}.{key.attempt}.{key.task}.{key.restart}"


def journal_of(storage: Folder, key: RunKey) -> str:
    return str(storage.root / task_key(key.job_id, key.attempt, key.task) / f"run-{key.restart}")


class Run:
    def __init__(self, key: RunKey, storage: Folder, former: Path | None = None) -> None:
        """`former` is the job's folder before the home was moved, if the run may have begun there."""
        self.key = key
        self.journal = journal_of(storage, key)
        self.order: Order | None = None
        """Kept until a supervisor has claimed the run."""
        self.ordered_at = 0.0
        self.is_over = False
        self.is_clearing = False
        """Its supervisor is dead, and what it left is being killed."""
        self.stands_by: tuple[int, float] | None = None
        """Its supervisor's pid, and since when, if that has stayed for another run."""
        self._storage = storage
        self._offset = 0
        self._supervisor: int | None = None
        self._leader: int | None = None
        self._former = former
        self._seen_here_at = 0.0
        """When its supervisor last lived, if that is provably a process of this host."""
        self._stopping = False
        self._signalled = False
        self._fault: dict[str, Any] = {}

    @property
    def is_claimed(self) -> bool:
        return self._offset > 0

    def look(self) -> list[Fact]:
        """What has happened since the last look."""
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
            self.order = None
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
        return self._end(time.time(), lost=what, has_outputs=True)

    def _is_supervised_here(self) -> bool:
        if self._supervisor is None:
            return False
        # Only this server's launcher gets its orders. An earlier server's pid may be of another host.
        return bool(self.ordered_at) or has_open(self._supervisor, self.journal)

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
            # No supervisor has it yet, and now none will.
            with os.fdopen(descriptor, "wb") as file:
                file.write(journal.encode("ended", at=time.time(), stopped=True))
            return self.look()
        return []

    def _clear(self) -> list[Fact]:
        session = Session(self._leader, self._seen_here_at) if self._leader and self._seen_here_at else None
        self.is_clearing = kill_survivors(marker_of(self.key), self.journal, session)
        return [] if self.is_clearing else [self.lose("its supervisor died, or the machine restarted")]

    def _read(self, line: bytes) -> Fact | None:
        try:
            record = json.loads(line)
        except ValueError:
            return None  # A power cut can leave a hole in a file.
        match record["kind"]:
            case "claimed":
                self._supervisor = record["pid"]
            case "started":
                self._leader = record["pid"]
                return Started(self.key, record["at"], record["pid"])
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
            warning = (
                f"{self.key.task} left processes running, which Rota stopped; end its command with `wait`"
            )
        if record.get("stopped") and not self._stopping:
            lost = "its supervisor was sent SIGTERM, as when the machine shuts down"
        problem = f"could not start: {record['shortage']}" if "shortage" in record else None
        return self._end(
            record["at"],
            log_start=record.get("log_start", 0),
            exit_code=record.get("exit_code"),
            signal=signal_name(record.get("signal")),
            stopped=bool(record.get("stopped")) and not lost,
            lost=lost,
            out_of_memory=out_of_memory,
            has_outputs=bool(record.get("has_outputs")),
            warning=warning,
            warnings=record.get("warnings", ()),
            cause=problem and "machine_limit",
            problem=problem,
        )

    def _end(self, at: float, log_start: int = 0, **how: Any) -> Ended:
        self.is_over, self.order, how = True, None, how | self._fault
        if self._former:
            how |= moving.settle(self._former, self.journal, how.get("warnings", ()))
        tail = (
            b""
            if how.get("exit_code") == 0 or how.get("stopped")
            else last_output(self._storage, self.key, log_start)
        )
        return Ended(self.key, at, tail=tail, **how)
