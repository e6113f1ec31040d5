"""Reads the dictionaries that Hugging Face's Trainer prints, such as `{'loss': '0.69', 'epoch': '0.5'}`.

They contain no step. But the Trainer erases its progress bar to print one, and the redrawn bar shows it.
"""

import re
from collections.abc import Iterator

from rota.spec.reporting import NUMBER, OPENING

CONTEXT = 4096
"""A dictionary's progress bar is searched for within this many bytes of it."""
FINISHED = "train_runtime"
"""The Trainer reports this metric once, when it has finished training."""

_DICTIONARY = re.compile(rb"\{'[^{}\r\n]{1,16384}+\}")
_ENTRY = re.compile(rf"[{{ ]'([^'\x00-\x1f]{{1,127}}+)': {OPENING}({NUMBER})(?=[,)'}}])")
_WIPED = re.compile(rb"\r(?:\x1b\[A){0,4}$")
# The bar of an evaluation is drawn a line lower, after which the cursor moves up again.
_BAR = re.compile(
    rb"(?<!\n\n)\r {0,2}\d{1,3}%\|[^|\r\n]{0,4096}+\| *+(\d{1,15})/\d++ \[[^\]\r\n]{0,200}+\](?!\x1b\[A)"
)


def reports(
    data: bytes, start: int, end: int, state: dict[str, int]
) -> Iterator[tuple[float, dict[str, str]]]:
    """Yields steps with their entries. The epoch stands in for the step where there is no bar.

    `state` carries the last step from one call to the next.
    """
    for match in _dictionaries(data, start, end):
        entries = dict(_ENTRY.findall(match[0].decode(errors="replace")))
        epoch = float(entries.get("epoch", "0").replace(",", ""))
        if _is_wiped(data, match) and (bar := _BAR.search(data, match.end(), match.end() + CONTEXT)):
            state["step"] = int(bar[1])
        elif epoch and not state.get("is_finished") and (earlier := _bars_before(data, match)):
            # Behind a pipe, the dictionary comes after the bar that was drawn next.
            state["step"] = max(state.get("step", 0), int(earlier[-1]))
        state["is_finished"] = state.get("is_finished", 0) or FINISHED in entries
        yield state.get("step", epoch), entries


def readable_until(data: bytes, start: int, end: int) -> int:
    """Returns the start of a last dictionary whose bar has not been drawn yet, or else `end`."""
    last = [*_dictionaries(data, max(start, end - 5 * CONTEXT), end)][-1:]
    waits = last and len(data) - last[0].end() < CONTEXT and _is_wiped(data, last[0])
    return last[0].start() if waits and not _BAR.search(data, last[0].end()) else end


def _dictionaries(data: bytes, start: int, end: int) -> Iterator[re.Match[bytes]]:
    return (each for each in _DICTIONARY.finditer(data, start, end) if _is_the_trainers(each[0]))


def _is_the_trainers(text: bytes) -> bool:
    if b"_runtime': " in text:
        return b"_per_second': " in text
    return all(key in text for key in (b"'loss': ", b"'learning_rate': ", b"'epoch': "))


def _bars_before(data: bytes, match: re.Match[bytes]) -> list[bytes]:
    return _BAR.findall(data, max(match.start() - CONTEXT, 0), match.start())


def _is_wiped(data: bytes, match: re.Match[bytes]) -> bool:
    return bool(_WIPED.search(data, max(match.start() - 16, 0), match.start()))
