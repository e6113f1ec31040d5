"""Returns a log's last lines as a terminal would show them, so that a progress bar is in its last state.

The log is read backwards. Rows count from the one that the cursor ends on, which is 0. A row is complete
once text is found that was written from its first column, since that covers whatever was drawn before.
"""

import re
from itertools import accumulate, compress
from typing import NamedTuple

from rota.store.files.storage import Storage

_FIRST_BLOCK, _MAX_BLOCK = 16 * 1024, 512 * 1024
_MAX_ROWS_BELOW = 100
_MAX_CODE_BYTES = 16
_UP, _ERASE_ROW = b"\x1b[A", b"\x1b[2K"
_MOVE = re.compile(rb"\x1b\[(\d{0,2})([ABEF])")
_CONTROL = re.compile(rb"(\r|\n|\x1b\[2K|\x1b\[\d{0,2}[ABEF])")
_START_OF_A_CODE = re.compile(rb"[\r\n\x1b]")
_INVISIBLE = re.compile(rb"(?:\x1b\[[0-9;?]{0,40}[mhl]|\x08++)*")
_BLANK = re.compile(rb"(?:\x1b\[[0-9;?]{0,40}[mhlK]|[\x08\r ]++)*")
_DRAWN = rb"\r(?! ++[\r\x1b])(?>(?:[^\r\n\x1b]++|\x1b\[[0-9;]{0,40}[mK])*)"
"""The pattern matches one drawing of a bar. Spaces alone are none: they clear the row for shorter text."""
# tqdm draws a nested bar by going down some rows, and then up again.
_COVERED = re.compile(
    b"|".join(rb"\n{%d}%b(?:\x1b\[A){%d}(?=\n{%d}\r[^\r\n\x1b])" % (n, _DRAWN, n, n) for n in range(5))
)
# In a block's outline, NUL is a move up, LF a move down, CR a write, and `x` any other byte.
_OUTLINE = bytes(byte if byte in b"\0\n\r" else ord("x") for byte in range(256))
_STEPS = bytes.maketrans(b"\0\n\r", b"\xff\x01\x00")
_WRITES = bytes.maketrans(b"\0\n\r", b"\x00\x00\x01")


class Tail(NamedTuple):
    start: int
    text: bytes | None
    """The text is None if the lines exceed the budget."""


def last_lines(storage: Storage, log: str, end: int, lines: int, budget: int, *, continues: bool) -> Tail:
    """With `continues`, the text leaves the cursor where the rest of the log expects it."""
    if not (lines and end):
        return Tail(end, b"")
    screen = _Screen(lines, budget, ends_a_line=storage.read_log(log, end - 1, 1) == b"\n")
    size = _FIRST_BLOCK
    while end and not screen.is_complete:
        start = max(end - size, 0)
        block = storage.read_log(log, start, end - start)
        if start:
            # The block's first bytes may be the end of a code, so they are left to the next one.
            first = _START_OF_A_CODE.search(block)
            cut = first.start() if first else _MAX_CODE_BYTES
            start, block = start + cut, block[cut:]
        end = start + (0 if screen.skip(block) else screen.take(block))
        size = min(size * 2, _MAX_BLOCK)
    text = screen.text(continues=continues)
    return Tail(end, text if text is not None and len(text) <= budget else None)


def without_redraws(data: bytes) -> bytes:
    """Drops each drawing of a bar that the next one covers, for lines that are too many to hold in memory."""
    return _COVERED.sub(b"", data) if b"\r" in data else data


