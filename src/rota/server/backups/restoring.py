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
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from sqlalchemy import Connection, delete, insert, select
from sqlalchemy.exc import DatabaseError

from rota.backends.local.accounts import Accounts
from rota.backends.local.folders import of_all_tasks
from rota.client.partial import scratch_folder
from rota.errors import Conflict, InvalidInput, Unavailable
from rota.home import Home
from rota.lifecycle import attempts
from rota.lifecycle.facts import Ended
from rota.server import wiring
from rota.server.backups import carrying, layout, warn
from rota.server.settings import Settings
from rota.snapshot.tars import streamed
from rota.snapshot.tree import link_stays_inside
from rota.store import holes, purge, queries, receipts, site
from rota.store.copying import is_unused, replace_tables
from rota.store.database import Database, upsert
from rota.store.disk import private_file, remove_tree
from rota.store.jobs import changing, in_batches, load_jobs
from rota.store.layout import blob_key, job_key, saved_key
from rota.store.lease import Leadership, Lease
from rota.store.sqlite import Sqlite
from rota.store.storage import Folder, Storage
from rota.store.stored import entries_of
from rota.store.sweeping import on_blobs
from rota.store.tables import jobs, purged_jobs, tree_blobs, trees
from rota.store.tars import as_content
from rota.store.trees import UNCLAIMED_SECONDS, held_by, hold_for, let_go, list_blobs, unsettle
from rota.text import plural, quote

_PIECE = 1024**2
_BADLY_PACKED = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
_BADLY_FILLED = (DatabaseError, KeyError, TypeError, ValueError)
"""From a pipe, each file is used before the checksum has come."""
_Member = tuple[tarfile.TarInfo, IO[bytes]]


class _Damaged(Exception):
    pass


def restore(home: Home, settings: Settings, file: IO[bytes], *, replace: bool, rolls_back: bool) -> str:
    """Returns what it did, in words. The caller holds the home's lock."""
    database, leadership = wiring.database_of(home, settings)
    with closing(database), scratch_folder(home.path) as scratch:
        try:
            database.migrate()
        except Unavailable as error:
            if settings.database:
                raise
            raise Unavailable(f"{error}; to restore in its place, move {home.database}* away") from None
        _require_room(database, leadership, replace=replace)
        with _refusing_damage():
            return _restore(home, settings, database, _members(file), scratch, rolls_back=rolls_back)


def require_whole(file: IO[bytes]) -> None:
    """Its checksum comes last, and a damaged log that was restored before that would stay."""
    start = file.tell()
    with _refusing_damage():
        _next(members := _members(file), layout.ABOUT)
        for _ in members:
            pass
    file.seek(start)


