"""Reads points out of a task's log."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from rota.metrics import trainer
from rota.metrics.markers import MAX_REPORT, METRIC, VALUE, reports_in, without_colours
from rota.metrics.points import BAR, FOUND, MAX_NAME, MAX_SERIES, REPORTED, TRAINER, Points, Source
from rota.spec.reporting import NUMBER, OPENING, compile_pattern, pattern_of_name, word_before

CONTEXT = trainer.CONTEXT
"""A reader needs this many bytes of the log before a chunk to read that chunk."""

_NAME = rf"[\w./@*-]{{1,{MAX_NAME}}}+"
_PAIR = re.compile(
    rf"[ \t,;]((?:[A-Za-z]{{1,30}}+ ){{0,3}}[\w./@*-][^\s=,;\"']{{0,{MAX_NAME - 1}}}+)=[ \t]{{0,20}}+"
    rf"{OPENING}({NUMBER})(?=[%.]?+(?:$|[\s;)\]\"']|,(?!\d)))"
)
_OTHER_STEP = re.compile(r"[ \t,;]step= {0,20}+(?:(\d{1,3},\d{3}(?![\d.,])|\d{1,15}(?=/))|[\d.]{0,40}+\*)")
"""The pattern matches a step such as `1,000` or `3/10`, or one that was masked."""
_ANY_PAIR = re.compile(rf"""(?<![\w./@*-])(?=[^\W\d]|\*)({_NAME})["']?+[ \t]*+[=:][ \t]*+{OPENING}{NUMBER}""")
_LINE = re.compile(r"([^\r\n]++)(\r(?!\n))?")
_TQDM = re.compile(r"\d%\||(?:it/s|s/it)[,\]]")


class LogReader:
    """Reads one log, a chunk at a time. `state` is plain JSON, from which another reader can resume."""

    def __init__(self, patterns: Sequence[str], objective: str | None, state: dict[str, Any]) -> None:
        self._patterns, self._objective = list(map(compile_pattern, patterns)), objective
        self._state = state
        self._keys: set[str] = set(state.setdefault("keys", []))

    def whole_until(self, data: bytes, start: int) -> int:
        """Returns how far `data` can be read from `start`, given that more may follow it."""
        # A carriage return at the very end may be half of a Windows line end.
        end = max(data.rfind(b"\n", start), data.rfind(b"\r", start, len(data) - 1), start - 1) + 1
        if len(data) - end > 4 * MAX_REPORT:
            return len(data) - MAX_REPORT - len(METRIC) if end == start else end
        return trainer.readable_until(data, start, end)

    def read(self, data: bytes, start: int, end: int) -> dict[str, Points]:
        """Returns the points of `data[start:end]`, by the keys of their sources."""
        found: dict[tuple[str, str], Points] = {}
        for kind, step, pairs in self._reports(data, start, end):
            for name, text in pairs.items():
                if (points := found.get((kind, name))) is None:
                    if not self._admit(Source(kind, name).key):
                        continue
                    points = found[kind, name] = Points()
                points.steps.append(step)
                points.values.append(float(text.replace(",", "")))
        return {Source(*each).key: points for each, points in found.items()}

    def _admit(self, key: str) -> bool:
        if key not in self._keys and len(self._keys) < MAX_SERIES:
            self._keys.add(key)
            self._state["keys"].append(key)
        return key in self._keys

    def _reports(self, data: bytes, start: int, end: int) -> Iterator[tuple[str, float, dict[str, str]]]:
        for step, entries in trainer.reports(data, start, end, self._state.setdefault("trainer", {})):
            yield TRAINER, step, entries
        if not (self._patterns or self._objective or data.find(METRIC.encode(), start, end) >= 0):
            return
        text = without_colours(data[start:end].decode(errors="replace"))
        # A line that is too long to be read in one chunk may have been cut within a number.
        is_cut = end < len(data) and data[end - 1 : end] not in b"\r\n"
        for line, redraw in _LINE.findall(text)[: -1 if is_cut and text[-1:] not in "\r\n" else None]:
            if METRIC in line:
                for report in reports_in(line, METRIC):
                    pairs = dict(_PAIR.findall(report))
                    if "step" not in pairs and (other := _OTHER_STEP.search(report)):
                        pairs = pairs | {"step": other[1]} if other[1] else {}
                    yield REPORTED, _step_in(pairs), pairs
                line = line.partition(METRIC)[0]
            if line and len(line) <= MAX_REPORT:
                yield from self._ordinary(line, bool(redraw))

    def _ordinary(self, line: str, is_redrawn: bool) -> Iterator[tuple[str, float, dict[str, str]]]:
        if pairs := {name: text for each in self._patterns for name, text in each.pairs_in(line).items()}:
            yield REPORTED, _step_in(pairs), pairs
        if self._objective and self._objective in line and VALUE not in line:
            pairs = pattern_of_name(self._objective).pairs_in(line)
            yield BAR if is_redrawn or _TQDM.search(line) else FOUND, math.nan, pairs


def names_in(data: bytes) -> Iterator[str]:
    """Yields the names that stand before numbers in ordinary output, as in `val loss: 0.5`."""
    for line, _ in _LINE.findall(without_colours(data.decode(errors="replace"))):
        if len(line) <= MAX_REPORT and METRIC not in line and VALUE not in line:
            for match in _ANY_PAIR.finditer(line):
                name, at = match[1], match.start()
                while name.count(" ") < 3 and (word := word_before(line, at)):
                    name, at = f"{word} {name}", at - len(word) - 1
                yield name


def _step_in(pairs: dict[str, str]) -> float:
    """Removes the step from `pairs` and returns it, or NaN if there is none."""
    step = float(pairs.pop("step", "nan").replace(",", ""))
    return step if math.isfinite(step) else math.nan
