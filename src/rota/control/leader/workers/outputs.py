"""Saves the outputs of jobs that have ended, away from the reconciler."""

import logging
import queue
import threading
import time
from collections.abc import Callable

from rota import threads
from rota.backends.capabilities import Files
from rota.backends.registry import Backends
from rota.backends.working_folder import selection_of
from rota.control.jobs import missing_files
from rota.errors import RotaError
from rota.lifecycle import causes
from rota.lifecycle.endings import outputs_saved
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.store.files import output_markers
from rota.store.files.overlay import FileOverlay
from rota.store.files.staging import Staging
from rota.store.files.trees import claim, drop_hold, hold_for, holders_of
from rota.store.jobs.unit_of_work import job_transaction, load_jobs
from rota.store.stores import Stores
from rota.text import quote

_log = logging.getLogger(__name__)

_WORKERS = 4
_RETRY_SECONDS = 2.0
_UNTIDY = "untidy"
"""A job holds its outputs under this name until the files that they were made from are deleted."""


class OutputSaver:
    def __init__(self, stores: Stores, backends: Backends, on_change: Callable[[list[str]], None]) -> None:
        self._stores, self._backends, self._on_change = stores, backends, on_change
        self._due: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._taken: set[str] = set()

    def start(self) -> None:
        # Work that the server's exit cuts short is done again by the next server.
        for _ in range(_WORKERS):
            threads.keep_running("saver of outputs", self._work)
        threads.keep_running("saver of outputs", self._tidy_after_a_crash)

    def notice(self, job: Job) -> None:
        if job.pending_state is None:
            self._taken.discard(job.id)
        elif job.id not in self._taken:
            self._taken.add(job.id)
            self._due.put(job)

    def _work(self) -> None:
        while True:
            job = self._due.get()
            try:
                self._save(job)
            except Exception as error:
                _log.exception("cannot save the outputs of job %s; trying again", job.id)
                self._explain(job, error)
                retry = threading.Timer(_RETRY_SECONDS, self._due.put, [job])
                retry.daemon = True
                retry.start()
            self._on_change([job.id])

    def _save(self, job: Job) -> None:
        missing = missing_files.explanation(self._stores.storage, job, lambda: self._written(job))
        digest, warnings, unread = self._store(job, may_move=True)
        if digest and not unread:
            output_markers.write(self._stores.storage, job.id, digest, job.attempt, warnings)
        with job_transaction(self._stores.database) as changes:
            for stored in changes.load([job.id]):
                if missing:
                    causes.explain(stored, "file_of_another_task", missing)
                outputs_saved(stored, digest, warnings, unread, time.time())
                if digest and stored.outputs == digest:
                    claim(changes.connection, {digest})
                    hold_for(changes.connection, job.id, {} if unread else {_UNTIDY: digest}, time.time())
        self._on_change([job.id])
        if not unread:
            self._tidy(job)

    def _tidy(self, job: Job) -> None:
        try:
            if isinstance(backend := self._backends.find(job), Files):
                backend.drop_outputs(job)
            with self._stores.database.write() as connection:
                drop_hold(connection, job.id, _UNTIDY)
        except (OSError, RotaError):
            _log.exception("cannot tidy up after job %s", job.id)

    def _tidy_after_a_crash(self) -> None:
        with self._stores.database.read() as connection:
            jobs = load_jobs(connection, holders_of(connection, _UNTIDY))
        for job in jobs:
            self._tidy(job)

    def _store(self, job: Job, *, may_move: bool) -> tuple[str | None, list[str], str | None]:
        """Returns the tree unless it is empty, the warnings, and the first thing that could not be read."""
        merged = self._written(job)
        if job.pending_state == "succeeded":
            files = (path for path, entry in merged.by_path.items() if entry.kind != "folder")
            for pattern in selection_of(job, has_common_disk=False).unmatched(files):
                merged.warn(f"`outputs` names {quote(pattern)}, and no task wrote that")
        with self._stores.trees.staging() as staging:
            entries = _staged(merged, staging, may_move=may_move)
            if not (merged.unread and may_move):
                warnings, unread = list(dict.fromkeys(merged.warnings)), merged.unread
                del merged
                if not entries:
                    return None, warnings, unread
                return self._stores.trees.add(staging, entries, job.owner, time.time()), warnings, unread
        # The job's folders will stay for their user to look into, so they must share no file with the store.
        return self._store(job, may_move=False)

    def _written(self, job: Job) -> FileOverlay:
        marker = output_markers.find(self._stores.storage, job.id)
        if marker and marker.attempt == job.attempt and self._stores.trees.hold(marker.tree, time.time()):
            return FileOverlay([marker])
        if isinstance(backend := self._backends.find(job), Files):
            merged = backend.task_files(job, "outputs")
        else:
            merged = FileOverlay([])
            merged.warn(f"its files stay on the cluster {job.cluster}, which this server no longer uses")
        if marker:
            merged.include(marker)
        return merged

    def _explain(self, job: Job, error: Exception) -> None:
        try:
            with job_transaction(self._stores.database) as changes:
                for stored in changes.load([job.id]):
                    if stored.pending_state:
                        problem = getattr(error, "strerror", None) or error
                        stored.blocked_by = f"cannot save its outputs yet: {problem}"
        except Exception:
            _log.warning("cannot record why job %s is blocked", job.id)


def _staged(merged: FileOverlay, staging: Staging, *, may_move: bool) -> list[Entry]:
    """Stages the files. One that has a digest is stored already, and is held until the job has ended."""
    entries, missing = merged.take_entries(), set()
    for at, entry in enumerate(entries):
        try:
            if entry.is_file and not entry.content:
                entries[at] = staging.take(merged, entry, may_move=may_move)
        except (PermissionError, FileNotFoundError) as error:
            merged.leave_out(entry.path, error.strerror)
            missing.add(entry.path)
    return [entry for entry in entries if entry.path not in missing]
