"""Starts the launcher, and sends it launch requests."""

import logging
import marshal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress

from rota.backends.local import shortages
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.launcher import HEADER, STAYS_FOR

_log = logging.getLogger(__name__)

_MARGIN = 0.5
_MAX_STANDING_BY = 256
_MAX_UNSENT = 16


class LauncherClient:
    def __init__(self) -> None:
        self._standing_by: deque[tuple[int, float]] = deque(maxlen=_MAX_STANDING_BY)
        self._unsent: list[tuple[LaunchRequest, bytes]] = []
        self._process: subprocess.Popen[bytes] | None = None
        self.error: OSError | None = None
        """This error kept the launcher from starting. Each request tries again."""
        self._start()

    def stands_by(self, pid: int, since: float) -> None:
        """Offers a supervisor for another run. The server must have no more reason to signal it."""
        self._standing_by.append((pid, since))

    def add(self, request: LaunchRequest) -> None:
        body = marshal.dumps(tuple(request))
        pid, since = self._standing_by.pop() if self._standing_by else (0, 0)
        # A request that reaches a supervisor as it exits is sent again, but only after a wait.
        pid = pid if 0 <= time.time() - since < STAYS_FOR - _MARGIN else 0
        self._unsent.append((request, HEADER.pack(pid, len(body)) + body))
        if len(self._unsent) >= _MAX_UNSENT:
            self.send()

    def send(self) -> None:
        """Sends the requests in one write, since each write wakes processes that take the server's core."""
        if not self._unsent:
            return
        unsent, self._unsent = self._unsent, []
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._start()
        if self.error:
            for request, _ in unsent:
                shortages.refuse(request, self.error)
        elif self._process and (requests := self._process.stdin):
            # If the launcher dies now, the runs stay unclaimed and are requested again.
            with suppress(BrokenPipeError):
                requests.write(b"".join(message for _, message in unsent))
                requests.flush()

    def close(self) -> None:
        """Closes the launcher's input, which ends it."""
        process, self._process = self._process, None
        if process:
            process.communicate()

    def _start(self) -> None:
        """Starts the launcher. A failure is only recorded, since running tasks must still be watched."""
        argv = [sys.executable, "-P", "-m", "rota.backends.local.launcher"]
        try:
            self._process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd="/", start_new_session=True
            )
        except OSError as error:
            if self.error is None:
                _log.warning("cannot start the launcher: %s", error)
            self.error = error
        else:
            self.error = None
