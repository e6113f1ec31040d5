"""Makes a server the only one on its home, and publishes its address."""

import fcntl
import json
import os
import time

from rota.errors import Conflict
from rota.home import Address, Home

_PATIENCE = 0.25
"""Clients take the lock for an instant to see whether it is free."""


class HomeLock:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._descriptor = os.open(home.server_lock, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise Conflict(
                        f"a server is already running on {home.path}; see `rota server status`"
                    ) from None
                time.sleep(0.005)
        self.withdraw()

    def announce(self, address: Address) -> None:
        os.pwrite(self._descriptor, json.dumps(address._asdict()).encode() + b"\n", 0)

    def withdraw(self) -> None:
        os.ftruncate(self._descriptor, 0)

    def is_orphaned(self) -> bool:
        """Whether the home was deleted under the server."""
        return os.fstat(self._descriptor).st_nlink == 0
