"""Restores a backup. Files are only ever added, and the database is replaced last, in one transaction."""

import gzip
import hashlib
import json
import os
import shutil
import tarfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, cast

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from rota.backends.local.accounts import Accounts
from rota.backends.local.folders import of_all_tasks
from rota.backends.registry import runs_on_this_machine
from rota.client.partial import scratch_folder
from rota.errors import Conflict, InvalidInput, Unavailable
from rota.home import Home
from rota.lifecycle import attempts, endings
from rota.lifecycle.facts import Ended
from rota.lifecycle.federated.closing import close_attempt as close_federated_attempt
from rota.server import keys, wiring
from rota.server.backups import carrying, layout, warn
from rota.server.settings import Settings
from rota.snapshot.tars import streamed
from rota.snapshot.tree import link_stays_inside
from rota.store import site
from rota.store.backups import contents
from rota.store.backups.copy import is_unused, replace_tables
from rota.store.db.database import Database
from rota.store.db.lease import Leadership, Lease
from rota.store.db.sqlite import Sqlite
from rota.store.files import holes, output_markers
from rota.store.files.disk import private_file, remove_tree
from rota.store.files.layout import blob_key
from rota.store.files.storage import Folder, Storage
from rota.store.files.tars import as_content
from rota.store.files.trees import UNCLAIMED_SECONDS
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import job_transaction, load_jobs
from rota.text import plural, quote

_CHUNK = 1024**2
_ARCHIVE_ERRORS = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
_CONTENT_ERRORS = (DatabaseError, KeyError, TypeError, ValueError)
"""Damage can cause these errors too, since a backup from a pipe is used before its checksum has arrived."""
_Member = tuple[tarfile.TarInfo, IO[bytes]]


class _Damaged(Exception):
    pass


def restore(home: Home, settings: Settings, file: IO[bytes], *, replace: bool, rolls_back: bool) -> str:
    """Restores the backup, and returns a summary for the user. The caller holds the home's lock."""
    database, leadership = wiring.database_of(home, settings)
    with closing(database), scratch_folder(home.path) as scratch:
        try:
            database.migrate()
        except Unavailable as error:
            if settings.database:
                raise
            raise Unavailable(f"{error}; to restore in its place, move {home.database}* away") from None
        _require_idle(database, leadership, replace=replace)
        with _refusing_damage():
            return _restore(home, settings, database, file, scratch, rolls_back=rolls_back)


def require_whole(file: IO[bytes]) -> None:
    """Verifies the archive's checksum first, since a damaged log would stay once it was restored."""
    start = file.tell()
    with _refusing_damage():
        _next(members := _members(file), layout.ABOUT)
        for _ in members:
            pass
    file.seek(start)


