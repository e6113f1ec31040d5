"""A program that tries the ways of confining a task on this machine, in the folder that it is given."""

import json
import os
import sys
import tempfile

from rota.backends.local.conditions import Changes
from rota.backends.local.confinement.methods import METHODS
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.order import Order

_TRIAL = "echo >/dev/shm/rota-trial && chmod 700 . && echo confined"


def _obstacle(method: str, folder: str) -> str | None:
    """Only a real start shows what a security module or a container's filter forbids."""
    os.makedirs(own := f"{folder}/{method}/outputs")
    plan = Plan(method, [], [], False, [], {"PATH": ""}, [], f"{folder}/{method}/network", False)
    blank = Order._make([None] * len(Order._fields))
    order = blank._replace(argv=["/bin/sh", "-c", _TRIAL], env={}, inputs={}, listings={})
    order = order._replace(workdir=own, outputs=own, checkpoints=own)
    sandbox, (reader, writer) = METHODS[method](order, plan), os.pipe()
    try:
        sandbox.build()
        os.waitpid(sandbox.start(order, Changes(), writer), 0)
        os.close(writer)
        said = os.read(reader, 4096).decode(errors="replace").strip()
    except OSError as error:
        return str(error.strerror)
    finally:
        sandbox.release()
        sandbox.remove()
    return None if said == "confined" else said.removeprefix("rota: ") or "a trial task did not run"


def main() -> None:
    """Prints what stands in the way of each method, up to the first that works."""
    obstacles: dict[str, str | None] = {}
    with tempfile.TemporaryDirectory(dir=sys.argv[1], prefix=".trial-", ignore_cleanup_errors=True) as folder:
        for method in METHODS:
            if all(obstacles.values()):
                obstacles[method] = _obstacle(method, folder)
    json.dump(obstacles, sys.stdout)


if __name__ == "__main__":
    main()
