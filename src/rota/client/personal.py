import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from rota import heartbeat
from rota.client import autostart, server_environment
from rota.client.server_environment import for_the_background
from rota.errors import InvalidInput, Unavailable
from rota.home import EXIT_ALREADY_SERVED, EXIT_BAD_SETTINGS, EXIT_SERVED_ELSEWHERE, Address, Home
from rota.host import has_open
from rota.inherited import START_REQUEST, bounds
from rota.version import __version__

_START_TIMEOUT = 120.0
_STOP_TIMEOUT = 15.0
_EXIT_TIMEOUT = 2.0
_POLL_SECONDS = 0.01
_FATAL_LIMITS = 4
_ASK_AGAIN_AFTER = 5.0
_LAUNCHER = "rota.backends.local.launcher"


def ensure_running(home: Home) -> Address:
    """Returns the address of the server, which it starts if need be.

    It replaces a server that is older than this client, or has tighter limits. The tasks keep running.
    """
    deadline = time.monotonic() + _START_TIMEOUT
    replaced, problem = False, f"the server did not come up; see {home.server_log}"
    while time.monotonic() < deadline:
        if address := home.address():
            is_older = not address.host or _version_numbers(address.version) < _version_numbers(__version__)
            is_same = address.version == __version__
            is_worse = is_same and address.bounds and _rank(bounds()) > _rank(address.bounds)
            if replaced or address.other_host or not (is_older or is_worse) or _supervisor(home):
                return address
            (renew if is_older else _replace)(home, address)
            replaced = True
        elif home.is_served() or _is_being_replaced(home):
            time.sleep(_POLL_SECONDS)
        elif supervisor := _supervisor(home):
            _ask_to_start(home, supervisor)
        elif not autostart.start(home) and (refusal := _start(home, for_the_background(home))):
            # Another host's server is alive, though it may not listen yet.
            if (address := home.last_address()) and address.other_host:
                return address
            if address:
                raise Unavailable(refusal)
            problem = refusal
    raise Unavailable(problem)


def start_by_force(home: Home) -> None:
    """Starts a server here, even if an unresponsive host holds the home or the home has unknown tasks."""
    if _supervisor(home):
        raise InvalidInput("a server that a task starts would end with the task; use `--force` outside it")
    if refusal := _start(home, for_the_background(home), "--force"):
        raise Unavailable(refusal)


def restart(home: Home) -> Address:
    """Restarts the server. Other clients wait meanwhile, so that it gets this process's variables."""
    if not _supervisor(home):
        with _replacing(home):
            stop(home)
            if not autostart.start(home):
                _start(home, for_the_background(home))
    else:
        stop(home)
    return ensure_running(home)


def renew(home: Home, address: Address) -> None:
    """Stops a server, so that the next one runs this client's Rota. Inside a task it does nothing."""
    if _supervisor(home):
        return
    autostart.use_this_rota(home)
    _stop(home, address)


def stop(home: Home) -> Address | None:
    """Returns the address of the server that it stopped, if one ran."""
    deadline = time.monotonic() + _START_TIMEOUT
    while home.is_served():
        if address := home.address():
            _stop(home, address)
            return address
        if time.monotonic() > deadline:
            raise Unavailable(f"the server neither starts nor stops; see {home.server_log}")
        time.sleep(_POLL_SECONDS)
    return None


def is_silent(home: Home) -> bool:
    """Returns whether another host's server shows no sign of life. It may take some seconds."""
    return not (home.is_locked() or heartbeat.first_to_beat([home.heartbeat]))


def _rank(bounds: tuple[int, ...]) -> tuple[int, ...]:
    """Ranks fatal limits before niceness. With one order, two clients never replace each other's server."""
    priority, *limits = bounds
    return *limits[:_FATAL_LIMITS], priority, *limits[_FATAL_LIMITS:]


def _replace(home: Home, address: Address) -> None:
    """Starts the server again from this process, with the variables that it had."""
    import psutil

    try:
        variables = psutil.Process(address.pid).environ()
    except psutil.Error:
        return
    if not has_open(address.pid, home.server_lock):
        return
    with _replacing(home):
        if home.address() == address:
            _stop(home, address)
            _start(home, variables)


@contextmanager
def _replacing(home: Home) -> Iterator[None]:
    with ExitStack() as stack:
        # The start that follows says what is wrong with a home that cannot be locked.
        with suppress(OSError):
            fcntl.flock(stack.enter_context(home.replacing_lock.open("wb")), fcntl.LOCK_EX)
        yield


def _supervisor(home: Home) -> int | None:
    """Returns the pid of this process's supervisor, if it is part of one of the home's own tasks."""
    import psutil

    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            with suppress(psutil.Error, OSError):
                if _LAUNCHER in process.cmdline() and process.environ().get("ROTA_HOME") == str(home.path):
                    return process.pid
    return None


def _ask_to_start(home: Home, supervisor: int) -> None:
    with suppress(OSError):
        os.kill(supervisor, START_REQUEST)
    deadline = time.monotonic() + _ASK_AGAIN_AFTER
    while time.monotonic() < deadline and not home.address():
        time.sleep(_POLL_SECONDS)


def _is_being_replaced(home: Home) -> bool:
    with suppress(OSError), home.replacing_lock.open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _start(home: Home, variables: Mapping[str, str], *flags: str) -> str | None:
    """Starts the server, or returns its refusal if another host's server is alive."""
    command, env = server_environment.server_command(home, variables=variables)
    ended = subprocess.run(
        [*command, "--detach", *flags],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        start_new_session=True,
    )
    problem = ended.stderr.decode(errors="replace").strip()
    if ended.returncode == EXIT_BAD_SETTINGS:
        raise InvalidInput(problem)
    if ended.returncode not in (0, EXIT_ALREADY_SERVED, EXIT_SERVED_ELSEWHERE):
        problem = problem or f"it exited with code {ended.returncode}"
        raise Unavailable(f"the server could not start: {problem}")
    return problem if ended.returncode == EXIT_SERVED_ELSEWHERE else None


def _stop(home: Home, address: Address) -> None:
    if name := address.other_host:
        raise Unavailable(
            f"the server of this home runs on {name}, and can be stopped only there; "
            + home.explain_other_host(name, is_silent=is_silent(home))
        )
    # Killing is safe, since all that the server acknowledged is on disk.
    for number in (signal.SIGTERM, signal.SIGKILL):
        is_proved = has_open(address.pid, home.server_lock)
        if is_proved:
            with suppress(ProcessLookupError):
                os.kill(address.pid, number)
                os.kill(address.pid, signal.SIGCONT)
        deadline = time.monotonic() + (_STOP_TIMEOUT if is_proved else _EXIT_TIMEOUT)
        while time.monotonic() < deadline:
            if not home.is_served() or home.address() not in (None, address):
                if address.started_by and number == signal.SIGKILL:
                    autostart.keep_stopped(home)
                return
            time.sleep(_POLL_SECONDS)
        if not is_proved:
            raise Unavailable(
                f"the server of {home.path} is not this host's process {address.pid}; "
                "run `rota server restart` on the host, or in the container, where it was started"
            )
    raise Unavailable(f"the server, process {address.pid}, does not stop")


def _version_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