@contextmanager
def _refusing_damage(*errors: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (_Damaged, *_ARCHIVE_ERRORS, *errors)
    try:
        yield
    except damage as error:
        raise InvalidInput(f"not a whole backup of Rota ({error}); the database is unchanged") from None


def _require_idle(database: Database, leadership: Leadership, *, replace: bool) -> None:
    with database.read() as connection:
        if isinstance(leadership, Lease) and leadership.is_held_by_another(connection):
            raise Conflict(f"another server uses the database {database.name}; stop every replica first")
        if not (replace or is_unused(connection)):
            raise Conflict(f"the database {database.name} is in use; --replace discards its jobs")
        if running := queries.open_ids(connection, queries.ACTIVE_STATES):
            raise Conflict(f"job {running[0]} still runs here; pause or cancel what runs first")


def _members(file: IO[bytes]) -> Iterator[_Member]:
    with gzip.GzipFile(fileobj=file) as packed:
        yield from streamed(cast(IO[bytes], packed))
        # The checksum is at the very end.
        while packed.read(_CHUNK):
            pass


def _next(members: Iterator[_Member], name: str) -> IO[bytes]:
    if (found := next(members, None)) is None:
        raise _Damaged("it ends too soon")
    member, content = found
    if member.name != name:
        raise _Damaged(f"it has {quote(member.name)} where {name} should be")
    return content


def _restore(
    home: Home, settings: Settings, database: Database, file: IO[bytes], scratch: Path, *, rolls_back: bool
) -> str:
    members = _members(file)
    with _refusing_damage(*_CONTENT_ERRORS):
        about = json.load(_next(members, layout.ABOUT))
        if about["format"] > layout.FORMAT:
            raise InvalidInput(f"the backup was made by Rota {about['rota']}; upgrade Rota to restore it")
    key = _next(members, layout.KEY).read()
    if settings.secret_key_file and keys.key_for(home, settings, fingerprint=None) != key:
        raise InvalidInput(f"`secret_key_file` holds another key; put the backup's {layout.KEY} there")
    with (scratch / layout.DATABASE).open("wb") as unpacked:
        shutil.copyfileobj(_next(members, layout.DATABASE), unpacked, _CHUNK)
    storage = wiring.storage_of(home, settings)
    with closing(Sqlite(scratch / layout.DATABASE)) as copy:
        copy.migrate()
        with _refusing_damage(*_CONTENT_ERRORS), copy.read() as connection:
            if not contents.is_intact(connection):
                raise _Damaged(f"{layout.DATABASE} is damaged")
            marker = wiring.marker_of(site.find(connection, "id") or "")
            is_ahead = carrying.check(database, connection, rolls_back=rolls_back)
            notes = [] if is_ahead else carrying.as_of_the_backup(connection)
            contents.mark_additions(connection, database, storage)
            gone = _FileRestorer(settings, storage, connection, scratch).restore(members)
        if is_ahead:
            notes = carrying.carry_over(database, copy, rolls_back=rolls_back)
        # Only in the site's own storage can the server find out what became of its tasks.
        interrupted = 0 if storage.has(marker) else _interrupt(copy)
        with copy.write() as connection, database.read() as replaced:
            contents.drop_trees_with(connection, gone)
            count = contents.mark_leftovers(replaced, connection)
            until = time.time() + settings.retention + UNCLAIMED_SECONDS
            contents.hold_saved_outputs(storage, connection, until)
            contents.hold_pod_files(storage, connection)
        os.sync()
        wiring.mark(storage, marker)
        with copy.read() as source, database.write() as target:
            replace_tables(source, target)
    if not settings.secret_key_file and private_file(home.secret_key, lambda: key) != key:
        keys.move_away(home)
        private_file(home.secret_key, lambda: key)
    again = f"; {plural(interrupted, 'job')} that ran at the time will start again" if interrupted else ""
    return "\n".join([f"restored {plural(count, 'job')} into {database.name}{again}", *notes])


def _interrupt(copy: Database) -> int:
    now = time.time()
    with job_transaction(copy) as changes:
        active = changes.load(queries.open_ids(changes.connection, queries.ACTIVE_STATES))
        running = [job for job in active if any(task.is_live for task in job.tasks)]
        for job in running:
            lost = "the site was restored from a backup"
            ends = [Ended(job.key_of(task), now, lost=lost, has_outputs=True) for task in job.tasks]
            attempts.observe(job, ends, now)
            close = close_federated_attempt if job.federation_status else endings.close_attempt
            attempts.advance(job, now, close=close)
    return len(running)


class _FileRestorer:
    def __init__(self, settings: Settings, storage: Storage, restored: Connection, scratch: Path) -> None:
        self._settings, self._storage, self._restored, self._scratch = settings, storage, restored, scratch
        self._folders: dict[str, tuple[Path, Path] | None] = {}
        """Each folder maps to its staging path and its final path, or to None if it exists already."""
        self._dated: list[tuple[Path, float]] = []

    def restore(self, members: Iterator[_Member]) -> list[str]:
        """Restores the files, and returns the blobs that the backup lacks."""
        try:
            return self._restore(members)
        finally:
            for partial, _ in filter(None, self._folders.values()):
                remove_tree(partial)

    def _restore(self, members: Iterator[_Member]) -> list[str]:
        gone: list[str] | None = None
        for member, content in members:
            name = member.name
            if name == layout.END:
                gone = json.load(content)["gone"]
            elif member.issparse() and not layout.TASK_FILE.fullmatch(name):
                raise _Damaged(f"{quote(name)} is a sparse file")
            elif layout.LOG.fullmatch(name):
                self._log(name, content)
            elif any(kind.fullmatch(name) for kind in (layout.BLOB, layout.PODS_OUTPUTS, layout.MARKER)):
                self._stored(name, content)
            elif match := layout.TASK_FILE.fullmatch(name):
                self._task_file(member, content, *match.group("job", "folder", "path"))
            else:
                raise _Damaged(f"it has the unknown file {quote(name)}")
        if gone is None:
            raise _Damaged("it ends too soon")
        for path, mtime in self._dated:
            os.utime(path, (mtime, mtime))
        for partial, folder in filter(None, self._folders.values()):
            # An output marker leads to all that the job wrote in the end, which replaces these older files.
            job_folder = folder.parents[1] if folder.name == "outputs" else folder.parent
            if folder.name == "checkpoints" or not self._has_saved(job_folder.name):
                partial.rename(folder)
        return gone

    def _has_saved(self, job_id: str) -> bool:
        marker = output_markers.find(self._storage, job_id)
        return marker is not None and self._storage.has(blob_key(marker.tree))

    def _log(self, key: str, content: IO[bytes]) -> None:
        has, offset = self._storage.log_size(key), 0
        while chunk := content.read(_CHUNK):
            if offset + len(chunk) > has:
                self._storage.write_log(key, offset, chunk)
            offset += len(chunk)

    def _stored(self, key: str, content: IO[bytes]) -> None:
        if self._storage.has(key):
            return
        with (path := self._scratch / "blob").open("wb+") as file:
            shutil.copyfileobj(content, file, _CHUNK)
            file.seek(0)
            blob = layout.BLOB.fullmatch(key)
            if blob and hashlib.file_digest(file, "sha256").hexdigest() != blob[1]:
                raise _Damaged(f"{key} is damaged")
        self._storage.keep({key: path})

    def _task_file(
        self, member: tarfile.TarInfo, content: IO[bytes], job_id: str, folder: str, name: str
    ) -> None:
        if folder not in self._folders:
            self._folders[folder] = self._prepare(job_id, folder)
        if (places := self._folders[folder]) is None:
            return
        path = places[0] / name
        if not path.parent.resolve().is_relative_to(places[0].resolve()) or os.path.lexists(path):
            raise _Damaged(f"{quote(member.name)} leaves its folder, or is there twice")
        if member.isdir():
            path.mkdir(member.mode & 0o777 | 0o700)
            self._dated.append((path, member.mtime))
        elif member.issym() and link_stays_inside(name, member.linkname):
            path.symlink_to(member.linkname)
        else:
            with path.open("wb") as file:
                holes.write(as_content(member, content), file)
            path.chmod(member.mode & 0o777)
            # Scripts often pick the newest checkpoint by its time.
            os.utime(path, (member.mtime, member.mtime))

    def _prepare(self, job_id: str, name: str) -> tuple[Path, Path] | None:
        if not runs_on_this_machine(self._settings.backend) or not isinstance(self._storage, Folder):
            warn(f"{name} is left out, since pods keep their files elsewhere")
            return None
        if not (found := load_jobs(self._restored, [job_id])):
            raise _Damaged(f"it has files of the unknown job {job_id}")
        folder = Accounts(self._settings.local, self._storage.root).prepared_layout(found[0]).root / name
        if os.path.lexists(folder) or (folder.name == "kept" and of_all_tasks(folder.parent)):
            return None
        remove_tree(partial := folder.with_name(f".{folder.name}"))
        partial.mkdir(0o700, parents=True)
        return partial, folder
