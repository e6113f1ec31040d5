"""Parses sizes, durations and numbers as people write them. Each parser raises ValueError with advice."""

import math
import re
from contextlib import suppress

from rota.text import quote

_NUMBER = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_SIZE = re.compile(rf"({_NUMBER}(?:e\+?[0-9]{{1,2}})?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)
_SPAN = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_CLOCK = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])")
_SECONDS = {
    name: seconds
    for names, seconds in [
        ("ms", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 7 * 86400),
    ]
    for name in names.split()
}
_MAX_SECONDS = 10 * 365 * 86400


def parse_number(value: object, expected: str) -> float:
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return number
    raise ValueError(f"expected {expected}, not {describe(value)}")


def parse_size(value: object) -> int:
    """Returns bytes. As in Kubernetes, `4G` and `4GB` are 4 * 10^9 and `4Gi` is 4 * 2^30."""
    match = _SIZE.fullmatch(str(value).strip()) if isinstance(value, str | int | float) else None
    if match is None:
        raise ValueError(f"expected a size such as 512Mi, 4G or 4Gi, not {describe(value)}")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    size: int = round(float(number) * (1024 if binary else 1000) ** power)
    if size < 1_000_000:
        advice = "the least is 1M" if prefix else f"add a unit, as in {number}Gi or {number}Mi"
        raise ValueError(f"{describe(value)} is only {size} bytes; {advice}")
    if size > 2**60:
        raise ValueError(f"{describe(value)} is more than any machine has; write a size such as 4Gi")
    return size


def parse_duration(value: object) -> float:
    """Returns seconds, from `90`, `1h30m`, `2 hours` or Slurm's `1-12:00:00`."""
    text = value.strip().lower() if isinstance(value, str) and len(value) <= 100 else ""
    spans = _SPAN.findall(text)
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        total = float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
    elif spans and not _SPAN.sub("", text) and all(unit in _SECONDS for _, unit in spans):
        total = sum(float(number) * _SECONDS[unit] for number, unit in spans)
    else:
        total = parse_number(value, "a duration such as 30s, 15m or 1h30m")
    if not 0 <= total <= _MAX_SECONDS:
        raise ValueError(f"expected a duration between 0s and ten years, not {describe(value)}")
    return total


def describe(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict):
        return "a mapping"
    return "a list" if isinstance(value, list | tuple) else quote(value)
