"""Says which limit kept a task from starting, so that its gang fails instead of waiting for it."""

import errno
import os
import resource
import time
from contextlib import suppress

from rota.backends.local import journal
from rota.backends.local.launch_request import LaunchRequest
from rota.inherited import LIMITS, UNLIMITED, read_limit

EXIT_CODE = 126


def describe(error: BaseException) -> str | None:
    """Returns None if the error does not come from a limit."""
    match errno.ENOMEM if isinstance(error, MemoryError) else getattr(error, "errno", None):
        case errno.EMFILE:
            limit = _named(resource.RLIMIT_NOFILE)
            return f"Rota reached its limit on {limit}; raise it, and run `rota server restart`"
        case errno.ENFILE:
            return "the machine has too many open files; raise fs.file-max"
        case errno.EAGAIN:
            return (
                f"there are too many processes for the limit on {_named(resource.RLIMIT_NPROC)} or for the "
                "cgroup's pids.max; raise it, or run fewer tasks at once"
            )
        case errno.ENOMEM:
            limit = _named(resource.RLIMIT_AS)
            return f"the machine's memory, or the limit on {limit}, is used up; run fewer tasks at once"
    return None


def ending(shortage: str) -> dict[str, object]:
    return {"at": time.time(), "exit_code": EXIT_CODE, "shortage": shortage}


def refuse(request: LaunchRequest, error: BaseException) -> bool:
    """Ends a run that no supervisor has claimed, and returns whether a limit was the reason."""
    if (shortage := describe(error)) is None:
        return False
    with suppress(OSError):
        if (descriptor := journal.claim(request.journal, wait=False)) is not None:
            with os.fdopen(descriptor, "wb") as file:
                file.write(journal.encode("ended", **ending(shortage)))
            journal.poke(request.doorbell, request.journal)
    return True


def _named(kind: int) -> str:
    soft = read_limit(kind)[0]
    if soft == UNLIMITED:
        return LIMITS[kind]
    return f"{LIMITS[kind]} of {soft // 1024 if kind == resource.RLIMIT_AS else soft}"
