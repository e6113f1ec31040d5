"""Keeps Python's collector from stopping everything for as long as it takes to walk every waiting job."""

import gc
import time
from collections.abc import Mapping

_FULL_WALK_EVERY = 3600.0


def shorten_pauses() -> None:
    """What survives a full collection is left out of the next ones. Once an hour, one takes in everything."""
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
