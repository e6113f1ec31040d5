"""Makes a backup while the server runs: the database at one moment, and the files that it names."""

import gzip
import io
import json
import os
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from sqlalchemy import Connection

from rota.backends.local.accounts import Accounts
from rota.backends.local.files import plan_of
from rota.backends.local.folders import JobFolders
from rota.backends.registry import runs_on_this_machine
from rota.client.partial import empty_scratch, scratch_folder
from rota.errors import InvalidInput
from rota.home import Home
from rota.server import claim, keys, safeguards, wiring
from rota.server.backups import layout, warn
from rota.server.settings import Settings
from rota.snapshot.tree import Entry
from rota.store.backups import contents
from rota.store.backups.copy import replace_tables
from rota.store.db.sqlite import Sqlite
from rota.store.files import output_markers
from rota.store.files.holes import content_of
from rota.store.files.layout import (
    blob_key,
    job_key,
    log_key,
    output_marker_key,
    points_key,
    times_key,
    volume_key,
)
from rota.store.files.overlay import FileOverlay
from rota.store.files.storage import Folder, Storage
from rota.store.files.tars import member_for
from rota.store.files.task_files import FolderSource
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.text import plural
from rota.version import __version__

_CHUNK = 1024**2
_MAX_SCANS = 3
_NEVER_SERVED = "no server has run in {}; run this where the server is, with its ROTA_HOME"


def save(home: Home, settings: Settings, file: IO[bytes]) -> str:
    """Writes a backup to `file`, and returns its number of jobs in words."""
    if not any(each.exists() for each in (home.claim, home.database, keys.file_of(home, settings))):
        raise InvalidInput(_NEVER_SERVED.format(home.path))
    # A network disk may not show this host the locks that keep the database whole while it is read.
    claim.require_no_other_host(home)
    with (
        closing(wiring.database_of(home, settings)[0]) as database,
        scratch_folder(home.path) as scratch,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed,
        tarfile.open(fileobj=packed, mode="w|", bufsize=_CHUNK) as tar,
    ):
        safeguards.require_own_storage(home, settings, database, storage := wiring.storage_of(home, settings))
        if (fingerprint := safeguards.facts_of(home, settings, database).get("key")) is None:
            raise InvalidInput(_NEVER_SERVED.format(home.path))
        key = keys.key_for(home, settings, fingerprint, is_served=home.is_served())
        database.require_current()
        with closing(Sqlite(path := scratch / layout.DATABASE)) as copy:
            copy.migrate()
            with database.read() as source, copy.write() as target:
                replace_tables(source, target)
        archive = _Archive(tar, storage)
        with path.open("rb") as content, closing(Sqlite(path)) as copy, copy.read() as connection:
            count = contents.job_count(connection)
            # The copy is open now and needs no name, so it goes with this process however that ends.
            empty_scratch(scratch)
            about = {"format": layout.FORMAT, "rota": __version__}
            archive.add_bytes(layout.ABOUT, json.dumps(about).encode())
            archive.add_bytes(layout.KEY, key)
            archive.add_file(layout.DATABASE, content)
            gone = archive.add_blobs(connection)
            archive.add_logs(connection)
            archive.add_task_files(connection, settings)
            archive.add_outputs_saved_meanwhile(connection)
            archive.add_bytes(layout.END, json.dumps({"gone": gone}).encode())
            return plural(count, "job")


