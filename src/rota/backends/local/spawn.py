"""Starts a task's command, in a session of its own, as the server's user or as another."""

import errno
import fcntl
import os
import signal
import termios
from collections.abc import Callable, Sequence
from typing import NoReturn

from rota.backends.local.conditions import Changes
from rota.backends.local.launch_request import LaunchRequest

_RESET_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


def spawn(request: LaunchRequest, changes: Changes, output: int) -> int:
    if request.user is None and not changes.need_a_fork:
        argv, env = request.argv, request.env
        redirects = [(os.POSIX_SPAWN_DUP2, output, 1), (os.POSIX_SPAWN_DUP2, output, 2)]
        with changes.borrowed():
            return os.posix_spawnp(
                argv[0], argv, env, file_actions=redirects, setsid=True, setsigdef=_RESET_SIGNALS
            )
    started, on_exec = os.pipe()
    if (pid := os.fork()) == 0:
        become(request, changes, [0, output, output])
    os.close(on_exec)
    os.read(started, 1)
    os.close(started)
    return pid


def why_not(request: LaunchRequest, error: OSError | ValueError) -> tuple[int, str]:
    """Returns the exit code and the message that a shell would give."""
    if isinstance(error, ValueError) or error.errno == errno.ENOENT:
        return 127, f"{request.argv[0]}: command not found"
    if error.errno == errno.E2BIG:
        return 126, f"{request.argv[0]}: its arguments and variables are too large; put large values in files"
    return 126, f"{request.argv[0]}: {error.strerror}"


def become(
    request: LaunchRequest,
    changes: Changes,
    streams: Sequence[int],
    folder: str = ".",
    confine: Callable[[], None] | None = None,
) -> NoReturn:
    """Turns a fork into the command. `streams` are its 0, 1 and 2, and `folder` is in the working one."""
    code = 126
    try:
        signal.set_wakeup_fd(-1)
        for number in (*_RESET_SIGNALS, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        for place, stream in enumerate(streams):
            os.dup2(stream, place)
            # The user could not open /dev/stdout otherwise.
            if request.user and stream:
                os.fchown(place, *request.user[:2])
        if os.isatty(0):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if request.user:
            uid, gid, groups = request.user
            os.setgroups(groups)
            os.setgid(gid)
            os.setuid(uid)
        if confine:
            confine()
        os.chdir(folder)
        # A folder on the PATH that the user may not enter must not hide that the program is missing.
        name = request.argv[0]
        on_path = request.env.get("PATH", os.defpath).split(":")
        paths = [name] if "/" in name else [os.path.join(each, name) for each in on_path]
        found = next((path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)), None)
        if found is None and "/" not in name:
            raise FileNotFoundError(errno.ENOENT, name)
        # This comes last, since Python may not get far within a limit on memory.
        changes.apply()
        os.execve(found or name, request.argv, request.env)
    except (OSError, ValueError) as error:
        code, problem = why_not(request, error)
        if code == 127 and streams[0] != 0:
            problem += "; install it where the task runs, or give its whole path"
        os.write(2, os.fsencode(f"rota: {problem}\n"))
    finally:
        os._exit(code)
