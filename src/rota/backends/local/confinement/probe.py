"""This program tries each way of confining a task on this machine, in the folder that it is given."""

import json
import os
import sys
import tempfile

from rota.backends.local.conditions import Changes
from rota.backends.local.confinement.methods import METHODS
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.launch_request import LaunchRequest

_PROBE = "echo >/dev/shm/rota-probe && chmod 700 . && echo confined"


def _problem_with(method: str, folder: str) -> str | None:
    """Only a real start shows what a security module or a container's filter forbids."""
    os.makedirs(own := f"{folder}/{method}/outputs")
    plan = Plan(method, [], [], False, [], {"PATH": ""}, [], f"{folder}/{method}/network", False)
    blank = LaunchRequest._make([None] * len(LaunchRequest._fields))
    request = blank._replace(argv=["/bin/sh", "-c", _PROBE], env={}, inputs={}, listings={})
    request = request._replace(workdir=own, outputs=own, checkpoints=own)
    sandbox, (reader, writer) = METHODS[method](request, plan), os.pipe()
    try:
        sandbox.build()
        os.waitpid(sandbox.start(request, Changes(), writer), 0)
        os.close(writer)
        output = os.read(reader, 4096).decode(errors="replace").strip()
    except OSError as error:
        return str(error.strerror)
    finally:
        sandbox.release()
        sandbox.remove()
    return None if output == "confined" else output.removeprefix("rota: ") or "a test task did not run"


def main() -> None:
    """Prints what stands in the way of each method, up to the first that works."""
    problems: dict[str, str | None] = {}
    with tempfile.TemporaryDirectory(dir=sys.argv[1], prefix=".probe-", ignore_cleanup_errors=True) as folder:
        for method in METHODS:
            if all(problems.values()):
                problems[method] = _problem_with(method, folder)
    json.dump(problems, sys.stdout)


if __name__ == "__main__":
    main()
