import ctypes
import os
import signal
import struct
from collections.abc import Collection

NEW_MOUNTS, NEW_IPC, NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x20000, 1 << 27, 1 << 28, 1 << 29, 1 << 30
_SET_DUMPABLE, _SET_NO_NEW_PRIVS = 4, 38
_CAPABILITY_VERSION = 0x20080522
_libc = ctypes.CDLL(None, use_errno=True)

Argument = int | bytes | None | ctypes.Array[ctypes.c_char]


def call(function: str, *arguments: Argument, about: str = "") -> int:
    """Calls the C library, and raises an OSError that names `about` if that fails."""
    passed = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    if (result := getattr(_libc, function)(*passed)) < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code), about or function)
    return int(result)


def unshare(kinds: int) -> None:
    """Makes new namespaces and, unless this process may do that as it is, a user namespace for them."""
    try:
        call("unshare", kinds)
    except PermissionError:
        uid, gid = os.geteuid(), os.getegid()
        call("unshare", kinds | NEW_USERS)
        maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())


def join(namespace: int, kind: str) -> None:
    """The kernel refuses to join the user namespace that a process is in already."""
    if kind != "user" or not os.path.samestat(os.fstat(namespace), os.stat("/proc/self/ns/user")):
        call("setns", namespace, 0)


def keep_memory_private() -> None:
    """A supervisor's fork holds the server's variables and other jobs' secrets until it runs a program."""
    call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)


def drop_privileges() -> None:
    """Drops all capabilities. No program can regain them, not even for root."""
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0)), bytes(24))


def leave_the_supervisor(keep: Collection[int]) -> None:
    """A fork that lives on must not hold its supervisor's journal, which would then seem to be alive."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.setsid()
    os.chdir("/")
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2 and descriptor not in keep:
            os.closerange(descriptor, descriptor + 1)


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or repr(error)
