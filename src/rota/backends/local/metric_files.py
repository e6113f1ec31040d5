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
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.metric_search import Search, Step
from rota.backends.local.processes import ProcessTree
from rota.backends.local.recorder import Recorder
from rota.backends.masking import Masker
from rota.metrics.following import CHECKPOINTS_PREFIX, MAX_FILES, OUTPUTS_PREFIX, Follower, Range
from rota.store.files.disk import open_descriptor
from rota.store.files.working_folders import SHARED

_POLL_INTERVAL = 0.5
_SEARCH_SLICE, _READ_SLICE = 0.005, 0.05
"""These slices are short, since the supervisor must also copy the task's output."""
_SEARCH_SHARE = 0.03
"""Searching takes at most this share of a core, however many files the task has."""
_READ_BYTES = 256 * 1024
_LAST_SEARCH_SHARE, _MAX_LAST_SEARCH = 0.1, 2.0
"""The submitter's folder may be huge, so a last search of its old parts gets a share of the task's time."""
_TOO_SHORT_TO_TRAIN = 0.02
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME
"""Linux dates files by CLOCK_REALTIME_COARSE, which lags."""


class MetricFiles:
    def __init__(self, request: LaunchRequest, family: ProcessTree, recorder: Recorder) -> None:
        """Create this just before the command starts, since it reads only what changes from then on."""
        self._request, self._recorder = request, recorder
        self._began = self._searched_at = time.time()
        since, self._is_in_place = time.clock_gettime_ns(_FILE_CLOCK), request.folders is None
        follows_links = self._is_in_place and not request.user
        self._search = Search(_roots(request), since, request.storage, follows_links=follows_links)
        self._slow_search: tuple[float, Iterator[Step]] | None = None
        self._follower = Follower(request.restart, Masker(request.secrets).mask)
        self._followed: dict[str, str] = {}
        self._skipped: set[str] = set()
        self._poll_at = self._search_at = time.monotonic() + _POLL_INTERVAL
        self._warning = self._doubtful = ""
        self._authorship = Authorship(request, family) if self._is_in_place else None

    def poll(self) -> float:
        """Does what is due, and returns how long to wait for the next thing."""
        if time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + _POLL_INTERVAL
            self._guarded(self._poll_files)
        self._guarded(lambda: self._read(time.monotonic() + _READ_SLICE))
        has_more = self._follower.next_range(1) and not self._recorder.is_behind
        return 0 if has_more else min(max(self._poll_at - time.monotonic(), 0), _POLL_INTERVAL)

    def finish(self, *, has_succeeded: bool) -> list[str]:
        """Reads the rest, before the folders are tidied. Returns warnings."""
        self._guarded(self._final_search)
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
                "with `code: .`, or `--code .`, each job has a folder of its own"
            )
        return self._follower.warnings + ([self._warning] if self._warning else [])

    def _guarded(self, step: Callable[[], None]) -> None:
        """No fault in reading metrics may cost the task its supervisor."""
        try:
            step()
        except Exception as error:
            self._warning = f"Rota stopped reading metrics from the files of {self._request.task}: {error!r}"
            self._follower, self._poll_at = Follower(0, str), math.inf

    def _poll_files(self) -> None:
        if self._authorship:
            self._authorship.note_processes()
        if (began := time.monotonic()) >= self._search_at:
            self._search_briefly()
            self._search_at = began + (time.monotonic() - began) / _SEARCH_SHARE
        self._stat_files()

    def _search_briefly(self) -> None:
        """The newest folders are searched each time. Where that leaves some out, a slow search covers all."""
        began, steps = time.time(), self._search.walk()
        if not self._advance(steps):
            began, steps = self._slow_search = self._slow_search or (began, steps)
            if not self._advance(steps):
                return
        self._searched_at, self._slow_search = began, None
        if self._authorship:
            self._authorship.forget_ended_processes()

    def _advance(self, steps: Iterator[Step]) -> bool:
        """Searches for one time slice, and returns whether the search has finished."""
        until = time.monotonic() + _SEARCH_SLICE
        for step in steps:
            self._consider(step.found)
            if time.monotonic() > until:
                return False
        return True

    def _final_search(self) -> None:
        if self._poll_at == math.inf:
            return
        share = (time.time() - self._began - _TOO_SHORT_TO_TRAIN) * _LAST_SEARCH_SHARE
        until = time.monotonic() + min(share, _MAX_LAST_SEARCH) if self._is_in_place else math.inf
        for step in self._search.walk():
            self._consider(step.found)
            if step.is_old and time.monotonic() > until:
                break
        self._stat_files()

    def _consider(self, found: dict[str, str]) -> None:
        for name, path in found.items():
            if name in self._followed or name in self._skipped or len(self._followed) > MAX_FILES:
                continue
            author = "this task"
            if self._authorship and not name.startswith((OUTPUTS_PREFIX, CHECKPOINTS_PREFIX)):
                author = self._authorship.author_of(path, self._searched_at)
            if author == "this task":
                self._followed[name] = path
            else:
                self._skipped.add(name)
            if author == "unknown":
                self._doubtful = name

    def _stat_files(self) -> None:
        request = self._request
        for path in self._authorship.announced() if self._authorship else ():
            if not path.startswith((f"{request.outputs}/", f"{request.checkpoints}/")):
                self._followed.setdefault(os.path.relpath(path, request.workdir), path)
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
        path, flags = self._followed[asked.path], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(OSError, OverflowError), open_descriptor(path, flags) as descriptor:
            # The task could have swapped a folder for a link to another user's.
            status, user = os.fstat(descriptor), self._request.user
            if not stat.S_ISREG(status.st_mode) or (user and status.st_uid != user[0]):
                return None
            if self._request.confinement and not self._is_in_own_folders(descriptor):
                return None
            return os.pread(descriptor, asked.length, asked.offset)
        return None

    def _is_in_own_folders(self, descriptor: int) -> bool:
        """A confined task has the server's uid, so only the file's real path shows whose it is."""
        folders = tuple(f"{os.path.realpath(root)}/" for root in _roots(self._request))
        return os.readlink(f"/proc/self/fd/{descriptor}").startswith(folders)


def _roots(request: LaunchRequest) -> dict[str, str]:
    """The job's first task reads the folders that all of them share."""
    roots = {request.outputs: OUTPUTS_PREFIX, request.workdir: ""}
    if request.is_first:
        roots[request.checkpoints] = CHECKPOINTS_PREFIX
    if request.folders:
        roots[request.workdir.removesuffix(f"/{FILES}")] = "../"
        if request.is_first and len((plan := FolderPlan(*request.folders)).tasks) > 1:
            roots[f"{plan.root}/kept/{SHARED}"] = ""
    return roots
