"""The server's end of the launcher."""

import logging
import marshal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress

from rota.backends.local import shortages
from rota.backends.local.launcher import HEADER, STAYS_FOR
from rota.backends.local.order import Order

_log = logging.getLogger(__name__)

_MARGIN = 0.5
_MOST_STANDING_BY = 256
_MOST_UNSENT = 16


class Dispatcher:
    def __init__(self) -> None:
        self._standing_by: deque[tuple[int, float]] = deque(maxlen=_MOST_STANDING_BY)
        self._unsent: list[tuple[Order, bytes]] = []
        self._process: subprocess.Popen[bytes] | None = None
        self.error: OSError | None = None
        """Why the launcher could not be started. Each order tries again."""
        self._start()

    def stands_by(self, pid: int, since: float) -> None:
        """The server must have no more reason to signal that supervisor."""
        self._standing_by.append((pid, since))

    def add(self, order: Order) -> None:
        body = marshal.dumps(tuple(order))
        pid, since = self._standing_by.pop() if self._standing_by else (0, 0)
        # An order that reaches one just as it leaves is given again, but only after a wait.
        pid = pid if 0 <= time.time() - since < STAYS_FOR - _MARGIN else 0
        self._unsent.append((order, HEADER.pack(pid, len(body)) + body))
        if len(self._unsent) >= _MOST_UNSENT:
            self.send()

    def send(self) -> None:
        """Each write wakes processes that take the core from the server, so orders go together."""
        if not self._unsent:
            return
        unsent, self._unsent = self._unsent, []
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._start()
        if self.error:
            for order, _ in unsent:
                shortages.refuse(order, self.error)
        elif self._process and (orders := self._process.stdin):
            # If the launcher dies now, the runs stay unclaimed and are ordered again.
            with suppress(BrokenPipeError):
                orders.write(b"".join(message for _, message in unsent))
                orders.flush()

    def close(self) -> None:
        """The launcher leaves when its input ends."""
        process, self._process = self._process, None
        if process:
            process.communicate()

    def _start(self) -> None:
        """A failure is only recorded, since the server must still follow the tasks that run."""
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rota.backends.local.launcher"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            if self.error is None:
                _log.warning("cannot start the launcher: %s", error)
            self.error = error
        else:
            self.error = None
