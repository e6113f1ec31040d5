"""Tells a task's supervisor which event files and CSV logs this Python writes.

Only a task in the submitter's folder needs that, since other jobs write there too. It needs Python 3.8.
"""

import os
import sys


def announce() -> None:
    listing, known = os.environ["ROTA_METRIC_FILES"], set()

    def hook(event: str, arguments: "tuple[object, ...]") -> None:
        if event != "open":
            return
        path, _, flags = arguments
        is_write = isinstance(flags, int) and flags & (os.O_WRONLY | os.O_RDWR)
        if is_write and isinstance(path, (str, os.PathLike)):
            # An error here would fail the script's own call.
            try:
                name = os.path.basename(path := os.path.abspath(os.fsdecode(path)))
                if (name == "metrics.csv" or ".tfevents." in name) and path not in known:
                    known.add(path)
                    with open(listing, "ab", buffering=0) as file:
                        file.write(os.fsencode(path) + b"\0")
            except Exception:
                pass

    try:
        os.close(os.open(listing, os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError:
        return
    sys.addaudithook(hook)
