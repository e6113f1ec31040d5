"""Serves as `sitecustomize` for a script that NVFlare runs as a process. It travels with the job as text.

NVFlare's threads never end, so a script that raises or exits would hang, and its client would wait for it.
"""

import gc
import os
import sys
import threading
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def has_failed() -> bool:
    """Says whether the script failed. One that ended without raising fails only once a task awaits it."""
    module = sys.modules.get("nvflare.client.flare_agent")
    if module is None:
        return False
    for agent in [each for each in gc.get_objects() if issubclass(type(each), module.FlareAgent)]:
        with suppress(module.AgentClosed):
            if hasattr(sys, "last_value") or agent.current_task or agent.get_task():
                return True
    return False


def install() -> None:
    join_threads, pid = vars(threading)["_shutdown"], os.getpid()

    def shutdown() -> None:
        # A forked worker has a copy of the agent, and comes here too.
        if os.getpid() == pid and has_failed():
            with suppress(OSError, ValueError):
                sys.stdout.flush()
                print("the script has ended before its work was done", file=sys.stderr, flush=True)
            os._exit(1)
        join_threads()

    vars(threading)["_shutdown"] = shutdown


if __name__ == "sitecustomize":
    install()
    # This file hides the environment's own.
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec(__name__, others)) and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))
