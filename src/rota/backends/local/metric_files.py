"""Reads a run's event files and CSV logs into its record of points, a little at a time, in its supervisor."""

import math
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from rota.backends.local.authorship import Authorship
from rota.backends.local.folders import FILES, FolderPlan
from rota.backends.local.metric_search import Search, Step
from rota.backends.local.order import Order
from rota.backends.local.processes import Family
from rota.backends.local.recorder import Recorder
from rota.backends.masking import Masker
from rota.metrics.following import CHECKPOINTS_PREFIX, MAX_FILES, OUTPUTS_PREFIX, Follower, Range
from rota.store.working import SHARED

_LOOK_EVERY = 0.5
_SEARCH_SLICE, _READ_SLICE = 0.005, 0.05
"""The supervisor has the task's output to copy meanwhile."""
_SEARCH_SHARE = 0.03
"""Searching takes at most this share of a core, however many files the task has."""
_READ_BYTES = 256 * 1024
_LAST_SEARCH_SHARE, _LONGEST_LAST_SEARCH = 0.1, 2.0
"""The submitter's folder may be huge, so a last search of its old parts gets a share of the task's time."""
_TOO_SHORT_TO_TRAIN = 0.02
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME
"""Linux dates files by CLOCK_REALTIME_COARSE, which lags."""


