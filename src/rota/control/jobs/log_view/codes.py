"""Locates all the control characters and escape codes in some bytes at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_STEP = 128
_MAX_PARAMETER_BYTES = 60
_ESCAPE, _NEWLINE, _RETURN, _TAB = b"\x1b\n\r\t"

Numbers = NDArray[np.int64]


class Codes(NamedTuple):
    starts: Numbers
    stops: Numbers
    steps: Numbers
    """The code moves the cursor down by this many rows."""
    breaks: NDArray[np.bool_]
    erases: NDArray[np.bool_]


def codes_in(data: bytes) -> Codes:
    padded = np.frombuffer(data + b"\0\0\0", np.uint8)
    starts = np.flatnonzero(padded[: len(data)] < ord(" "))
    starts = starts[padded[starts] != _TAB]
    kinds, stops = padded[starts], starts + 1
    steps, erases = (kinds == _NEWLINE).astype(np.int64), np.zeros(len(starts), bool)
    breaks = (kinds == _NEWLINE) | (kinds == _RETURN)
    if len(escapes := np.flatnonzero(kinds == _ESCAPE)):
        second = padded[starts[escapes] + 1]
        stops[escapes] += (second >= ord(" ")).astype(np.int64) + (second == ord("("))
        escapes = escapes[second == ord("[")]
        ends, numbers = _parameters(padded, starts[escapes] + 2)
        command = padded[ends]
        stops[escapes] = ends + (command >= ord("@"))
        is_up = (command == ord("A")) | (command == ord("F"))
        is_down = (command == ord("B")) | (command == ord("E"))
        steps[escapes] = (is_down.astype(np.int64) - is_up) * numbers.clip(1, MAX_STEP)
        breaks[escapes] = is_up | is_down | ((command == ord("G")) & (numbers <= 1))
        erases[escapes] = command == ord("K")
    return Codes(starts, stops.clip(max=len(data)), steps, breaks, erases)


def _parameters(padded: NDArray[np.uint8], starts: Numbers) -> tuple[Numbers, Numbers]:
    """Returns where each code's parameters end, and their value if they are one number."""
    ends, numbers, unfinished = starts.copy(), np.zeros_like(starts), np.arange(len(starts))
    for _ in range(_MAX_PARAMETER_BYTES):
        byte = padded[ends[unfinished]]
        goes_on = (byte >= ord(" ")) & (byte < ord("@"))
        if not len(unfinished := unfinished[goes_on]):
            break
        numbers[unfinished] = np.minimum(numbers[unfinished] * 10 + (byte[goes_on] & 15), MAX_STEP)
        ends[unfinished] += 1
    return ends, numbers
