"""Tells apart the hosts that may share a home, and finds out which disks they can share."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

_LOCAL_DISKS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs", "apfs", "hfs"),
    *("tmpfs", "ramfs", "rootfs", "overlay", "aufs", "fuse.fuse-overlayfs", "ecryptfs", "wslfs", "lxfs"),
    *("vfat", "msdos", "exfat", "ntfs", "ntfs3", "fuseblk"),
}
"""Every other kind counts as a network disk, since that mistake costs only speed."""


class Host(NamedTuple):
    name: str
    boot: str
    """Processes that agree on it share a kernel, and so see each other's locks on any disk."""
    processes: int
    """The namespace in which a pid has its meaning."""
    network: int
    """The namespace in which a loopback address has its meaning."""

    def shares_pids_with(self, other: "Host") -> bool:
        return (self.boot, self.processes) == (other.boot, other.processes)

    def shares_loopback_with(self, other: "Host") -> bool:
        return (self.boot, self.network) == (other.boot, other.network)

    def is_another_machine_than(self, other: "Host") -> bool:
        """A new boot under the same name is a reboot, unless any machine may have that name."""
        return self.boot != other.boot and (self.name != other.name or self.name.startswith("localhost"))


def this_host() -> Host:
    return Host(os.uname().nodename, boot_id(), _namespace("pid"), _namespace("net"))


@cache
def boot_id() -> str:
    """Not the time of the boot, which moves with every step of the clock."""
    if sys.platform == "linux":
        with open("/proc/sys/kernel/random/boot_id", "rb") as file:
            return file.read().strip().decode()
    import ctypes

    value, size = ctypes.create_string_buffer(64), ctypes.c_size_t(64)
    ctypes.CDLL(None).sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(size), None, None)
    return value.value.decode()


def is_on_a_network_disk(path: Path) -> bool:
    """Other hosts may use such a disk at the same time, and may not see this host's locks on it."""
    import psutil

    real = path.resolve()
    # Of several mounts at one place, the last is the one that shows.
    kinds = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    kind = next((kinds[folder] for folder in map(str, (real, *real.parents)) if folder in kinds), None)
    return kind not in _LOCAL_DISKS


def has_open(pid: int, path: str | Path) -> bool:
    """Whether this host's process `pid` has that very file open.

    A pid from a file may be a stranger's by now, or be of another host. This proves whose it is.
    """
    import psutil

    with suppress(psutil.Error, OSError):
        wanted = os.stat(path)
        for file in psutil.Process(pid).open_files():
            with suppress(OSError):
                if os.path.samestat(os.stat(file.path), wanted):
                    return True
    return False


def _namespace(kind: str) -> int:
    try:
        return os.stat(f"/proc/self/ns/{kind}").st_ino
    except OSError:
        return 0
