"""Starts a site's server as on another kind of machine. As a script, it runs a command with calls refused."""

import errno
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_NO_NEW_PRIVILEGES = 38
_AS_AN_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
_MACHINES = {
    "as it is": [],
    "ordinary user": _AS_AN_ORDINARY_USER,
    "container": [*_AS_AN_ORDINARY_USER, sys.executable, __file__, "unshare"],
    "old container": [sys.executable, __file__, "unshare,landlock"],
}


@contextmanager
def starting_on(machine, site, **variables):
    """Yields a function that starts the server. One shell does it each time, so it is the same user's."""
    env = os.environ | {"ROTA_HOME": str(site.home.path)} | {k: str(v) for k, v in variables.items()}
    script = 'while read -r _; do "$0" server start </dev/null >&2; echo $?; done'
    command = [*_MACHINES[machine], "sh", "-c", script, Path(sys.executable).with_name("rota")]
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as shell:

        def start():
            shell.stdin.write(b"\n")
            assert shell.stdout.readline() == b"0\n"

        yield start


if __name__ == "__main__":
    from rota.backends.local.confinement import kernel, seccomp

    seccomp.NUMBERS["landlock"] = 444
    kernel.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    seccomp.install([seccomp.Rule(sys.argv[1].replace(",", " "), seccomp.refuse(errno.EPERM))])
    os.execvp(sys.argv[2], sys.argv[2:])
