"""Shows tables on the whole terminal, and leaves the terminal as it was."""

import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from rota.cli.output.activity import Section
from rota.cli.output.tables import inert

_GAP, _MIN_LAST_COLUMN = 2, 20
_MIN_SPACED_HEIGHT = 20


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, screen=True, auto_refresh=False, redirect_stdout=False)
        self._keys = [sys.stdin.fileno()] if sys.stdin and sys.stdin.isatty() else []
        self._modes = [termios.tcgetattr(each) for each in self._keys]
        self._wake_in, self._wake_out = os.pipe()
        os.set_blocking(self._wake_out, False)

    @contextmanager
    def opened(self) -> Iterator[None]:
        signal.signal(signal.SIGWINCH, lambda *_: self.wake())
        signal.signal(signal.SIGTSTP, lambda *_: self.wake(b"z"))
        for each in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(each, lambda number, _: sys.exit(128 + number))
        try:
            self._enter()
            yield
        finally:
            self._leave()

    def wake(self, why: bytes = b".") -> None:
        """Ends `wait`. Any thread or signal handler may call it."""
        with suppress(BlockingIOError):
            os.write(self._wake_out, why)

    def wait(self, seconds: float) -> bool:
        """Returns false if the user wants to quit."""
        for ready in select.select([self._wake_in, *self._keys], [], [], seconds)[0]:
            read = os.read(ready, 1024)
            if ready != self._wake_in and (not read or b"q" in read.lower()):
                return False
            if ready == self._wake_in and b"z" in read:
                self._leave()
                os.kill(os.getpid(), signal.SIGSTOP)
                self._enter()
        return True

    def show(self, headline: str, problem: str | None, sections: Sequence[Section]) -> None:
        width, height = self._console.size = self._size()
        hint = Text(inert(problem), "bold yellow") if problem else Text("Press q to quit.", "dim")
        lines = [Text(inert(headline), "bold"), hint]
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        spacer = [""] if height >= _MIN_SPACED_HEIGHT else []
        headings = len(lines) + len(sections) + len(spacer) * (len(sections) - 1)
        heights = _shares([each.total for each in sections], height - headings)
        parts: list[RenderableType] = [*lines]
        for at, (section, rows) in enumerate(zip(sections, heights, strict=True)):
            parts += [*(spacer if at else []), *_table(section, width, rows)]
        self._live.update(Group(*parts), refresh=True)

    def _size(self) -> tuple[int, int]:
        """Asks the terminal first, since an exported COLUMNS does not follow a resize."""
        columns, lines = os.get_terminal_size(sys.stdout.fileno())
        return columns or 80, lines or 24

    def _enter(self) -> None:
        for each in self._keys:
            tty.setcbreak(each, termios.TCSANOW)
        self._live.start()

    def _leave(self) -> None:
        # After a hang-up, there is no terminal left to restore.
        with suppress(OSError, termios.error):
            for each, modes in zip(self._keys, self._modes, strict=True):
                termios.tcsetattr(each, termios.TCSAFLUSH, modes)
            self._live.stop()


def _shares(wanted: Sequence[int], lines: int) -> list[int]:
    """Divides the lines equally, and hands on what a short table does not need."""
    shares = [0] * len(wanted)
    for left, at in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[at] = min(wanted[at], max(lines // (len(wanted) - left), 1))
        lines -= shares[at]
    return shares


def _table(section: Section, width: int, lines: int) -> Iterator[RenderableType]:
    shown = section.rows[: lines if lines == section.total else lines - 1]
    cells = [["-" if cell is None else inert(cell) for cell in row] for row in shown]
    columns = {title: [row[at] for row in cells] for at, title in enumerate(section.header)}
    widths = {title: max(map(cell_len, [title, *column])) for title, column in columns.items()}
    last = section.header[-1]
    widths[last] = min(widths[last], _MIN_LAST_COLUMN)
    for title in section.optional:
        if sum(widths.values()) + _GAP * (len(widths) - 1) > width:
            del widths[title], columns[title]
    layout = (Column(title, no_wrap=True, ratio=1 if title == last else None) for title in columns)
    table = Table(
        *layout, box=None, expand=True, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="reverse"
    )
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row))
    yield table
    if more := section.total - len(shown):
        yield Text(f"… {more:,} more", "dim", no_wrap=True)
