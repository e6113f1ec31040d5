"""Reads and writes files with holes, such as LMDB's, without touching the holes."""

import errno
import io
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple, cast

from rota.snapshot.tree import Entry, Extents

PIECE = 1024**2
_LEAST_HOLES = 1024**2
"""A file with fewer bytes of holes is stored whole, so that it can be moved and need not be copied."""
_MOST_EXTENTS = 4096


class Content(NamedTuple):
    size: int
    extents: Extents | None
    data: IO[bytes]
    """It gives the extents one after the other, or else the whole file."""

    def pieces(self) -> Iterator[bytes]:
        """Exactly as many bytes as it states. It raises EOFError if the file has shrunk."""
        left = self.size if self.extents is None else sum(length for _, length in self.extents)
        while left:
            if not (piece := self.data.read(min(left, PIECE))):
                raise EOFError("a file shrank while it was being read")
            left -= len(piece)
            yield piece


class _Filled(io.RawIOBase):
    """The whole of a file, with zeros in its holes."""

    def __init__(self, content: Content) -> None:
        self.content = content
        self._extents = iter([(0, content.size)] if content.extents is None else content.extents)
        self._position = self._start = self._end = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._position >= self._end and self._position < self.content.size:
            self._start, length = next(self._extents, (self.content.size, 0))
            self._end = self._start + length
        if self._position < self._start:
            data = bytes(min(len(buffer), self._start - self._position))
        else:
            data = self.content.data.read(min(len(buffer), self._end - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self.content.data.close()
        super().close()


class _Ranges(io.RawIOBase):
    """Only these extents of a file on this machine."""

    def __init__(self, file: IO[bytes], extents: Extents) -> None:
        self._file, self._extents = file, iter(extents)
        self._offset = self._left = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left:
            self._offset, self._left = next(self._extents, (0, 0))
        data = os.pread(self._file.fileno(), min(len(buffer), self._left), self._offset)
        buffer[: len(data)] = data
        self._offset += len(data)
        self._left -= len(data)
        return len(data)


def as_file(content: Content) -> IO[bytes]:
    """A file that reads like any other, and from which `content_of` gets the content back."""
    return cast(IO[bytes], _Filled(content))


def content_of(file: IO[bytes], entry: Entry) -> Content:
    """What a file that was just opened holds now, which for a running task's may differ from its entry."""
    if isinstance(file, _Filled):
        return file.content
    if entry.content:
        return Content(entry.size, None, file)
    status = os.fstat(file.fileno())
    if status.st_size - status.st_blocks * 512 < _LEAST_HOLES:
        return Content(status.st_size, None, file)
    extents = _joined(_data_in(file.fileno(), status.st_size))
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    # A file system that compresses also uses few blocks.
    if status.st_size - sum(length for _, length in extents) < _LEAST_HOLES:
        return Content(status.st_size, None, file)
    return Content(status.st_size, extents, cast(IO[bytes], _Ranges(file, extents)))


def write(content: Content, file: IO[bytes]) -> None:
    for offset, length in [(0, content.size)] if content.extents is None else content.extents:
        file.seek(offset)
        for piece in Content(length, None, content.data).pieces():
            file.write(piece)
    if content.extents is not None:
        file.truncate(content.size)


def _data_in(descriptor: int, size: int) -> Iterator[tuple[int, int]]:
    end = 0
    while end < size:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        end = min(os.lseek(descriptor, start, os.SEEK_HOLE), size)
        if start < end:
            yield start, end - start


def _joined(extents: Iterable[tuple[int, int]]) -> Extents:
    """Fills in the smallest holes, so that a tree's list of files stays small."""
    joined, gap = list(extents), 4096
    while len(joined) > _MOST_EXTENTS:
        fewer = joined[:1]
        for offset, length in joined[1:]:
            start, before = fewer[-1]
            if offset - start - before <= gap:
                fewer[-1] = start, offset + length - start
            else:
                fewer.append((offset, length))
        joined, gap = fewer, gap * 2
    return joined
