"""Makes a server the only one on its home, and publishes its address."""

import fcntl
import json
import os
import time
from contextlib import suppress
from typing import Self

from rota.client import personal
from rota.errors import Conflict, Unavailable
from rota.home import Address, Home
from rota.server import claim

_PATIENCE = 0.25
"""Clients take the lock for an instant to see whether it is free."""


class HomeLock:
    def __init__(self, home: Home, *, force: bool = False) -> None:
        self._home = home
        self.is_forced = force
        self._is_kept = False
        self._descriptor = os.open(home.server_lock, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            self._lock()
            self.claim_before, self._claim = claim.take(home, force=force)
        except BaseException:
            os.close(self._descriptor)
            raise
        self.withdraw()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A holder that has started no task leaves the claim as it was. The lock goes with the process."""
        with suppress(OSError):
            if not (self._is_kept or self.is_lost()):
                self.withdraw()
                claim.write(self._home, self.claim_before)

    @classmethod
    def from_the_server(cls, home: Home) -> Self:
        """Stops the server for work that needs the home to itself."""
        # Any client, such as one that follows a log, starts a server that it finds stopped.
        while True:
            personal.stop(home)
            with suppress(Conflict):
                return cls(home)

    def announce(self, address: Address) -> None:
        os.pwrite(self._descriptor, json.dumps(address._asdict()).encode() + b"\n", 0)
        if self._claim.is_on_a_network_disk:
            os.fsync(self._descriptor)

    def withdraw(self) -> None:
        if not self._is_taken():
            os.ftruncate(self._descriptor, 0)

    def release(self, journals: list[str]) -> None:
        """Lets another host have the home, once the runs with these journals have ended."""
        if not self.is_lost():
            claim.write(self._home, self._claim._replace(journals=journals))

    def keep(self) -> None:
        """Tasks may start from now on, so the claim has to outlast this process."""
        self._is_kept = True

    def is_lost(self) -> bool:
        """Whether the home was deleted or moved under the server, or another host has taken it by force."""
        try:
            is_in_place = os.path.samestat(os.fstat(self._descriptor), self._home.server_lock.stat())
            return not is_in_place or self._is_taken()
        except (FileNotFoundError, NotADirectoryError):
            return True
        except OSError:
            return False  # A disk that does not answer has not gone.

    def _is_taken(self) -> bool:
        if not self._claim.is_on_a_network_disk:
            return False
        return (current := claim.read(self._home)) is not None and current.host != self._claim.host

    def _lock(self) -> None:
        home, deadline = self._home, time.monotonic() + _PATIENCE
        while True:
            try:
                return fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.005)
            except OSError as error:
                raise home.lacks_locks(error) from None
        if self.is_forced and (address := home.address()) and address.other_host:
            raise Unavailable(
                f"the server on {address.other_host} still holds {home.server_lock}; stop it there"
            )
        raise Conflict(f"a server is already running on {home.path}; see `rota server status`")
