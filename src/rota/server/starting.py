"""Starts the server for a client that cannot do so itself.

A client on another host passes `--variables`, and sends them as JSON. A client in a task passes `--mounts
NAMESPACE`.
"""

import ctypes
import json
import os
import sys

from rota.client import personal
from rota.errors import RotaError
from rota.home import Home


def main() -> int:
    try:
        if "--variables" in sys.argv:
            os.environ.update(json.load(sys.stdin))
        if "--mounts" in sys.argv:
            # The task's inputs are read-only in the mounts that this process has inherited.
            with open(sys.argv[-1], "rb") as mounts:
                if ctypes.CDLL(None, use_errno=True).setns(mounts.fileno(), 0):
                    raise OSError(ctypes.get_errno(), "cannot leave the task's mounts")
        personal.ensure_running(Home())
    except (RotaError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
