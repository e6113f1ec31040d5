"""Hosts that share a home: namespaces with their own names, pids and loopback, and their own boot ids."""

import os
import subprocess
import uuid

from tests.support import needs
from tests.support.site import BIN
from tests.support.waiting import PATIENCE


class Host:
    """With `disk`, it sees that folder at `at` through FUSE, whose locks no other host sees, as on NFS with
    `nolock`. Without, it is a container on this machine.
    """

    def __init__(self, name, at, disk=None, *, machine=None, has_own_boot=True):
        needs.root()
        self.name, self.at, self.env = name, at, {"ROTA_HOME": f"{at}/home"}
        steps = [f"hostname {name}", f"{needs.program('ip')} link set lo up"]
        if disk:
            (boot := disk.with_name(f"boot-{uuid.uuid4()}")).write_text(f"{uuid.uuid4()}\n")
            uncached = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
            steps += [f"mount --bind {boot} /proc/sys/kernel/random/boot_id"] * has_own_boot
            (identity := boot.with_suffix(".machine")).write_text(f"{machine or uuid.uuid4().hex}\n")
            steps += [f"{{ [ ! -e /etc/machine-id ] || mount --bind {identity} /etc/machine-id; }}"]
            steps += [f"{needs.program('bindfs')} -o {uncached} {disk} {at}"]
        script = " && ".join([*steps, "echo up", "read line"])
        command = [needs.program("unshare"), "-pfnum", "--mount-proc", "--kill-child", "bash", "-c", script]
        self._keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self._keeper.stdout.readline() != b"up\n":
            self.power_off()
            needs.missing("the right to make namespaces and FUSE mounts")
        self.namespaces = f"/proc/{self._keeper.pid}/ns"

    def run(self, *command, exits=0, folder=None):
        kinds = {"pid": "pid_for_children", "net": "net", "uts": "uts", "mount": "mnt"}
        entering = [f"--{kind}={self.namespaces}/{file}" for kind, file in kinds.items()]
        ended = subprocess.run(
            ["nsenter", *entering, "env", "-C", folder or self.at, *command],
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert ended.returncode == exits, ended.stdout + ended.stderr
        return ended.stderr if exits else ended.stdout.strip()

    def rota(self, *arguments, **options):
        return self.run(BIN / "rota", *arguments, **options)

    def power_off(self):
        if self._keeper.returncode is None:
            self._keeper.communicate()
