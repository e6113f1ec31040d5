"""Waiting for a condition, never for a fixed time."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

PATIENCE = 90


def eventually(condition, what="the condition", *, patience=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


def awaited(coroutine):
    """On a thread of its own: once a test has used Playwright, this one has a running loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, asyncio.wait_for(coroutine, PATIENCE)).result()
