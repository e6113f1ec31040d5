"""Reads what a task reported through its output."""

from collections.abc import Mapping
from pathlib import Path

from rota.lifecycle.causes import TAIL_BYTES
from rota.spec.scalars import parse_typed_text
from rota.store import logs


def typed_values(texts: Mapping[str, str]) -> dict[str, object]:
    """`::value` texts as numbers, bools or text. Double quotes make a value text."""
    return {
        key: text[1:-1]
        if len(text) > 1 and text[0] == text[-1] == '"'
        else parse_typed_text(text, _like(text))
        for key, text in texts.items()
    }


def last_output(log: Path, start: int) -> bytes:
    return logs.read(log, max(start, logs.size_of(log) - TAIL_BYTES), TAIL_BYTES)


def _like(text: str) -> float | None:
    # A program that prints 0.950 means a number, where a person who types 1.10 may mean a version.
    return 0.0 if "." in text else None
