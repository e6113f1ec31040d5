"""Keeps NVFlare's timeouts from running out while the tunnel is down. The launcher loads this from text."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from nvflare.fuel.f3.cellnet import cell
from nvflare.fuel.utils.waiter_utils import WaiterRC

_A_WEEK = 7 * 24 * 3600
_POLL_INTERVAL = 2.0


def extend_transfer_timeouts() -> None:
    """Raises the model transfer timeouts, which only detect a lost peer. Rota detects that itself."""
    for kind in ("NP", "TENSOR"):
        for timeout in ("MIN_DOWNLOAD_TIMEOUT", "STREAMING_PER_REQUEST_TIMEOUT"):
            os.environ.setdefault(f"NVFLARE_{kind}_{timeout}", str(_A_WEEK))


def extend_client_timeouts(executors: Iterable[Any], was_down_since: Callable[[float], bool]) -> None:
    """Extends a client's timeouts only during an outage, since they also detect a stuck script."""
    wait = cell.conditional_wait

    def waiting(*args: Any, **keys: Any) -> Any:
        while True:
            began, result = time.monotonic(), wait(*args, **keys)
            if result != WaiterRC.TIMEOUT or not was_down_since(began):
                return result

    def extend_startup_timeout(executor: Any) -> None:
        while executor._external_pre_init_timeout:
            began = time.monotonic()
            time.sleep(_POLL_INTERVAL)
            if was_down_since(began):
                executor._external_pre_init_timeout += time.monotonic() - began

    cell.conditional_wait = waiting
    # A script that runs as a process talks to its client by way of the server.
    for executor in {each for each in executors if hasattr(each, "_external_pre_init_timeout")}:
        executor.heartbeat_timeout = executor._submit_result_timeout = _A_WEEK
        executor._download_complete_timeout = _A_WEEK
        # NVFlare would advise the user to change the timeouts that are set here.
        executor._validate_timeout_config = lambda _: None
        threading.Thread(target=extend_startup_timeout, args=[executor], daemon=True).start()
