"""Keeps a long-lived process's pauses short, and its memory small."""

import ctypes
import gc
import sys
import time
from collections.abc import Mapping

_FULL_COLLECTION_INTERVAL = 3600.0


def shorten_pauses() -> None:
    """Leaves the objects that survive a full garbage collection out of later ones, except once an hour.

    A full collection would otherwise stop every thread for as long as it takes to walk every waiting job.
    """
    due = time.monotonic() + _FULL_COLLECTION_INTERVAL

    def after_collection(phase: str, info: Mapping[str, int]) -> None:
        nonlocal due
        if phase != "stop" or info["generation"] < 2:
            return
        if time.monotonic() < due:
            gc.freeze()
        else:
            due = time.monotonic() + _FULL_COLLECTION_INTERVAL
            gc.unfreeze()

    # Most of a pass's objects are freed before a collection sees them, and a full one has few to walk.
    gc.set_threshold(10_000, 0, 0)
    # A transaction gives up the GIL at each row. Beside a busy thread it then waits this long, with its lock.
    sys.setswitchinterval(0.0005)
    gc.freeze()
    gc.callbacks.append(after_collection)


def release_memory() -> None:
    """Asks glibc to return freed memory, which it keeps after a burst. Other C libraries lack the call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
