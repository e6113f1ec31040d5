"""Reads CSV files as spreadsheets save them: any separator, a title above the header, local numbers."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from operator import length_hint
from pathlib import Path

from rota.errors import InvalidInput, TooLarge
from rota.text import format_bytes, quote, suggest

MAX_BYTES = 256 * 1024**2
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_GROUPING = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_MARK = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?", re.ASCII)
    for mark, other in (".,", ",.")
}
_ANSWERS = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)


class Sheet:
    def __init__(
        self, path: Path, required: Sequence[str], optional: Sequence[str], *, numeric: Sequence[str]
    ) -> None:
        self.path, self._text, self._numeric = path, _read(path), numeric
        self._separator, self._header_line, self._header = self._find_header(required)
        self._least_width = max(map(self._header.index, required)) + 1
        known = (*required, *optional)
        for name in known:
            if self._header.count(name) > 1:
                raise InvalidInput(f"{path}:{self._header_line}: two columns are named {name}; keep one")
        self.warnings = [
            f"{path}: the column {quote(name)} is ignored; {suggest(name, known, 'columns')}"
            for name in self._header
            if name and name not in known
        ][:10]

    def __iter__(self) -> Iterator["Row"]:
        names, width = self._header, len(self._header)
        for line, cells in self._records(self._separator):
            if line <= self._header_line or not any(cells):
                continue
            where = f"{self.path}:{line}"
            if any(cells[width:]):
                advice = "quote a value that holds the separator"
                raise InvalidInput(f"{where}: has more values than the header has columns; {advice}")
            if len(cells) < self._least_width:
                last = names[self._least_width - 1]
                raise InvalidInput(f"{where}: ends before the column {last}; complete or remove it")
            if _column_name(cells[0]) != names[0] or list(map(_column_name, cells[:width])) != names:
                yield Row(self, line, dict(zip(names, cells, strict=False)))

    def decimal_mark(self, text: str) -> str:
        """Returns the decimal mark of a number in this file. Raises ValueError if it is ambiguous."""
        if not _EITHER.fullmatch(text):
            return "." if _WITH_MARK["."].fullmatch(text) else ","
        if len(self._marks_in_use) == 1:
            return min(self._marks_in_use)
        if "." in text and self._separator != ";" and not self._marks_in_use:
            return "."
        whole, fraction = re.sub("[.,]", "", text), text.replace(",", ".")
        raise ValueError(f"{quote(text)} could be {whole} or {fraction}0; write one of those")

    @cached_property
    def _marks_in_use(self) -> set[str]:
        """Returns the decimal marks of the numbers that can be read in only one way."""
        texts = {_GROUPING.sub("", row.text(column)) for row in self for column in self._numeric}
        readings = ([mark for mark in _WITH_MARK if _WITH_MARK[mark].fullmatch(text)] for text in texts)
        return {marks[0] for marks in readings if len(marks) == 1}

    def _find_header(self, required: Sequence[str]) -> tuple[str, int, list[str]]:
        candidates = [
            (separator, line, list(map(_column_name, cells)))
            for separator in _SEPARATORS
            for line, cells in islice(self._records(separator, leniently=True), _LINES_ABOVE_HEADER)
        ]
        best = max(candidates, key=lambda each: len({*required} & {*each[2]}), default=(",", 1, list[str]()))
        if missing := [name for name in required if name not in best[2]]:
            lacks_all = missing == [*required]
            problem = "no header was found" if lacks_all else f"the header lacks {', '.join(missing)}"
            raise InvalidInput(f"{self.path}: {problem}; it needs the columns {', '.join(required)}")
        return best

    def _records(self, separator: str, *, leniently: bool = False) -> Iterator[tuple[int, list[str]]]:
        text = self._text[: 1024**2] if leniently else self._text
        # An empty last line is a record of its own, unless a quote is still open.
        lines = chain(io.StringIO(text, newline=""), last := iter([""]))
        reader, done = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
        try:
            for cells in reader:
                if cells and not length_hint(last):
                    raise csv.Error("a value runs to the end of the file")
                yield (done := reader.line_num), [cell.strip() for cell in cells]
        except csv.Error as error:
            if not leniently:
                raise InvalidInput(f"{self.path}:{done + 1}: {error}; is a quote left open?") from None


class Row:
    def __init__(self, sheet: Sheet, line: int, cells: dict[str, str]) -> None:
        self._sheet, self._line, self._cells = sheet, line, cells

    def error(self, column: str, problem: str) -> InvalidInput:
        return InvalidInput(f"{self._sheet.path}:{self._line}: {column}: {problem}")

    def text(self, column: str) -> str:
        return self._cells.get(column, "")

    def flag(self, column: str) -> bool | None:
        if (text := self.text(column).lower()) and text not in _ANSWERS:
            raise self.error(column, f"expected true or false, not {quote(text)}")
        return _ANSWERS.get(text)

    def number(
        self, column: str, default: float | None = None, *, least: float = 0, most: float = 1e12
    ) -> float:
        """Returns the column's number, which is required unless there is a default."""
        if not (text := self.text(column)):
            if default is None:
                raise self.error(column, "is empty; give a number")
            return default
        try:
            number = float(text) if text.isascii() and text.isdigit() else self._parse(text)
        except ValueError as error:
            raise self.error(column, str(error)) from None
        if not least <= number <= most:
            raise self.error(column, f"expected a number from {least:,.0f} to {most:,.0f}, not {quote(text)}")
        return number

    def whole(self, column: str, default: int | None = None, *, least: int = 0, most: int) -> int:
        if (number := self.number(column, default, least=least, most=most)) % 1:
            raise self.error(column, f"expected a whole number, not {quote(self.text(column))}")
        return int(number)

    def _parse(self, text: str) -> float:
        mark = self._sheet.decimal_mark(text := _GROUPING.sub("", text))
        if not (_WITH_MARK[mark].fullmatch(text) and re.match(r"[-+]?[.,]?\d", text)):
            return math.nan
        return float(text.replace("," if mark == "." else ".", "").replace(",", "."))


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise TooLarge(f"{path}: larger than the limit of {format_bytes(MAX_BYTES)}; replay a part of it")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None


def _column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))
