"""Starts a site's server as on another kind of machine. As a script, it runs a command with calls refused."""

import errno
import os
import subprocess
import sys
from pathlib import Path

_NUMBERS = {"unshare": 272 if os.uname().machine == "x86_64" else 97, "landlock": 444}
_NO_NEW_PRIVILEGES = 38
_AS_AN_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
MACHINES = {
    "as it is": [],
    "ordinary user": _AS_AN_ORDINARY_USER,
    "container": [*_AS_AN_ORDINARY_USER, sys.executable, __file__, "unshare"],
    "old container": [sys.executable, __file__, "unshare,landlock"],
}


def start_on(machine, site, **variables):
    env = os.environ | {"ROTA_HOME": str(site.home.path)} | {k: str(v) for k, v in variables.items()}
    rota = Path(sys.executable).with_name("rota")
    subprocess.run([*MACHINES[machine], rota, "server", "start"], env=env, check=True, capture_output=True)


if __name__ == "__main__":
    from rota.backends.local.confinement import kernel, seccomp

    seccomp.NUMBERS |= _NUMBERS
    kernel.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    seccomp.install([seccomp.Rule(sys.argv[1].replace(",", " "), seccomp.refuse(errno.EPERM))])
    os.execv(sys.argv[2], sys.argv[2:])
