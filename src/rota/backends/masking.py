"""Replaces secrets in a task's output. Supervisors load this, so it imports little."""

import heapq
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import accumulate

from rota.backends import spellings
from rota.backends.spellings import COLOUR, MIN_SECRET_BYTES, PART, is_plain, spellings_of
from rota.metrics import markers

MASK = markers.MASK.encode()
_HEAD_PARTS = 3
"""A regular expression finds this many first parts. One for all the parts could take exponential time."""
_ENOUGH_PARTS = 32
"""A secret that breaks off after this many parts is masked that far."""
_MAX_PARTS = 64
"""A text of twice this many parts is masked in pieces, which bounds how often a log's byte is compared."""
_WRAP = re.compile(rb"""( {0,200}+(?:['"\\]|(?<= )[\w.-]{1,60}+:[0-9]{1,6})?\r?\n {0,200}+)(['"\\]?) ?""")
"""The pattern matches a space at which pprint, YAML or Rich broke a line. masks.py has it for pods."""
_UNFINISHED_WRAP = re.compile(
    rb""" {0,200}+(?:['"\\]|(?<= )[\w.-]{1,60}+(?::[0-9]{0,6})?)?\r?(?:\n {0,200}+['"\\]?)?\Z"""
)
_MAX_WRAP_BYTES = 480
_UNFINISHED_COLOUR = re.compile(rb"\x1b(?:\[[0-9;:]{0,40})?\Z")
_MAX_HELD_COLOUR_BYTES = 4096
"""More colour codes than this are written ahead of the held text, or they would be read again and again."""


@lru_cache(maxsize=16_384)
def _spellings_from(part: str, first: bytes) -> list[bytes]:
    return [each for each in spellings_of(part) if each.startswith(first)]


class _Secret:
    def __init__(self, text: str) -> None:
        self._plain, self._parts = text.encode(), PART.findall(text)
        words = {part.encode() for part in self._parts[:_ENOUGH_PARTS] if is_plain(part)}
        self._words = sorted(words, key=len, reverse=True)
        self._spans_lines = "\n" in text or " " in text

    @cached_property
    def _head(self) -> re.Pattern[bytes]:
        choices = (
            b"|".join([*map(re.escape, spellings_of(part)), *([_WRAP.pattern] if part == " " else [])])
            for part in self._parts[:_HEAD_PARTS]
        )
        return re.compile(b"".join(b"(?:%b)" % each for each in choices))

    @cached_property
    def _first_bytes(self) -> set[bytes]:
        return {each[:1] for each in spellings_of(self._parts[0])}

    @cached_property
    def _longest(self) -> int:
        sizes = {part: max(map(len, spellings_of(part))) for part in set(self._parts)}
        sizes[" "] = _MAX_WRAP_BYTES
        return sum(map(sizes.__getitem__, self._parts))

    def may_be_in(self, data: bytes) -> bool:
        return all(word in data for word in self._words)

    def search(self, data: bytes, start: int) -> tuple[int, int] | None:
        while head := self._head.search(data, start):
            at = head.start()
            is_unescaped = data.startswith(self._plain, at) and is_plain(self._parts[-1])
            if end := at + len(self._plain) if is_unescaped else self._follow(data, at)[0]:
                return at, end
            start = at + 1
        return None

    def unfinished_from(self, data: bytes, start: int, line_start: int) -> int:
        """Returns where the end of `data` begins to spell the secret, or else the length of `data`."""
        earliest = len(data)
        if self._spans_lines or line_start < earliest:
            start = max(start, earliest - self._longest, 0 if self._spans_lines else line_start)
            for first in self._first_bytes:
                at = start
                while (at := data.find(first, at, earliest)) >= 0:
                    if self._follow(data, at)[1]:
                        earliest = at
                    at += 1
        return earliest

    def _follow(self, data: bytes, at: int) -> tuple[int, bool]:
        """Returns where a spelling that starts at `at` ends, or 0, and whether more data could move it."""
        ends, is_unfinished, size = {at}, False, len(data)
        for count, part in enumerate(self._parts):
            further: set[int] = set()
            for end in ends:
                if part == " " and count < len(self._parts) - 1:
                    if wrap := _WRAP.match(data, end):
                        further.update((wrap.end(1), wrap.end(2), wrap.end()))
                    is_unfinished = is_unfinished or bool(_UNFINISHED_WRAP.match(data, end))
                for spelling in _spellings_from(part, data[end : end + 1]):
                    if data.startswith(spelling, end):
                        further.add(end + len(spelling))
                    elif size - end < len(spelling) and spelling.startswith(data[end:]):
                        is_unfinished = True
            if not further:
                return max(ends) if count >= _ENOUGH_PARTS else 0, is_unfinished
            # Backslashes and quotes in a row can be read in many ways, and the extremes are the real ones.
            ends = further if len(further) <= 16 else {*sorted(further)[:8], *sorted(further)[-8:]}
        return max(ends), is_unfinished


