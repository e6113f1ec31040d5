"""Storage in an S3 bucket.

An object cannot grow, so a log is a folder of segments, each named by the offset at which it ends. The
last one is replaced by a longer one under a new name. The largest name is then the size, and a late writer
cannot undo it.
"""

import io
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

SEGMENT = 1024**2
_REMEMBERED_LOGS = 4096
_UPLOADERS = 8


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
    is_near = False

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
            list(pool.map(lambda key: self._store.put(key, files[key], max_concurrency=2), files))

    @_as_os_errors()
    def put(self, key: str, data: bytes) -> None:
        self._store.put(key, data)

    @_as_os_errors()
    def names_in(self, folder: str) -> list[str]:
        return [key.rpartition("/")[2] for key in self._keys_under(folder)]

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
        if len(self._sizes) > _REMEMBERED_LOGS:
            self._sizes.popitem(last=False)
        return size

    @_as_os_errors()
    def read_log(self, key: str, offset: int, limit: int) -> bytes:
        end, pieces = offset + limit, []
        size = self._sizes.get(key, 0)
        if size < end:
            size = self.log_size(key)
        while offset < min(end, size):
            start = offset - offset % SEGMENT
            last = min(start + SEGMENT, size)
            try:
                piece = self._store.get_range(
                    _segment(key, last), start=offset - start, end=min(end, last) - start
                )
            except FileNotFoundError:
                # A longer segment has just taken its place.
                before, size = size, self.log_size(key)
                if size == before:
                    raise
            else:
                pieces.append(bytes(piece))
                offset += len(piece)
        return b"".join(pieces)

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
        """Every write is for good already."""

    def _keys_under(self, folder: str, after: str | None = None) -> list[str]:
        return [entry["path"] for page in self._store.list(folder, offset=after) for entry in page]


def _segment(key: str, end: int) -> str:
    return f"{key}/{end:016d}"
