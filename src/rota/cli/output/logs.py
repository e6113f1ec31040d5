"""Prints several logs as one, prefixing each line with its task's name."""

import codecs
import re
import sys

import click

from rota.client.job import LogChunk

_COLOURS = ("cyan", "green", "magenta", "yellow", "blue")
_REDRAW = re.compile(r"\r(?=[^\r\n])")


class LogPrinter:
    """Prints an unfinished line at once, so that progress bars move, and breaks it only for another task."""

    def __init__(self, *, raw: bool) -> None:
        self.is_raw = raw
        self._decoders: dict[tuple[int, str], codecs.IncrementalDecoder] = {}
        self._colours: dict[str, str] = {}
        self._open_line: tuple[int, str] | None = None
        """The last line of this attempt and task is unfinished."""
        self._after_return = False
        self._interrupted: set[tuple[int, str]] = set()

    def print(self, chunk: LogChunk, *, named: bool) -> None:
        if self.is_raw:
            self._write(chunk.data)
            return
        stream = chunk.attempt, chunk.task
        if stream not in self._decoders:
            self._decoders[stream] = codecs.getincrementaldecoder("utf-8")(errors="replace")
        text = self._decoders[stream].decode(chunk.data)
        if text and stream in self._interrupted:
            self._interrupted.remove(stream)
            text = text.removeprefix("\n")
        if not text:
            return
        if self._open_line != stream:
            self.end_line()
        prefix = self._prefix(chunk) if named or chunk.attempt > 1 else ""
        starts_line = self._open_line is None or (self._after_return and text[0] not in "\r\n")
        self._open_line, self._after_return = None if text.endswith("\n") else stream, text.endswith("\r")
        if prefix:
            text = _REDRAW.sub(lambda _: "\r" + prefix, text[:-1].replace("\n", "\n" + prefix) + text[-1])
        self._write((prefix + text if starts_line else text).encode())

    def end_line(self) -> None:
        if self._open_line is not None:
            self._interrupted.add(self._open_line)
            self._open_line = None
            self._write(b"\n")

    def _prefix(self, chunk: LogChunk) -> str:
        label = f"[{chunk.task}]" if chunk.attempt == 1 else f"[{chunk.task} #{chunk.attempt}]"
        if sys.stdout.isatty():
            colour = self._colours.setdefault(chunk.task, _COLOURS[len(self._colours) % len(_COLOURS)])
            label = click.style(label, fg=colour)
        return label + " "

    def _write(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
