"""Parses a filter such as `lr=0.01` or `epochs>=10`, and gives a job's params the form that it looks for."""

import hashlib
import json
import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from rota.errors import InvalidInput
from rota.spec.arguments import MAX_OPTIONS, command_line_of, params_of
from rota.spec.models import NativeSpec
from rota.spec.yaml.scalars import as_text, resolve
from rota.text import quote

_FILTER = re.compile(r"\s*-{0,2}([\w./][\w./-]*)\s*(?:(==?|[<>]=?)(.*))?", re.DOTALL)
_MAX_EXACT_FLOAT = 2**53


class IndexedParam(NamedTuple):
    name: str
    digest: int
    """A digest stands for the value, which may be too long for an index."""
    number: float | None


class ParamFilter(NamedTuple):
    name: str
    digests: tuple[int, ...] = ()
    """The value has one of these."""
    comparison: tuple[str, float] | None = None


def parse_filter(text: str) -> ParamFilter:
    if not (match := _FILTER.fullmatch(text)):
        advice = "write NAME=VALUE, NAME<NUMBER, NAME>=NUMBER or NAME"
        raise InvalidInput(f"{quote(text)} is not a filter by param; {advice}")
    name, operator, given = _name(match[1]), match[2], match[3]
    if not operator:
        return ParamFilter(name)
    if operator.startswith("=") and re.fullmatch(r"[<>]=? *-?[0-9.][0-9.eE+-]*", given):
        raise InvalidInput(f"{quote(text)} has two signs; compare with NAME<=NUMBER or NAME>=NUMBER")
    if operator.startswith("="):
        spellings = {given, given.strip(), _spelling(resolve(given.strip() or given))}
        with suppress(ValueError, RecursionError):
            spellings.add(_spelling(json.loads(given)))
        return ParamFilter(name, tuple(map(_digest, spellings)))
    if (number := _number(resolve(given.strip()))) is None:
        raise InvalidInput(f"the filter {quote(text)} needs a number after {operator}")
    return ParamFilter(name, comparison=(operator, number))


def indexed_params(spec: NativeSpec) -> set[IndexedParam]:
    """A param that is text matches only as it is spelled. An option has no type, so `0.010` is a number."""
    options = command_line_of(spec).options.items()
    values = [*islice(params_of(spec).items(), MAX_OPTIONS)]
    values += [
        (name, resolve(value) if value and isinstance(value, str) else value) for name, value in options
    ]
    return {IndexedParam(_name(name), _digest(_spelling(value)), _number(value)) for name, value in values}


def _name(written: str) -> str:
    """A program's option `--batch-size` is `batch_size` in its code."""
    return written.replace("-", "_")


def _spelling(value: object) -> str:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= _MAX_EXACT_FLOAT
    return as_text(int(value) if isinstance(value, float) and is_whole else value)


def _number(value: object) -> float | None:
    with suppress(OverflowError):
        return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else None
    return None


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)
