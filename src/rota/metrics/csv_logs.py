"""Reads a `metrics.csv`, such as Lightning's: a column for the step, and one for each metric."""

import csv
import math
import re
from collections.abc import Callable
from contextlib import suppress

MAX_ROW = 1024**2
_MAX_LINES_BEFORE_HEADER = 10
_WITH_SEPARATORS = re.compile(r"([-+]?[0-9]++(?:[.,\s][0-9]{3}){0,9}(?:[.,][0-9]++)?)([eE][-+]?[0-9]+)?")
_STEP_COLUMNS = ("step", "epoch")
"""The first of these columns that a file has gives the steps."""


class CsvReader:
    def __init__(self) -> None:
        self.is_unreadable = False
        """The file has no step column, or is not a table at all."""
        self.has_damage = False
        self._names: list[str] = []
        self._separator, self._step_at, self._lines_skipped = ",", 0, 0

    def read(self, data: bytes, add: Callable[[str, float, float], None]) -> int:
        """Returns how many bytes were consumed. A row counts only once its line has ended."""
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        lines = iter(data[:end].decode("utf-8-sig", errors="replace").splitlines())
        try:
            while not self._names and not self.is_unreadable and (line := next(lines, None)) is not None:
                self._try_as_header(line)
            for row in csv.reader(lines, delimiter=self._separator) if self._names else ():
                self._read_row(row, add)
        except csv.Error:
            self.is_unreadable = self.has_damage = True
        self.is_unreadable |= len(data) - end > MAX_ROW
        return end

    def _try_as_header(self, line: str) -> None:
        for separator in ",;\t":
            names = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
            folded = [name.lower() for name in names]
            if len(names) > 1 and (column := next((each for each in _STEP_COLUMNS if each in folded), None)):
                self._names, self._separator, self._step_at = names, separator, folded.index(column)
                return
        self._lines_skipped += 1
        self.is_unreadable = self._lines_skipped > _MAX_LINES_BEFORE_HEADER

    def _read_row(self, row: list[str], add: Callable[[str, float, float], None]) -> None:
        if len(row) != len(self._names):
            self.has_damage |= any(map(str.strip, row))
            return
        if (step := self._number(row[self._step_at])) is None or not math.isfinite(step):
            return
        for at, cell in enumerate(row):
            if cell and at != self._step_at and (value := self._number(cell)) is not None:
                add(self._names[at], step, value)

    def _number(self, cell: str) -> float | None:
        with suppress(ValueError):
            return float(cell)
        if not (written := _WITH_SEPARATORS.fullmatch(cell.strip())):
            return None
        digits, exponent = written.groups("")
        # A file with semicolons between its cells has decimal commas.
        whole, point, fraction = digits.rpartition("," if self._separator == ";" else ".")
        if point and fraction.isdigit() and point not in whole:
            return float(f"{re.sub(r'[^-+0-9]', '', whole)}.{fraction}{exponent}")
        self.has_damage = True
        return None
