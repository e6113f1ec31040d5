"""Stores files in an S3 bucket.

An object cannot grow, so a log is a folder of segments, each named by the offset at which it ends. The
last one is replaced by a longer one under a new name. The largest name is then the size, and a late writer
cannot undo it.
"""

import io
import os
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from rota.store.db.batches import in_batches
from rota.text import format_bytes

SEGMENT = 1024**2
_MAX_CACHED_SIZES = 4096
_UPLOADERS, _UPLOAD_BATCH = 8, 2000
_MAX_PARTS = 10_000
_MIN_PART_BYTES, _MAX_PART_BYTES = 5 * 1024**2, 5 * 1024**3
_UPLOADS = "uploads"
"""This folder has a note with the key of each multipart upload, from before its start until its end."""


def part_size(size: int) -> int:
    """Returns the smallest part, in whole MiB, with which S3 takes a file of this size."""
    part = max(-(-size // (_MAX_PARTS * 1024**2)) * 1024**2, _MIN_PART_BYTES)
    if part > _MAX_PART_BYTES:
        limit = format_bytes(_MAX_PARTS * _MAX_PART_BYTES)
        raise OSError(f"S3: a file of {format_bytes(size)} is larger than {limit}, the most that it takes")
    return part


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(f"S3: {str(error).splitlines()[0]}") from None


class _Download(io.RawIOBase):
    """Asks for a range at a time, so that a slow reader holds no request open."""

    def __init__(self, store: S3Store, key: str) -> None:
        self._file = obstore.open_reader(store, key, buffer_size=4 * SEGMENT)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_errors():
            data = bytes(self._file.read(min(len(buffer), self._file.size - self._file.tell())))
        buffer[: len(data)] = data
        return len(data)


class Bucket:
    linger = 0.25
    is_local = False

    def __init__(self, url: str, endpoint: str | None = None) -> None:
        """Credentials and the region come from the usual AWS_* variables."""
        options: Any = {"endpoint": endpoint} if endpoint else {}
        with _as_os_errors():
            self._store = S3Store.from_url(
                url,
                client_options={"allow_http": True, "timeout": timedelta(minutes=5)},
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)},
                **options,
            )
        self._sizes: OrderedDict[str, int] = OrderedDict()
        self._sending_large_parts = threading.Lock()

    @_as_os_errors()
    def has(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._store.head(key))
        return False

    @_as_os_errors()
    def size(self, key: str) -> int:
        return self._store.head(key)["size"]

    @_as_os_errors()
    def open(self, key: str) -> IO[bytes]:
        return io.BufferedReader(_Download(self._store, key))

    @_as_os_errors()
    def keep(self, files: Mapping[str, Path]) -> None:
        with ThreadPoolExecutor(_UPLOADERS) as pool:
            # The files go in batches, since a future for each would fill the memory.
            for keys in in_batches(files, _UPLOAD_BATCH):
                list(pool.map(lambda key: self._upload(key, files[key]), keys))

    @_as_os_errors()
    def abort_uploads(self, idle_since: float) -> None:
        """Deletes the parts that an interrupted upload has left. S3 would keep them, unlisted, for ever."""
        for page in self._store.list(_UPLOADS):
            for note in (each["path"] for each in page if each["last_modified"].timestamp() < idle_since):
                from rota.store.files.s3_parts import abort_idle

                with suppress(FileNotFoundError):
                    if abort_idle(self._store, bytes(self._store.get(note).bytes()).decode(), idle_since):
                        self.delete(note)

    @_as_os_errors()
    def put(self, key: str, data: bytes) -> None:
        self._store.put(key, data)

    @_as_os_errors()
    def names_in(self, folder: str) -> list[str]:
        return [key.rpartition("/")[2] for key in self._keys_under(folder)]

    @_as_os_errors()
    def names_starting(self, prefix: str) -> list[str]:
        top = self._store.list_with_delimiter()["objects"]
        return sorted(entry["path"] for entry in top if entry["path"].startswith(prefix))

    @_as_os_errors()
    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(key)

    @_as_os_errors()
    def delete_folder(self, folder: str) -> None:
        if keys := self._keys_under(folder):
            self._store.delete(keys)

    @_as_os_errors()
    def log_size(self, key: str) -> int:
        # Listing starts at the last size seen, so its cost does not grow with the log.
        known = self._sizes.pop(key, 0)
        later = self._keys_under(key, _segment(key, known))
        size = self._sizes[key] = max((int(name.rpartition("/")[2]) for name in later), default=known)
        if len(self._sizes) > _MAX_CACHED_SIZES:
            self._sizes.popitem(last=False)
        return size

    @_as_os_errors()
    def read_log(self, key: str, offset: int, limit: int) -> bytes:
        end, chunks = offset + limit, []
        size = self._sizes.get(key, 0)
        if size < end:
            size = self.log_size(key)
        while offset < min(end, size):
            start = offset - offset % SEGMENT
            last = min(start + SEGMENT, size)
            segment = _segment(key, last)
            try:
                chunk = self._store.get_range(segment, start=offset - start, end=min(end, last) - start)
            except FileNotFoundError:
                # A longer segment has just taken its place.
                before, size = size, self.log_size(key)
                if size == before:
                    raise
            else:
                chunks.append(bytes(chunk))
                offset += len(chunk)
        return b"".join(chunks)

    def write_log(self, key: str, offset: int, data: bytes) -> None:
        start = offset - offset % SEGMENT
        if len(before_it := self.read_log(key, start, offset - start)) < offset - start:
            raise OSError(f"S3: {key} is shorter than what was written to it")
        data = before_it + data
        if start + len(data) <= (before := self._sizes.get(key, 0)):
            return
        for at in range(0, len(data), SEGMENT):
            self.put(_segment(key, start + min(at + SEGMENT, len(data))), data[at : at + SEGMENT])
        self._sizes[key] = start + len(data)
        if before % SEGMENT:
            self.delete(_segment(key, before))

    def sync_log(self, key: str) -> None:
        """Does nothing, since every write is already durable."""

    def _upload(self, key: str, file: Path) -> None:
        part = part_size(size := file.stat().st_size)
        if size <= part:
            self._store.put(key, file, use_multipart=False)
            return
        # Parts in flight are held in memory, so large ones go one at a time.
        is_large = part > _MIN_PART_BYTES
        with self._sending_large_parts if is_large else nullcontext():
            self._store.put(note := f"{_UPLOADS}/{os.urandom(8).hex()}", key.encode())
            self._store.put(key, file, chunk_size=part, max_concurrency=1 if is_large else 2)
        self.delete(note)

    def _keys_under(self, folder: str, after: str | None = None) -> list[str]:
        return [entry["path"] for page in self._store.list(folder, offset=after) for entry in page]


def _segment(key: str, end: int) -> str:
    return f"{key}/{end:016d}"
