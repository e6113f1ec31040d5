"""Saves the files of an attempt's pods: each task's when it ends, and all of them periodically."""

import asyncio
import logging
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from rota.aio import gather_all
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.files.change_tracker import POLL_SECONDS, ChangeTracker, Stamps
from rota.backends.kubernetes.files.listing import Listing
from rota.backends.kubernetes.files.saved import CONSISTENT, PENDING, SavedFiles
from rota.backends.kubernetes.files.task_files import Place, TaskFiles, TaskFolder
from rota.errors import LeadershipLost, Unavailable
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.store.files.working_folders import SHARED
from rota.text import format_bytes, quote

_log = logging.getLogger(__name__)
_THREADS = ThreadPoolExecutor(32, "files")
"""Transfers can take hours, so they do not share the threads that write logs."""

Value = TypeVar("Value")


class CannotSave(Exception):
    """Some files cannot be saved, and a retry will not help until somebody changes something."""

    def __init__(self, problem: str, *, is_past_the_limit: bool) -> None:
        super().__init__(problem)
        self.is_past_the_limit = is_past_the_limit


class Outcome(NamedTuple):
    has_files: bool
    warnings: list[str]


async def in_transfer_thread(work: Callable[[], Value]) -> Value:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


class AttemptFiles:
    def __init__(self, context: Context, job: Job) -> None:
        self.saved = SavedFiles(context.stores, job, context.term)
        self._stores, self._settings, self._attempt = context.stores, context.config.settings, job.attempt
        self._running: dict[str, TaskFiles] = {}
        self._copier = asyncio.Lock()
        self._shared = threading.Lock()
        self._commits = threading.Lock()
        """This lock keeps an abandoned periodic copy from overwriting a task's last one."""

    async def save_at_the_end(self, files: TaskFiles, *, gives_up: bool = False) -> Outcome:
        """Saves a task's files. If some cannot be, it raises CannotSave and saves none, unless `gives_up`."""
        try:
            return await in_transfer_thread(lambda: self._save_at_the_end(files, gives_up))
        finally:
            files.sidecar.close()

    async def keep_copying(self, files: TaskFiles, on_error: Callable[[str], None]) -> None:
        """Copies files periodically. One task's call copies for all, and passes errors to `on_error`."""
        self._running[files.key.task] = files
        try:
            async with self._copier:
                # The first copy comes early, since it is the only one that a node lost soon would leave.
                await asyncio.sleep(self._settings.save_interval / 3)
                while True:
                    on_error(await self._try_to_copy())
                    await asyncio.sleep(self._settings.save_interval)
        finally:
            del self._running[files.key.task]
            files.sidecar.close()
            on_error("")

    def _save_at_the_end(self, files: TaskFiles, gives_up: bool) -> Outcome:
        # Two tasks that end together would each fetch the shared folders, and the older copy might win.
        with self._shared if SHARED in files.roots else threading.Lock():
            if (listing := files.list_files()) is None:
                return Outcome(False, [])
            with self._commits:
                held = self.saved.held()
            folders = [each for each in files.folders(listing, self.saved, held, is_last=True) if each.is_new]
            problem, excess = listing.notes.unread, self._past_the_limit(folders)
            problem = f"Rota cannot save {problem}" if problem else excess and excess[0]
            if problem and not gives_up:
                raise CannotSave(problem, is_past_the_limit=not listing.notes.unread)
            with self._stores.trees.staging() as staging:
                for folder in folders:
                    missing = folder.fetch(staging, excess[1] if excess else ())
                    # The other tasks may still be deleting files in the shared folders.
                    for path, why in missing.items() if folder.task != SHARED else ():
                        problem = problem or f"Rota cannot save {quote(path)}: {why}"
                if problem and not gives_up:
                    raise CannotSave(problem, is_past_the_limit=False)
                digests = {
                    each.name: self.saved.add(staging, list(each.entries.values())) for each in folders
                }
            if digests:
                with self._commits:
                    self.saved.hold(digests, in_place_of=[name + PENDING for name in digests])
        gave_up = [f"some files of {files.key.task} were given up: {problem}"] if problem else []
        has_files = bool(digests) or any(name[0].isdigit() for name in held)
        return Outcome(has_files, gave_up + listing.notes.warnings)

    def _past_the_limit(self, folders: Iterable[TaskFolder]) -> tuple[str, set[Place]] | None:
        """Checks the fetch limit. Returns the message, and the largest files, without which the rest fit."""
        limit = self._settings.fetch_limit
        sizes = sorted((f.bytes_to_fetch(each), f.place, each.path) for f in folders for each in f.unfetched)
        total = left = sum(size for size, _, _ in sizes)
        if total <= limit:
            return None
        largest, excess = sizes[-1][2], set()
        while left > limit:
            size, area, path = sizes.pop()
            left -= size
            excess.add((area, path))
        message = f"its new files, such as {quote(largest)}, take {format_bytes(total)}"
        return f"{message}, and the site's `kubernetes.fetch_limit` is {format_bytes(limit)}", excess

    async def _try_to_copy(self) -> str:
        """Makes one periodic copy. Returns its error, if a person should know of it."""
        tracker = ChangeTracker()
        try:
            while True:
                running = dict(self._running)
                results = await asyncio.gather(*(self._list_files(task, running) for task in running))
                listings = {task: each for task, each in zip(running, results, strict=True) if each}
                is_ready = tracker.is_ready_to_copy(_stamps_in(listings))
                if is_ready and await self._copy(running, listings, tracker):
                    return ""
                await asyncio.sleep(POLL_SECONDS)
        except LeadershipLost:
            raise
        except CannotSave as error:
            return f"a lost node would cost all its work, since {error}"
        except (Unavailable, OSError, EOFError) as error:
            _log.warning("cannot copy the files of job %s for now: %s", self.saved.job_id, error)
            return f"cannot copy its files for now: {error}" if isinstance(error, OSError) else ""

    async def _list_files(self, task: str, running: Mapping[str, TaskFiles]) -> Listing | None:
        return await in_transfer_thread(lambda: running[task].list_files(with_shared=task == min(running)))

    async def _copy(
        self, running: Mapping[str, TaskFiles], listings: Mapping[str, Listing], tracker: ChangeTracker
    ) -> bool:
        """Copies every task's files, and returns whether the copies were whole and now count."""

        async def copy(task: str) -> bool:
            return await in_transfer_thread(lambda: self._fetch(running[task], listings[task], tracker))

        outcomes = await gather_all(map(copy, listings))
        counts = all(outcomes) or tracker.has_given_up
        return counts and await in_transfer_thread(lambda: self._promote(running))

    def _fetch(self, files: TaskFiles, listing: Listing, tracker: ChangeTracker) -> bool:
        """Holds a task's pending copy. Returns whether no file was written while it was being read."""
        task, held, is_whole = files.key.task, self.saved.held(), True
        every = files.folders(listing, self.saved, held)
        if not (folders := [each for each in every if each.is_new or each.name + PENDING in held]):
            return True
        if excess := self._past_the_limit(folders):
            raise CannotSave(excess[0], is_past_the_limit=True)
        busy = {place[1:] for place in tracker.busy if place[0] == task}
        logs = {place[1:] for place in tracker.logs if place[0] == task}
        with self._stores.trees.staging() as staging:
            for folder in folders:
                is_whole &= not folder.fetch(staging, busy)
            after = files.list_files(with_shared=SHARED in listing.areas) or Listing()
            for folder in folders:
                is_whole &= _keep_whole_files(folder, after.areas.get(folder.place, {}), logs, busy)
            digests = {
                each.name + PENDING: self.saved.add(staging, list(each.entries.values())) for each in folders
            }
        self.saved.hold(digests)
        return is_whole

    def _promote(self, running: Mapping[str, TaskFiles]) -> bool:
        with self._commits:
            if self._running != running:
                return False
            held, prefix = self.saved.held(), f"{self._attempt}."
            pending = [name for name in held if name.startswith(prefix) and name.endswith(PENDING)]
            of_running = (name for name in pending if name.split(".")[1] in (*running, SHARED))
            counting = {name.removesuffix(PENDING): held[name] for name in of_running}
            latest = {name: held[name] for name in held if name.startswith(prefix) and name.count(".") == 2}
            wanted = counting | {name + CONSISTENT: digest for name, digest in (latest | counting).items()}
            changes = {name: digest for name, digest in wanted.items() if held.get(name) != digest}
            # Once a task is lost, the others must keep the copies that were made with its last one.
            if (changes or pending) and not self.saved.lost_tasks(self._attempt):
                self.saved.hold(changes, in_place_of=pending)
        return True


def _stamps_in(listings: Mapping[str, Listing]) -> Stamps:
    return {
        (task, area, path): (entry.size, entry.mtime)
        for task, listing in listings.items()
        for area, entries in listing.areas.items()
        for path, entry in entries.items()
        if entry.is_file
    }


def _keep_whole_files(
    folder: TaskFolder, after: Mapping[str, Entry], logs: Collection[Place], busy: Collection[Place]
) -> bool:
    """Drops the copies of files that were written while being read. Returns whether there were none."""
    is_whole = True
    for listed in folder.unfetched:
        place, fetched = (folder.place, listed.path), folder.entries.get(listed.path)
        if fetched is None or place in busy:
            continue
        now = after.get(listed.path, listed)
        if place in logs and fetched.size >= max(listed.size, 1):
            # With another time the file is fetched again, even if it is next written in the same tick.
            folder.entries[listed.path] = fetched._replace(mtime=listed.mtime - 1)
        elif (now.size, now.mtime, fetched.size) != (listed.size, listed.mtime, listed.size) or place in logs:
            folder.revert(listed.path)
            is_whole &= place in logs
    return is_whole
