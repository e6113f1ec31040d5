"""Keeps NVFlare's timeouts from running out while the tunnel is down. The launcher loads this from text."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from nvflare.fuel.f3.cellnet import cell
from nvflare.fuel.utils.waiter_utils import WaiterRC

_A_WEEK = 7 * 24 * 3600
_LOOK_EVERY = 2.0


def keep_models_on_offer() -> None:
    """The timeouts of a model's transfer detect only that its other end is gone, which Rota knows better."""
    for kind in ("NP", "TENSOR"):
        for timeout in ("MIN_DOWNLOAD_TIMEOUT", "STREAMING_PER_REQUEST_TIMEOUT"):
            os.environ.setdefault(f"NVFLARE_{kind}_{timeout}", str(_A_WEEK))


def keep_a_client_waiting(executors: Iterable[Any], was_down_since: Callable[[float], bool]) -> None:
    """Its timeouts also detect a script that is stuck, so they are put off only by an outage."""
    wait = cell.conditional_wait

    def waiting(*args: Any, **keys: Any) -> Any:
        while True:
            began, result = time.monotonic(), wait(*args, **keys)
            if result != WaiterRC.TIMEOUT or not was_down_since(began):
                return result

    def put_off_the_first_contact(executor: Any) -> None:
        while executor._external_pre_init_timeout:
            began = time.monotonic()
            time.sleep(_LOOK_EVERY)
            if was_down_since(began):
                executor._external_pre_init_timeout += time.monotonic() - began

    cell.conditional_wait = waiting
    # A script that runs as a process talks to its client by way of the server.
    for executor in {each for each in executors if hasattr(each, "_external_pre_init_timeout")}:
        executor.heartbeat_timeout = executor._submit_result_timeout = _A_WEEK
        executor._download_complete_timeout = _A_WEEK
        # NVFlare would advise the user to change the timeouts that are set here.
        executor._validate_timeout_config = lambda _: None
        threading.Thread(target=put_off_the_first_contact, args=[executor], daemon=True).start()