@contextmanager
def _refusing_damage(*signs: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (_Damaged, *_BADLY_PACKED, *signs)
    try:
        yield
    except damage as error:
        raise InvalidInput(f"not a whole backup of Rota ({error}); the database is unchanged") from None


def _require_room(database: Database, leadership: Leadership, *, replace: bool) -> None:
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
        while packed.read(_PIECE):
            pass


def _next(members: Iterator[_Member], name: str) -> IO[bytes]:
    if (found := next(members, None)) is None:
        raise _Damaged("it ends too soon")
    member, content = found
    if member.name != name:
        raise _Damaged(f"it has {quote(member.name)} where {name} should be")
    return content


def _restore(
    home: Home,
    settings: Settings,
    database: Database,
    members: Iterator[_Member],
    scratch: Path,
    *,
    rolls_back: bool,
) -> str:
    with _refusing_damage(*_BADLY_FILLED):
        about = json.load(_next(members, layout.ABOUT))
        if about["format"] > layout.FORMAT:
            raise InvalidInput(f"the backup was made by Rota {about['rota']}; upgrade Rota to restore it")
    key = _next(members, layout.KEY).read()
    if settings.secret_key_file and wiring.key_of(home, settings) != key:
        raise InvalidInput(f"`secret_key_file` holds another key; put the backup's {layout.KEY} there")
    with (scratch / layout.DATABASE).open("wb") as file:
        shutil.copyfileobj(_next(members, layout.DATABASE), file, _PIECE)
    storage = wiring.storage_of(home, settings)
    with closing(Sqlite(scratch / layout.DATABASE)) as copy:
        copy.migrate()
        with _refusing_damage(*_BADLY_FILLED), copy.read() as connection:
            if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
                raise _Damaged(f"{layout.DATABASE} is damaged")
            marker = wiring.marker_of(site.find(connection, "id") or "")
            is_ahead = carrying.check(database, connection, rolls_back=rolls_back)
            notes = [] if is_ahead else carrying.as_of_the_backup(connection)
            _note_additions(connection, database, storage)
            gone = _Files(settings, storage, connection, scratch).take(members)
        if is_ahead:
            notes = carrying.carry_over(database, copy, rolls_back=rolls_back)
        # Only in the site's own storage can the server find out what became of its tasks.
        interrupted = 0 if storage.has(marker) else _interrupt(copy)
        with copy.write() as connection, database.read() as replaced:
            for batch in in_batches(gone):
                holding = select(tree_blobs.c.tree).where(tree_blobs.c.blob.in_(batch))
                connection.execute(delete(trees).where(trees.c.digest.in_(holding)))
            count = _note_leftovers(replaced, connection)
            _hold_saved_outputs(storage, connection, time.time() + settings.retention + UNCLAIMED_SECONDS)
            _hold_what_pods_saved(storage, connection)
        os.sync()
        wiring.mark(storage, marker)
        with copy.read() as source, database.write() as target:
            replace_tables(source, target)
    if not settings.secret_key_file and private_file(home.secret_key, lambda: key) != key:
        home.secret_key.replace(home.secret_key.with_suffix(".key.replaced"))
        private_file(home.secret_key, lambda: key)
    again = f"; {plural(interrupted, 'job')} that ran at the time will start again" if interrupted else ""
    return "\n".join([f"restored {plural(count, 'job')} into {database.name}{again}", *notes])


def _interrupt(copy: Database) -> int:
    now = time.time()
    with changing(copy) as changes:
        active = changes.load(queries.open_ids(changes.connection, queries.ACTIVE_STATES))
        running = [job for job in active if any(task.is_live for task in job.tasks)]
        for job in running:
            lost = "the site was restored from a backup"
            ends = [Ended(job.key_of(task), now, lost=lost, has_outputs=True) for task in job.tasks]
            attempts.observe(job, ends, now)
            attempts.advance(job, now)
    return len(running)


def _note_additions(restored: Connection, database: Database, storage: Storage) -> None:
    """Has the server delete what this restore adds, if it stays with its database because the restore stops.

    Files that are there already are not noted, since they may be those of another database.
    """
    tree = f"restore-{os.urandom(6).hex()}"
    blobs = select(tree_blobs.c.blob).distinct().execution_options(yield_per=2000)
    for batch in restored.scalars(blobs).partitions():
        missing = [
            blob for blob, has in zip(batch, on_blobs(storage, storage.has, batch), strict=True) if not has
        ]
        if missing:
            with database.write() as connection:
                connection.execute(insert(tree_blobs), [{"tree": tree, "blob": blob} for blob in missing])
                unsettle(connection, [tree], time.time())
    for batch in in_batches(restored.scalars(select(jobs.c.id)), 2000):
        new = {id for id in batch if not storage.names_in(job_key(id))}
        with database.write() as connection:
            known = connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(new)))
            purge.begin(connection, list(new - set(known)))


def _note_leftovers(replaced: Connection, restored: Connection) -> int:
    """Has the server purge the files of what is replaced. Returns how many jobs there will be."""
    kept = set(restored.scalars(select(jobs.c.id)))
    for batch in in_batches([each for each in replaced.scalars(select(jobs.c.id)) if each not in kept]):
        restored.execute(upsert(restored, purged_jobs), [{"id": each} for each in batch])
    for rows in replaced.execute(select(tree_blobs).execution_options(yield_per=500)).mappings().partitions():
        restored.execute(upsert(restored, tree_blobs), [dict(row) for row in rows])
        unsettle(restored, [row["tree"] for row in rows], time.time())
    return len(kept)


