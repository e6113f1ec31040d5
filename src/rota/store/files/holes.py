"""Reads and writes files with holes, such as LMDB's, without touching the holes."""

import errno
import io
import os
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest
from typing import IO, Any, NamedTuple, cast

from rota.snapshot.tree import Entry, Extents

CHUNK = 1024**2
_MIN_HOLE_BYTES = 1024**2
"""A file with fewer bytes of holes is stored whole, so that it can be moved and need not be copied."""
_MAX_EXTENTS = 4096


class Content(NamedTuple):
    size: int
    extents: Extents | None
    data: IO[bytes]
    """This stream yields the extents one after the other, or the whole file if there are none."""

    @property
    def ranges(self) -> Extents:
        return [(0, self.size)] if self.extents is None else self.extents

    def chunks(self) -> Iterator[tuple[int, bytes]]:
        """Yields the data with its offsets, or raises EOFError if the file has shrunk.

        No chunk crosses a multiple of CHUNK.
        """
        for offset, length in self.ranges:
            end = offset + length
            while offset < end:
                if not (chunk := self.data.read(min(end - offset, CHUNK - offset % CHUNK))):
                    raise EOFError("a file shrank while it was being read")
                yield offset, chunk
                offset += len(chunk)


class _ZeroFilled(io.RawIOBase):
    def __init__(self, content: Content) -> None:
        self.content = content
        self._extents = iter(content.ranges)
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
    def __init__(self, file: IO[bytes], extents: Extents) -> None:
        self._file, self._extents = file, iter(extents)
        self._offset = self._left = 0

    def read(self, size: int = CHUNK) -> bytes:
        if not self._left:
            self._offset, self._left = next(self._extents, (0, 0))
        data = os.pread(self._file.fileno(), min(size, self._left), self._offset)
        self._offset += len(data)
        self._left -= len(data)
        return data


def as_file(content: Content) -> IO[bytes]:
    """Returns a file that reads like any other, and from which `content_of` gets the content back."""
    return cast(IO[bytes], _ZeroFilled(content))


def content_of(file: IO[bytes], entry: Entry) -> Content:
    """Returns what a freshly opened file holds now. A running task's file may differ from its entry."""
    if isinstance(file, _ZeroFilled):
        return file.content
    if entry.content:
        return Content(entry.size, None, file)
    status = os.fstat(file.fileno())
    if status.st_size - status.st_blocks * 512 < _MIN_HOLE_BYTES:
        return Content(status.st_size, None, file)
    extents = _joined(_data_in(file.fileno(), status.st_size))
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    # A file system that compresses also uses few blocks.
    if status.st_size - sum(length for _, length in extents) < _MIN_HOLE_BYTES:
        return Content(status.st_size, None, file)
    return Content(status.st_size, extents, cast(IO[bytes], _Ranges(file, extents)))


def write(content: Content, file: IO[bytes]) -> None:
    for offset, chunk in content.chunks():
        file.seek(offset)
        file.write(chunk)
    if content.extents is not None:
        file.truncate(content.size)


def are_equal(one: Content, other: Content) -> bool:
    """Compares two files, which may have their holes in different places. It reads no hole."""
    pairs = zip_longest(_nonzero_blocks(one), _nonzero_blocks(other))
    return one.size == other.size and all(ours == theirs for ours, theirs in pairs)


def _nonzero_blocks(content: Content) -> Iterator[tuple[int, bytearray]]:
    for number, chunks in groupby(content.chunks(), key=lambda each: each[0] // CHUNK):
        block = bytearray()
        for offset, chunk in chunks:
            block += bytes(offset % CHUNK - len(block)) + chunk
        if block := block.rstrip(b"\0"):
            yield number, block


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
    while len(joined) > _MAX_EXTENTS:
        fewer = joined[:1]
        for offset, length in joined[1:]:
            start, before = fewer[-1]
            if offset - start - before <= gap:
                fewer[-1] = start, offset + length - start
            else:
                fewer.append((offset, length))
        joined, gap = fewer, gap * 2
    return joined
