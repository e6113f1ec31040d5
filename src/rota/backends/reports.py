"""Reads what a task reported through its output."""

import signal
from collections.abc import Mapping

from rota.lifecycle.causes import TAIL_BYTES
from rota.lifecycle.model import RunKey
from rota.spec.scalars import parse_typed_text
from rota.store.layout import log_key
from rota.store.storage import Storage


def typed_values(texts: Mapping[str, str]) -> dict[str, object]:
    """`::value` texts as numbers, bools or text. Double quotes make a value text."""
    return {
        key: text[1:-1]
        if len(text) > 1 and text[0] == text[-1] == '"'
        else parse_typed_text(text, _like(text))
        for key, text in texts.items()
    }


def last_output(storage: Storage, key: RunKey, start: int) -> bytes:
    log = log_key(key.job_id, key.attempt, key.task)
    return storage.read_log(log, max(start, storage.log_size(log) - TAIL_BYTES), TAIL_BYTES)


def signal_name(number: int | None) -> str | None:
    if number is None:
        return None
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def _like(text: str) -> float | None:
    # A program that prints 0.950 means a number, where a person who types 1.10 may mean a version.
    return 0.0 if "." in text else None
