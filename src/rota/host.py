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
"""Every other file system counts as a network disk, since that mistake costs only speed."""


class Host(NamedTuple):
    name: str
    boot: str
    """Processes with the same boot id share a kernel, and so see each other's locks on any disk."""
    processes: int
    """The pid namespace has this inode."""
    network: int
    """The network namespace has this inode."""
    machine: str = ""
    """The machine id outlasts a reboot or a renaming, but clones of one image may share it."""

    def shares_pids_with(self, other: "Host") -> bool:
        return (self.boot, self.processes, self.machine) == (other.boot, other.processes, other.machine)

    def shares_loopback_with(self, other: "Host") -> bool:
        return (self.boot, self.network) == (other.boot, other.network)

    def may_have_become(self, other: "Host") -> bool:
        """Says whether a reboot, a renaming or a new container could explain how the two differ."""
        return (
            self.boot == other.boot
            or (self.machine != "" and self.machine == other.machine)
            or (self.name == other.name and not self.name.startswith("localhost"))
        )


def this_host() -> Host:
    return Host(os.uname().nodename, boot_id(), _namespace("pid"), _namespace("net"), _machine_id())


@cache
def _machine_id() -> str:
    if sys.platform == "linux":
        with suppress(OSError), open("/etc/machine-id", "rb") as file:
            return file.read(64).strip().decode(errors="replace")
        return ""
    import ctypes

    value, timeout = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(5, 0)
    return "" if ctypes.CDLL(None).gethostuuid(value, timeout) else value.raw.hex()


@cache
def boot_id() -> str:
    """Returns the kernel's id for this boot. The boot time would not do: it moves when the clock is set."""
    if sys.platform == "linux":
        with open("/proc/sys/kernel/random/boot_id", "rb") as file:
            return file.read().strip().decode()
    import ctypes

    value, size = ctypes.create_string_buffer(64), ctypes.c_size_t(64)
    ctypes.CDLL(None).sysctlbyname(b"kern.bootsessionuuid", value, ctypes.byref(size), None, None)
    return value.value.decode()


def is_on_a_network_disk(path: Path) -> bool:
    """Says whether other hosts may be using the path's disk, possibly without seeing this host's locks."""
    import psutil

    real = path.resolve()
    # When several mounts share a mount point, the last one is visible.
    kinds = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    kind = next((kinds[folder] for folder in map(str, (real, *real.parents)) if folder in kinds), None)
    return kind not in _LOCAL_DISKS


def has_open(pid: int, path: str | Path) -> bool:
    """Says whether this host's process `pid` has that exact file open.

    A pid read from a file may have been reused, or come from another host. This check proves whose it is.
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
    with suppress(OSError):
        return os.stat(f"/proc/self/ns/{kind}").st_ino
    return 0