def _hold_saved_outputs(storage: Storage, restored: Connection, until: float) -> None:
    """Those of jobs that have ended since the backup, and will claim them when they end once more."""
    for job_id in restored.scalars(select(jobs.c.id).where(jobs.c.ended_at.is_(None))).all():
        if receipt := receipts.find(storage, job_id):
            with suppress(FileNotFoundError):
                list_blobs(restored, receipt.tree, receipt.entries(), until)


def _hold_what_pods_saved(storage: Storage, restored: Connection) -> None:
    """In the site's own storage, open jobs may have saved more since the backup."""
    for job_id in restored.scalars(
        select(jobs.c.id).where(jobs.c.ended_at.is_(None), jobs.c.attempt > 0)
    ).all():
        with suppress(FileNotFoundError), storage.open(saved_key(job_id)) as file:
            saved: dict[str, str] = json.load(file)
            for digest in saved.values():
                list_blobs(restored, digest, entries_of(storage, digest), time.time())
            let_go(
                restored,
                job_id,
                [name for name in held_by(restored, job_id) if name[0].isdigit()],
                time.time(),
            )
            hold_for(restored, job_id, saved, time.time())


class _Files:
    def __init__(self, settings: Settings, storage: Storage, restored: Connection, scratch: Path) -> None:
        self._settings, self._storage, self._restored, self._scratch = settings, storage, restored, scratch
        self._folders: dict[str, tuple[Path, Path] | None] = {}
        """Where each is put together and where it belongs, or None if it is there already."""
        self._dated: list[tuple[Path, float]] = []

    def take(self, members: Iterator[_Member]) -> list[str]:
        """Returns the blobs that the backup lacks."""
        try:
            return self._take(members)
        finally:
            for partial, _ in filter(None, self._folders.values()):
                remove_tree(partial)

    def _take(self, members: Iterator[_Member]) -> list[str]:
        gone: list[str] | None = None
        for member, content in members:
            name = member.name
            if name == layout.END:
                gone = json.load(content)["gone"]
            elif member.issparse() and not layout.WRITTEN.fullmatch(name):
                raise _Damaged(f"{quote(name)} is a sparse file")
            elif layout.LOG.fullmatch(name):
                self._log(name, content)
            elif any(kind.fullmatch(name) for kind in (layout.BLOB, layout.PODS_OUTPUTS, layout.RECORD)):
                self._stored(name, content)
            elif match := layout.WRITTEN.fullmatch(name):
                self._written(member, content, *match.group("job", "folder", "path"))
            else:
                raise _Damaged(f"it has the unknown file {quote(name)}")
        if gone is None:
            raise _Damaged("it ends too soon")
        for path, mtime in self._dated:
            os.utime(path, (mtime, mtime))
        for partial, folder in filter(None, self._folders.values()):
            # The receipt leads to all that the job came to write, of which these are only the beginning.
            job_folder = folder.parents[1] if folder.name == "outputs" else folder.parent
            if folder.name == "checkpoints" or not self._has_saved(job_folder.name):
                partial.rename(folder)
        return gone

    def _has_saved(self, job_id: str) -> bool:
        receipt = receipts.find(self._storage, job_id)
        return receipt is not None and self._storage.has(blob_key(receipt.tree))

    def _log(self, key: str, content: IO[bytes]) -> None:
        has, offset = self._storage.log_size(key), 0
        while piece := content.read(_PIECE):
            if offset + len(piece) > has:
                self._storage.write_log(key, offset, piece)
            offset += len(piece)

    def _stored(self, key: str, content: IO[bytes]) -> None:
        if self._storage.has(key):
            return
        with (path := self._scratch / "blob").open("wb+") as file:
            shutil.copyfileobj(content, file, _PIECE)
            file.seek(0)
            if (blob := layout.BLOB.fullmatch(key)) and hashlib.file_digest(
                file, "sha256"
            ).hexdigest() != blob[1]:
                raise _Damaged(f"{key} is damaged")
        self._storage.keep({key: path})

    def _written(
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
        if self._settings.backend != "local" or not isinstance(self._storage, Folder):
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
