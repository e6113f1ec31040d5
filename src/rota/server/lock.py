"""Makes a server the only one on its home, and publishes its address."""

import fcntl
import json
import os
import threading
import time
from contextlib import suppress
from typing import Self

from rota import heartbeat, threads
from rota.client import personal
from rota.errors import Conflict, Unavailable
from rota.home import Address, Home
from rota.server import claim

_MAX_ADDRESS_BYTES = 4096
_LOCK_TIMEOUT = 0.25
"""Clients take the lock for an instant to see whether it is free."""


class HomeLock:
    def __init__(self, home: Home, *, force: bool = False) -> None:
        self._home = home
        self.is_forced = force
        self._is_kept = False
        self._descriptor = os.open(home.server_lock, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            self.claim_before, self._claim = self._take()
        except BaseException:
            os.close(self._descriptor)
            raise
        self.can_be_taken = self._claim.is_on_a_network_disk
        self._address_before = os.pread(self._descriptor, _MAX_ADDRESS_BYTES, 0)
        self.withdraw()
        self._is_done = threading.Event()
        if self._claim.is_on_a_network_disk:
            threads.keep_running("heartbeat", self._beat)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Restores the earlier claim unless tasks may have started. The lock ends with the process."""
        self._is_done.set()
        with suppress(OSError):
            if not (self._is_kept or self.is_lost()):
                self.withdraw()
                if self.claim_before and not self.claim_before.shares_locks_with_this_host(self._home):
                    # The other host's server may only be frozen.
                    os.pwrite(self._descriptor, self._address_before, 0)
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
        if not self.taken_by():
            os.ftruncate(self._descriptor, 0)

    def release(self, journals: list[str]) -> None:
        """Lets another host have the home, once the runs with these journals have ended."""
        if not self.is_lost():
            claim.write(self._home, self._claim._replace(journals=journals))

    def keep(self) -> None:
        """Makes the claim outlast this process. Call it before any task can start."""
        self._is_kept = True

    def is_lost(self) -> bool:
        """Returns whether the home was deleted or moved, or another host has taken it by force."""
        try:
            is_in_place = os.path.samestat(os.fstat(self._descriptor), self._home.server_lock.stat())
            return not is_in_place or self.taken_by() is not None
        except (FileNotFoundError, NotADirectoryError):
            return True
        except OSError:
            return False  # A disk that does not answer has not gone.

    def taken_by(self) -> str | None:
        current = claim.read(self._home) if self._claim.is_on_a_network_disk else None
        if current is None or (current.host, current.disk) == (self._claim.host, self._claim.disk):
            return None
        return current.host.name

    def _take(self) -> tuple[claim.Claim | None, claim.Claim]:
        """Returns the claim that there was, and this host's."""
        home, gone = self._home, None
        while True:
            self._lock()
            before = claim.read(home)
            if before and before != gone and not before.shares_locks_with_this_host(home):
                # With the lock held for so long, clients would take the other host's address for a live one.
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
                claim.require_gone(home, gone := before, force=self.is_forced)
            elif own := claim.take(home, before):
                return before, own

    def _beat(self) -> None:
        while not (self._is_done.is_set() or self.is_lost()):
            with suppress(OSError):
                heartbeat.beat(self._home.heartbeat)
            self._is_done.wait(heartbeat.INTERVAL)

    def _lock(self) -> None:
        home, deadline = self._home, time.monotonic() + _LOCK_TIMEOUT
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
