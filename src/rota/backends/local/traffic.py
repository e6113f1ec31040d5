"""Finds the local tasks whose ports are used directly. What goes through the server counts as it passes."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import psutil

_Ends = tuple[Any, Any]


class Traffic:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._own: set[int] = set()
        self._newly_own: set[int] = set()
        self._table: list[Any] = []
        self._known: set[_Ends] = set()
        self._known_before: set[_Ends] = set()

    def note_own(self, port: int) -> None:
        """The server connects to a task from this port."""
        with self._lock:
            self._newly_own.add(port)

    def refresh(self) -> None:
        """A closed connection stays in the system's table for a minute, so short ones are seen too."""
        with self._lock:
            earlier, self._newly_own = self._newly_own, set()
        self._table = []
        # Only root may read the table on macOS, where a task's open connections are all that is seen.
        with suppress(psutil.AccessDenied):
            self._table = [each for each in psutil.net_connections("tcp") if each.raddr]
        ports = {end.port for each in self._table for end in (each.laddr, each.raddr)}
        self._own = self._own & ports | earlier
        self._known_before, self._known = self._known, {(each.laddr, each.raddr) for each in self._table}

    def has_clients(self, processes: Iterable[psutil.Process]) -> bool:
        sockets = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                sockets += process.net_connections("tcp")
        listening = {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
        with self._lock:
            # A notebook's server and its kernels talk to each other.
            insiders = self._own | self._newly_own | {each.laddr.port for each in sockets}
        new = [each for each in self._table if (each.laddr, each.raddr) not in self._known_before]
        return any(
            near.port in listening and far.port not in insiders
            for each in (*new, *(each for each in sockets if each.status == psutil.CONN_ESTABLISHED))
            for near, far in ((each.laddr, each.raddr), (each.raddr, each.laddr))
        )
