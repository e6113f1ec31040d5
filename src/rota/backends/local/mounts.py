"""Makes folders read-only for one task. Root needs this, since no file mode holds it back."""

import ctypes
import os
import sys
from collections.abc import Iterable

_CLONE_NEWNS = 0x20000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 1, 32, 4096, 16384, 1 << 19
_DETACH = 2
_KEPT_FLAGS = 2 | 4 | 8
"""The flags are nosuid, nodev and noexec, which `statvfs` and `mount` number alike."""
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


def unshare() -> bool:
    """Gives this process mounts of its own, which still follow the machine's. Returns whether it may."""
    if _libc is None or os.geteuid() != 0 or _libc.unshare(_CLONE_NEWNS):
        return False
    return _mount(None, "/", _RECURSIVE | _SLAVE)


def make_read_only(paths: Iterable[str]) -> bool:
    """Call this only once `unshare` has worked. Returns whether it worked for all of them."""
    results = [
        _mount(path, path, _BIND | _RECURSIVE)
        and _mount(None, path, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(path).f_flag & _KEPT_FLAGS)
        for path in paths
    ]
    return all(results)


def _mount(source: str | None, target: str, flags: int) -> bool:
    assert _libc is not None
    paths = source and os.fsencode(source), os.fsencode(target)
    return not _libc.mount(*paths, None, ctypes.c_ulong(flags), None)


def unmount(path: str) -> None:
    assert _libc is not None
    _libc.umount2(os.fsencode(path), _DETACH)