class _FixedSizeReader(io.RawIOBase):
    """Pads a file that shrinks while it is read, since a tar states each size beforehand."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._offset, self.is_short = read, size, 0, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self._size - self._offset)
        data = self._read(self._offset, wanted) if wanted else b""
        self.is_short |= bool(wanted and not data)
        data = data or bytes(wanted)
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


class _Archive:
    def __init__(self, tar: tarfile.TarFile, storage: Storage) -> None:
        self._tar, self._storage = tar, storage

    def add_bytes(self, name: str, data: bytes) -> None:
        self._add(name, io.BytesIO(data), size=len(data))

    def add_file(self, name: str, file: IO[bytes]) -> None:
        status = os.fstat(file.fileno())
        facts = {"mtime": status.st_mtime, "mode": status.st_mode & 0o777}
        self._add_read(name, status.st_size, lambda at, size: os.pread(file.fileno(), size, at), **facts)

    def add_blobs(self, connection: Connection) -> list[str]:
        """Adds every blob, and returns those that are no longer in the storage."""
        return [digest for digest in contents.blobs(connection) if not self._add_stored(blob_key(digest))]

    def add_logs(self, connection: Connection) -> None:
        storage = self._storage
        for task in contents.all_tasks(connection):
            run = task.id, task.attempt, _name_of(task)
            for key in (log_key(*run), points_key(*run), times_key(log_key(*run))):
                if size := storage.log_size(key):
                    self._add_read(key, size, partial(storage.read_log, key))

    def add_task_files(self, connection: Connection, settings: Settings) -> None:
        """Adds checkpoints, and the outputs and working folders of jobs that have not ended."""
        if runs_on_this_machine(settings.backend) and isinstance(self._storage, Folder):
            accounts = Accounts(settings.local, self._storage.root)
            for root, source in _folders(connection, accounts):
                if source.folder.is_dir():
                    self._add_folder(source.folder.relative_to(root), partial(FileOverlay, [source]))
            for job in load_jobs(connection, contents.open_jobs_with_working_folders(connection)):
                if plan := plan_of(job, accounts.layout(job)):
                    self._add_folder(Path(job_key(job.id), "kept"), JobFolders(plan, self._storage).as_kept)
            return
        for job_id in contents.cut_off_jobs(connection):
            self._add_stored(volume_key(job_id))
        for job_id in contents.open_jobs_with_outputs(connection):
            for name in self._storage.names_in(folder := f"{job_key(job_id)}/outputs"):
                self._add_stored(f"{folder}/{name}")

    def add_outputs_saved_meanwhile(self, connection: Connection) -> None:
        """Adds the outputs of jobs that ended during the backup. Call it last, since ending moves them."""
        for job_id in queries.open_ids(connection):
            if marker := output_markers.find(self._storage, job_id):
                with suppress(FileNotFoundError):
                    for digest in {each.content for each in marker.entries() if each.is_file}:
                        self._add_stored(blob_key(digest))
                    self._add_stored(blob_key(marker.tree))
                    self._add_stored(output_marker_key(job_id))

    def _add_folder(self, name: Path, scan: Callable[[], FileOverlay]) -> None:
        added: set[str] = set()
        # A file that went while others were read, such as an old checkpoint, may have a successor.
        for _ in range(_MAX_SCANS):
            if self._add_new(name, overlay := scan(), added):
                break
        else:
            warn(f"{name} kept changing while it was read, so its latest files are left out")
        for warning in overlay.warnings:
            warn(f"{name}: {warning}")

    def _add_new(self, name: Path, overlay: FileOverlay, added: set[str]) -> bool:
        """Adds the entries that are not in `added`, and returns whether all of them still existed."""
        is_whole = True
        for entry in overlay.entries:
            if entry.path in added:
                continue
            added.add(entry.path)
            if not entry.is_file:
                self._add_member(name, entry, overlay.open)
                continue
            try:
                file = overlay.open(entry)
            except FileNotFoundError:
                added.remove(entry.path)
                is_whole = False
                continue
            except PermissionError as error:
                overlay.leave_out(entry.path, error.strerror)
                continue
            with file:
                if content_of(file, entry).extents is None:
                    self.add_file(f"{name}/{entry.path}", file)
                else:
                    self._add_member(name, entry, overlay.open)
        return is_whole

    def _add_member(self, name: Path, entry: Entry, open_entry: Callable[[Entry], IO[bytes]]) -> None:
        """Writes a member by hand, since `tarfile` cannot write a sparse file."""
        assert self._tar.fileobj is not None
        named = entry._replace(path=f"{name}/{entry.path}")
        for chunk in member_for(named, lambda _: open_entry(entry), keep_holes=True):
            self._tar.fileobj.write(chunk)
            self._tar.offset += len(chunk)

    def _add_stored(self, key: str) -> bool:
        try:
            size, file = self._storage.size(key), self._storage.open(key)
        except FileNotFoundError:
            return False
        with file:
            self._add(key, file, size=size)
        return True

    def _add_read(self, name: str, size: int, read: Callable[[int, int], bytes], **facts: Any) -> None:
        content = _FixedSizeReader(read, size)
        self._add(name, io.BufferedReader(content, min(size + 1, _CHUNK)), size=size, **facts)
        if content.is_short:
            warn(f"{name} shrank while it was read, so its copy is not whole")

    def _add(self, name: str, content: IO[bytes], **facts: Any) -> None:
        member = tarfile.TarInfo(name)
        for fact, value in ({"mtime": time.time(), "mode": 0o600} | facts).items():
            setattr(member, fact, value)
        self._tar.addfile(member, content)
        # `tarfile` would otherwise keep every member in memory.
        self._tar.members.clear()  # type: ignore[attr-defined]


def _name_of(task: Any) -> str:
    return f"{task.role}-{task.replica}"


def _folders(connection: Connection, accounts: Accounts) -> Iterator[tuple[Path, FolderSource]]:
    """Yields the folders of checkpoints and of open jobs' outputs, each with the root that it lies under."""
    job: Any
    for job in contents.all_jobs(connection):
        paths = accounts.layout(job)
        yield paths.root, FolderSource(paths.checkpoints(job.id), is_foreign=bool(job.unix_user))
    for job in contents.tasks_of_open_jobs(connection):
        paths = accounts.layout(job)
        folder = paths.outputs(job.id, job.attempt, _name_of(job))
        yield paths.root, FolderSource(folder, is_foreign=bool(job.unix_user))