class _Number(_Secret):
    """Finds a short number, but not within a longer one."""

    def search(self, data: bytes, start: int) -> tuple[int, int] | None:
        found = self._alone.search(data, start)
        return found.span() if found else None

    def unfinished_from(self, data: bytes, start: int, line_start: int) -> int:
        # What follows the number decides whether it is masked.
        within = self._plain + b".0"
        starts = range(max(start, len(data) - len(within) + 1), len(data))
        return next((at for at in starts if within.startswith(data[at:])), len(data))

    @cached_property
    def _alone(self) -> re.Pattern[bytes]:
        return re.compile(rb"(?<![0-9])(?<![0-9]\.)" + re.escape(self._plain) + rb"(?!\.?[0-9])")


def _pieces(text: str) -> list[str]:
    parts = PART.findall(text)
    starts = range(0, max(len(parts) - _MAX_PARTS, 0) + 1, _MAX_PARTS)
    pieces = ["".join(parts[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]
    if len(pieces) == 1:
        return pieces
    # A line may be broken at a space between two pieces.
    stripped = (piece.strip(" ") for piece in pieces)
    return [each for each in stripped if len(each.encode()) >= MIN_SECRET_BYTES]


class _Coloured:
    """Holds output with and without its colour codes. Offsets count the bytes of the plain output."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._pieces = COLOUR.split(data) if b"\x1b" in data else [data]
        self.plain = b"".join(self._pieces[::2])

    @cached_property
    def _code_offsets(self) -> list[int]:
        return list(accumulate(map(len, self._pieces[:-1:2])))

    @cached_property
    def _sizes(self) -> list[int]:
        """Returns, at index n, the total size of the first n codes."""
        return list(accumulate(map(len, self._pieces[1::2]), initial=0))

    def masked(self, start: int, spans: list[tuple[int, int]], end: int) -> tuple[bytes, bytes]:
        """Returns the output from `start` to `end`, and the rest. A span's codes follow its mask."""
        shown = []
        for begin, stop in spans:
            first, last = bisect_right(self._code_offsets, begin), bisect_left(self._code_offsets, stop)
            codes = self._pieces[2 * first + 1 : 2 * last : 2]
            shown += [self._data[start : begin + self._sizes[first]], MASK, *codes]
            start = stop + self._sizes[last]
        cut = len(self._data)
        if end < len(self.plain):
            cut = end + self._sizes[bisect_right(self._code_offsets, end)]
        shown.append(self._data[start:cut])
        rest = self._data[cut:]
        if len(rest) > len(self.plain) - end + _MAX_HELD_COLOUR_BYTES:
            return b"".join([*shown, *COLOUR.findall(rest)]), self.plain[end:]
        return b"".join(shown), rest


class Masker:
    """Replaces secrets in a stream, wherever the writes happen to split them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        texts = dict.fromkeys(piece for text in spellings.texts_to_mask(secrets) for piece in _pieces(text))
        is_number = spellings.SHORT_NUMBER.fullmatch
        self._secrets = [_Number(text) if is_number(text) else _Secret(text) for text in texts]
        self._before = self._held = b""

    @property
    def is_idle(self) -> bool:
        return not self._held

    def feed(self, data: bytes) -> bytes:
        return self._take(data, is_last=False)

    def finish(self) -> bytes:
        return self._take(b"", is_last=True)

    def mask(self, text: str) -> str:
        """Masks a complete text that is not part of the stream."""
        if not self._secrets:
            return text
        output = _Coloured(text.encode(errors="replace"))
        return output.masked(0, *self._spans(output.plain, 0, is_last=True))[0].decode(errors="replace")

    def _take(self, data: bytes, *, is_last: bool) -> bytes:
        if not self._secrets:
            return data
        data, start = self._before + self._held + data, len(self._before)
        code = None if is_last else _UNFINISHED_COLOUR.search(data, max(start, len(data) - 42))
        output = _Coloured(data[: code.start()] if code else data)
        spans, undecided = self._spans(output.plain, start, is_last=is_last)
        masked, rest = output.masked(start, spans, undecided)
        # Bytes that were already written must not become the start of a code.
        self._before = output.plain[max(undecided - 2, 0) : undecided].replace(b"\x1b", b" ")
        self._held = rest + (code[0] if code else b"")
        return masked

    def _spans(self, data: bytes, done: int, *, is_last: bool) -> tuple[list[tuple[int, int]], int]:
        """Finds secrets from `done` on, the leftmost and longest first. Also returns where it had to stop."""
        undecided = len(data) if is_last else self._undecided_from(data, done)
        found: list[tuple[int, int, int]] = []
        spans = []

        def search(number: int) -> None:
            if span := self._secrets[number].search(data, done):
                heapq.heappush(found, (span[0], -span[1], number))

        for number, secret in enumerate(self._secrets):
            if secret.may_be_in(data):
                search(number)
        while found and found[0][0] < undecided:
            start, negated_end, number = heapq.heappop(found)
            if start >= done:
                done = -negated_end
                spans.append((start, done))
                if done > undecided:
                    undecided = self._undecided_from(data, done)
            search(number)
        return spans, undecided

    def _undecided_from(self, data: bytes, start: int) -> int:
        line_start = data.rfind(b"\n") + 1
        return min(secret.unfinished_from(data, start, line_start) for secret in self._secrets)