class MetricFiles:
    def __init__(self, order: Order, family: Family, recorder: Recorder) -> None:
        """Make it just before the command starts, since it reads only what changes from then on."""
        self._order, self._recorder = order, recorder
        self._began = self._searched_at = time.time()
        since, self._is_in_place = time.clock_gettime_ns(_FILE_CLOCK), order.folders is None
        follows_links = self._is_in_place and not order.user
        self._search = Search(_roots(order), since, order.storage, follows_links=follows_links)
        self._slow_search: tuple[float, Iterator[Step]] | None = None
        self._follower = Follower(order.restart, Masker(order.secrets).mask)
        self._followed: dict[str, str] = {}
        self._passed_over: set[str] = set()
        self._look_at = self._search_at = time.monotonic() + _LOOK_EVERY
        self._warning = self._doubtful = ""
        self._authorship: Authorship | None = None
        if self._is_in_place:
            self._authorship = Authorship(order, family)

    def attend(self) -> float:
        """Does what is due, and returns how long to wait for the next thing."""
        if time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_EVERY
            self._guarded(self._look)
        self._guarded(lambda: self._read(time.monotonic() + _READ_SLICE))
        has_more = self._follower.next_range(1) and not self._recorder.is_behind
        return 0 if has_more else min(max(self._look_at - time.monotonic(), 0), _LOOK_EVERY)

    def finish(self, *, has_succeeded: bool) -> list[str]:
        """Reads the rest, before the folders are tidied. Returns warnings."""
        self._guarded(self._look_for_the_last_time)
        if self._authorship:
            self._authorship.close()
        while self._follower.next_range(1):
            self._recorder.wait_until_written()
            self._guarded(lambda: self._read(math.inf))
        if has_succeeded:
            self._guarded(lambda: self._recorder.points(self._follower.last_rows()))
        if self._doubtful and not (self._warning or (self._authorship and self._authorship.announced())):
            self._warning = (
                f"{self._doubtful} is not read as metrics, since another job or program may have written it; "
                "with `code: .`, or --code ., each job has a folder of its own"
            )
        return self._follower.warnings + ([self._warning] if self._warning else [])

    def _guarded(self, step: Callable[[], None]) -> None:
        """No fault in reading metrics may cost the task its supervisor."""
        try:
            step()
        except Exception as error:
            self._warning = f"Rota stopped reading metrics from the files of {self._order.task}: {error!r}"
            self._follower, self._look_at = Follower(0, str), math.inf

    def _look(self) -> None:
        if self._authorship:
            self._authorship.note_processes()
        if (began := time.monotonic()) >= self._search_at:
            self._search_a_little()
            self._search_at = began + (time.monotonic() - began) / _SEARCH_SHARE
        self._see()

    def _search_a_little(self) -> None:
        """The newest folders are searched each time. Where that leaves some out, a slow search covers all."""
        began, steps = time.time(), self._search.walk()
        if not self._goes_to_its_end(steps):
            began, steps = self._slow_search = self._slow_search or (began, steps)
            if not self._goes_to_its_end(steps):
                return
        self._searched_at, self._slow_search = began, None
        if self._authorship:
            self._authorship.forget_ended_processes()

    def _goes_to_its_end(self, steps: Iterator[Step]) -> bool:
        until = time.monotonic() + _SEARCH_SLICE
        for step in steps:
            self._consider(step.found)
            if time.monotonic() > until:
                return False
        return True

    def _look_for_the_last_time(self) -> None:
        if self._look_at == math.inf:
            return
        share = min(
            (time.time() - self._began - _TOO_SHORT_TO_TRAIN) * _LAST_SEARCH_SHARE, _LONGEST_LAST_SEARCH
        )
        until = time.monotonic() + share if self._is_in_place else math.inf
        for step in self._search.walk():
            self._consider(step.found)
            if step.is_old and time.monotonic() > until:
                break
        self._see()

    def _consider(self, found: dict[str, str]) -> None:
        for name, path in found.items():
            if name in self._followed or name in self._passed_over or len(self._followed) > MAX_FILES:
                continue
            author = "this task"
            if self._authorship and not name.startswith((OUTPUTS_PREFIX, CHECKPOINTS_PREFIX)):
                author = self._authorship.author_of(path, self._searched_at)
            if author == "this task":
                self._followed[name] = path
            else:
                self._passed_over.add(name)
            if author == "unknown":
                self._doubtful = name

    def _see(self) -> None:
        order = self._order
        for path in self._authorship.announced() if self._authorship else ():
            if not path.startswith((f"{order.outputs}/", f"{order.checkpoints}/")):
                self._followed.setdefault(os.path.relpath(path, order.workdir), path)
        for name, path in self._followed.items():
            with suppress(OSError):
                status = os.lstat(path)
                self._follower.see(name, (status.st_size, status.st_mtime_ns))

    def _read(self, until: float) -> None:
        while not self._recorder.is_behind and (asked := self._follower.next_range(_READ_BYTES)):
            self._recorder.points(self._follower.take(asked, self._bytes_of(asked)))
            if time.monotonic() > until:
                return

    def _bytes_of(self, asked: Range) -> bytes | None:
        try:
            descriptor = os.open(self._followed[asked.path], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return None
        try:
            # The task could have swapped a folder for a link to another user's.
            status, user = os.fstat(descriptor), self._order.user
            if not stat.S_ISREG(status.st_mode) or (user and status.st_uid != user[0]):
                return None
            if self._order.confinement and not self._is_its_own(descriptor):
                return None
            return os.pread(descriptor, asked.length, asked.offset)
        except (OSError, OverflowError):
            return None
        finally:
            os.close(descriptor)

    def _is_its_own(self, descriptor: int) -> bool:
        """A confined task has the server's uid, so only the file's real place tells."""
        folders = tuple(f"{os.path.realpath(root)}/" for root in _roots(self._order))
        return os.readlink(f"/proc/self/fd/{descriptor}").startswith(folders)


def _roots(order: Order) -> dict[str, str]:
    """The job's first task reads the folders that all of them share."""
    roots = {order.outputs: OUTPUTS_PREFIX, order.workdir: ""}
    if order.is_first:
        roots[order.checkpoints] = CHECKPOINTS_PREFIX
    if order.folders:
        roots[order.workdir.removesuffix(f"/{FILES}")] = "../"
        if order.is_first and len((plan := FolderPlan(*order.folders)).tasks) > 1:
            roots[f"{plan.root}/kept/{SHARED}"] = ""
    return roots
