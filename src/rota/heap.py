"""Keeps a long-lived process's pauses short, and its memory small."""

import ctypes
import gc
import time
from collections.abc import Mapping

_FULL_WALK_EVERY = 3600.0


def shorten_pauses() -> None:
    """A full collection would stop everything for as long as it takes to walk every waiting job.

    So what survives one is left out of the next. Once an hour, one takes in everything.
    """
    due = time.monotonic() + _FULL_WALK_EVERY

    def after_collection(phase: str, info: Mapping[str, int]) -> None:
        nonlocal due
        if phase != "stop" or info["generation"] < 2:
            return
        if time.monotonic() < due:
            gc.freeze()
        else:
            due = time.monotonic() + _FULL_WALK_EVERY
            gc.unfreeze()

    gc.freeze()
    gc.callbacks.append(after_collection)


def give_back_memory() -> None:
    """After a burst, glibc keeps what was freed unless it is asked. Other C libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
