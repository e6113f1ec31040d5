"""Reads how a task ended: the end of its output, and its signal."""

import signal

from rota.lifecycle.causes import TAIL_BYTES
from rota.lifecycle.model import RunKey
from rota.store.files.layout import log_key
from rota.store.files.storage import Storage


def last_output(storage: Storage, key: RunKey, start: int) -> bytes:
    log = log_key(key.job_id, key.attempt, key.task)
    return storage.read_log(log, max(start, storage.log_size(log) - TAIL_BYTES), TAIL_BYTES)


def signal_name(number: int | None) -> str | None:
    if number is None:
        return None
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
