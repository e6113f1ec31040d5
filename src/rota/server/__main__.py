"""Runs `python -m rota.server [--detach | --for MANAGER] [--force]`. Errors go to standard error."""

import gc
import os
import socket
import sys
from collections.abc import Callable

from rota.backends.local.conditions import reset_signals
from rota.errors import Conflict, InvalidInput, RotaError
from rota.home import EXIT_ALREADY_SERVED, EXIT_BAD_SETTINGS, EXIT_SERVED_ELSEWHERE, Home
from rota.inherited import bounds
from rota.server.claim import ServedElsewhere
from rota.server.lock import HomeLock
from rota.server.resetting import reset_process

_MAX_LOG_BYTES = 16 * 1024**2


def main() -> int:
    home = Home()
    # A task knows a supervisor of its own home by this.
    os.environ["ROTA_HOME"] = str(home.path)
    try:
        home.create()
        # A server in the foreground was started on purpose, and keeps what it is given.
        is_detached = "--detach" in sys.argv
        manager = sys.argv[sys.argv.index("--for") + 1] if "--for" in sys.argv else None
        if is_detached or manager:
            reset_signals()
            reset_process()
        on_ready = _detach(home) if is_detached else _report_to_the_manager(home) if manager else lambda: None
        with HomeLock(home, force="--force" in sys.argv) as lock:
            # Only the server that holds the lock pays for these imports. They leave little to collect.
            gc.disable()
            from rota.server.serving import serve

            gc.enable()
            serve(home, lock, on_ready, bounds() if is_detached else (), manager)
    except (RotaError, OSError) as error:
        print(error, file=sys.stderr)
        if isinstance(error, InvalidInput | Conflict):
            code = EXIT_BAD_SETTINGS if isinstance(error, InvalidInput) else EXIT_ALREADY_SERVED
            # Another try would not help, and launchd makes one after every code but 0.
            return 0 if "launchd" in sys.argv else code
        return EXIT_SERVED_ELSEWHERE if isinstance(error, ServedElsewhere) and "--detach" in sys.argv else 1
    return 0


def _detach(home: Home) -> Callable[[], None]:
    """Continues in a child process. The parent exits once the child is ready, or with the child's status."""
    ready, signal_ready = os.pipe()
    if child := os.fork():
        os.close(signal_ready)
        os._exit(0 if os.read(ready, 1) else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256)
    os.close(ready)
    os.setsid()
    os.chdir("/")

    def on_ready() -> None:
        _write_to_the_log(home)
        os.write(signal_ready, b"!")
        os.close(signal_ready)

    return on_ready


def _report_to_the_manager(home: Home) -> Callable[[], None]:
    """Tells systemd once the server listens, so that `systemctl start` waits for that."""
    path = os.environ.pop("NOTIFY_SOCKET", "")

    def on_ready() -> None:
        _write_to_the_log(home)
        if path:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.sendto(b"READY=1", f"\0{path[1:]}" if path.startswith("@") else path)

    return on_ready


def _write_to_the_log(home: Home) -> None:
    if home.server_log.exists() and home.server_log.stat().st_size > _MAX_LOG_BYTES:
        home.server_log.replace(home.server_log.with_suffix(".log.1"))
    log = os.open(home.server_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)


if __name__ == "__main__":
    sys.exit(main())