class _Screen:
    def __init__(self, lines: int, budget: int, *, ends_a_line: bool) -> None:
        self._lines, self._budget, self._ends_a_line = lines, budget, ends_a_line
        self._wanted = range(-lines, 0) if ends_a_line else range(1 - lines, 1)
        self._row = self._highest = 0
        self._pieces: dict[int, list[bytes]] = {}
        self._complete: set[int] = set()
        self._has_text = False
        """Something visible was written between here and the next control code."""
        self._is_past_the_top = False

    @property
    def is_complete(self) -> bool:
        has_all_rows = self._budget >= 0 and all(row in self._complete for row in self._wanted)
        return self._is_past_the_top or has_all_rows

    def skip(self, block: bytes) -> bool:
        """Passes over a block that adds nothing, without a step of Python for each of its redraws."""
        if self._has_text and self._is_open(self._row):
            return False
        outline = _outline_of(block)
        rows = list(accumulate(memoryview(outline.translate(_STEPS)).cast("b"), initial=0))
        first = self._row - rows[-1]
        written = set(compress(rows, outline.translate(_WRITES)))
        highest = first + min(rows)
        if highest < self._wanted.start or any(self._is_open(first + row) for row in written):
            return False
        self._row, self._highest, self._has_text = first, min(self._highest, highest), False
        return True

    def take(self, block: bytes) -> int:
        """Returns how many bytes at the block's start lie above the lines that are wanted."""
        left, parts = len(block), _CONTROL.split(block)
        for at in range(len(parts) - 1, -1, -1):
            if at % 2:
                self._undo(parts[at])
            elif parts[at]:
                self._keep(parts[at])
                self._has_text = self._has_text or not _INVISIBLE.fullmatch(parts[at])
            if self._is_past_the_top:
                return left
            left -= len(parts[at])
        return 0

    def text(self, *, continues: bool) -> bytes | None:
        # Each row also takes a newline.
        if self._budget < min(-self._highest, self._lines) - 1 or self._budget < 0:
            return None
        rows = {row: b"".join(reversed(pieces)) for row, pieces in self._pieces.items()}
        last = max((row for row, text in rows.items() if row > 0 and not _BLANK.fullmatch(text)), default=0)
        first = last + 1 - self._lines
        if self._ends_a_line and not last and _BLANK.fullmatch(rows.get(0, b"")):
            first, rows[0] = first - 1, b""
        first = max(first, self._highest)
        text = b"\n".join(rows.get(row, b"") for row in range(first, last + 1))
        return text + _UP * min(last, last - first) if continues else text

    def _is_open(self, row: int) -> bool:
        is_wanted = self._wanted.start <= row <= _MAX_ROWS_BELOW
        return self._budget >= 0 and is_wanted and row not in self._complete

    def _keep(self, piece: bytes) -> None:
        if self._is_open(self._row):
            self._pieces.setdefault(self._row, []).append(piece)
            self._budget -= len(piece)

    def _undo(self, code: bytes) -> None:
        is_at_first_column = not code.endswith((b"A", b"B"))
        if code == _ERASE_ROW or (self._has_text and is_at_first_column):
            if self._is_open(self._row):
                self._complete.add(self._row)
        elif code == b"\r":
            self._keep(code)
        self._has_text = False
        if code == b"\n":
            self._row -= 1
            self._is_past_the_top = self._row < self._wanted.start
        elif move := _MOVE.fullmatch(code):
            self._row += int(move[1] or 1) * (1 if move[2] in b"AF" else -1)
        self._highest = min(self._highest, self._row)


def _outline_of(block: bytes) -> bytes:
    def spelt_out(move: re.Match[bytes]) -> bytes:
        return (b"\0" if move[2] in b"AF" else b"\n") * int(move[1] or 1)

    block = block.replace(b"\0", b"x")
    if b"\x1b" in block:
        block = _MOVE.sub(spelt_out, block.replace(_UP, b"\0").replace(b"\x1b[1A", b"\0"))
    if b"\n" not in block and b"\0" not in block:
        return b"\r"
    block = block.translate(_OUTLINE).replace(b"\nx", b"\n\r").replace(b"\0x", b"\0\r")
    return (b"\r" if block.startswith(b"x") else b"") + block.translate(None, b"x")
