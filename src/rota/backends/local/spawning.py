"""Starts a task's command, in a session of its own, as the server's user or as another."""

import errno
import fcntl
import os
import signal
import termios
from collections.abc import Callable, Sequence
from typing import NoReturn

from rota.backends.local.conditions import Changes
from rota.backends.local.order import Order

_RESET_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


def spawn(order: Order, changes: Changes, output: int) -> int:
    if order.user is None and not changes.need_a_fork:
        redirects = [(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)]
        with changes.borrowed():
            return os.posix_spawnp(
                order.argv[0],
                order.argv,
                order.env,
                file_actions=redirects,
                setsid=True,
                setsigdef=_RESET_SIGNALS,
            )
    started, on_exec = os.pipe()
    if (pid := os.fork()) == 0:
        become(order, changes, [0, output, output])
    os.close(on_exec)
    os.read(started, 1)
    os.close(started)
    return pid


def why_not(order: Order, error: OSError | ValueError) -> tuple[int, str]:
    """The exit code and the words that a shell would give."""
    if isinstance(error, ValueError) or error.errno == errno.ENOENT:
        return 127, f"{order.argv[0]}: command not found"
    if error.errno == errno.E2BIG:
        return 126, f"{order.argv[0]}: its arguments and variables are too large; put large values in files"
    return 126, f"{order.argv[0]}: {error.strerror}"


def become(
    order: Order,
    changes: Changes,
    streams: Sequence[int],
    folder: str = ".",
    confine: Callable[[], None] | None = None,
) -> NoReturn:
    """In a fork. `streams` are its input, output and errors, and `folder` lies in the working one."""
    code = 126
    try:
        signal.set_wakeup_fd(-1)
        for number in (*_RESET_SIGNALS, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        for place, stream in enumerate(streams):
            os.dup2(stream, place)
            # Or it could not open /dev/stdout.
            if order.user and stream:
                os.fchown(place, *order.user[:2])
        if os.isatty(0):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if order.user:
            uid, gid, groups = order.user
            os.setgroups(groups)
            os.setgid(gid)
            os.setuid(uid)
        if confine:
            confine()
        os.chdir(folder)
        # A folder on the PATH that the user may not enter must not hide that the program is missing.
        name = order.argv[0]
        paths = (
            [name]
            if "/" in name
            else [os.path.join(each, name) for each in order.env.get("PATH", os.defpath).split(":")]
        )
        found = next((path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)), None)
        if found is None and "/" not in name:
            raise FileNotFoundError(errno.ENOENT, name)
        # This comes last, since Python may not get far within a limit on memory.
        changes.apply()
        os.execve(found or name, order.argv, order.env)
    except (OSError, ValueError) as error:
        code, problem = why_not(order, error)
        if code == 127 and streams[0] != 0:
            problem += "; install it where the task runs, or give its whole path"
        os.write(2, os.fsencode(f"rota: {problem}\n"))
    finally:
        os._exit(code)
