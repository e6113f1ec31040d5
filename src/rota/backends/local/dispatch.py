"""The server's end of the launcher."""

import marshal
import os
import subprocess
import sys
from contextlib import suppress

from rota.backends.local.launcher import LENGTH_BYTES
from rota.backends.local.order import Order


class Dispatcher:
    def __init__(self) -> None:
        self._start()

    def send(self, order: Order) -> None:
        body = marshal.dumps(tuple(order))
        if self._process.poll() is not None:
            self.close()
            self._start()
        # If the launcher dies now, the run stays unclaimed and is ordered again.
        with suppress(BrokenPipeError):
            self._orders.write(len(body).to_bytes(LENGTH_BYTES) + body)
            self._orders.flush()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._orders.close()
        self._process.wait()

    def _start(self) -> None:
        reader, writer = os.pipe()
        self._orders = os.fdopen(writer, "wb")
        with os.fdopen(reader) as orders:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rota.backends.local.launcher"],
                stdin=orders,
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
