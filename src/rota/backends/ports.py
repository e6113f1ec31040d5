"""Hands out TCP ports that no other job holds."""

import random
import socket
from collections.abc import Callable, Iterable

from rota.errors import Unavailable

# These ports lie below the range that Linux gives to outgoing connections, which could take one first.
_FIRST, _LAST = 10_000, 29_000
_TRIES = 2000


def _is_unused_here(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True


class PortPool:
    def __init__(self, is_unused: Callable[[int], bool] = _is_unused_here) -> None:
        self._is_unused = is_unused
        self._held: dict[str, set[int]] = {}
        self._taken: set[int] = set()
        # Walking on from a random start keeps two servers apart, and leaves a used port the longest rest.
        self._next = random.randrange(_FIRST, _LAST)

    def hold(self, job_id: str, ports: Iterable[int]) -> None:
        held = self._held.setdefault(job_id, set())
        held.update(ports)
        self._taken |= held

    def held_by(self, job_id: str) -> list[int]:
        return sorted(self._held.get(job_id, ()))

    def release(self, job_id: str) -> None:
        self._taken -= self._held.pop(job_id, set())

    def pick(self, job_id: str, count: int = 1) -> int:
        """Holds `count` consecutive free ports for the job, and returns the first."""
        for _ in range(_TRIES):
            first = self._next if self._next + count <= _LAST else _FIRST
            self._next = first + count
            ports = range(first, first + count)
            if self._taken.isdisjoint(ports) and all(map(self._is_unused, ports)):
                self.hold(job_id, ports)
                return first
        raise Unavailable(f"no free port is left between {_FIRST} and {_LAST}")
