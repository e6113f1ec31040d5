"""Sums what each user has lately held in each queue. The sums stay in memory, and new attempts are added."""

import math
import threading
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, bindparam, func, select

from rota.scheduler.job_adapter import PastUse
from rota.scheduler.resources import BASIC
from rota.store.db.tables import usage

_HALF_LIVES_RECALLED = 10
_ATTEMPTS = select(
    usage.c.started_at, usage.c.ended_at, usage.c.queue, usage.c.owner, *(usage.c[each] for each in BASIC)
)
_ENDED_SINCE = _ATTEMPTS.where(usage.c.ended_at > bindparam("since"))
_ADDED_AFTER = _ATTEMPTS.where(usage.c.seq > bindparam("seq"))
_LAST = select(func.max(usage.c.seq))


class _Memory:
    def __init__(self, half_life: float) -> None:
        self.half_life = half_life
        self._lock = threading.Lock()
        self._seq: int | None = None
        self._uses: dict[tuple[Any, ...], PastUse] = {}
        """Attempts that held the same amounts are merged into one use that has no start, and a weight."""

    def recall(self, connection: Connection, now: float) -> list[PastUse]:
        since = now - _HALF_LIVES_RECALLED * self.half_life
        with self._lock:
            last = connection.scalar(_LAST) or 0
            if self._seq is None or last > self._seq:
                query = _ENDED_SINCE if self._seq is None else _ADDED_AFTER
                for start, end, *key in connection.execute(query, {"since": since, "seq": self._seq}).all():
                    self._add(tuple(key), start, end)
                self._uses = {key: use for key, use in self._uses.items() if use.end > since}
                self._seq = last
            return list(self._uses.values())

    def _add(self, key: tuple[Any, ...], start: float, end: float) -> None:
        queue, owner, *amounts = key
        held = dict(zip(BASIC, map(round, amounts), strict=True))
        use = self._uses.get(key) or PastUse(queue, owner, held, -math.inf, end, 0)
        latest = max(use.end, end)
        added = self._fading(latest - end) - self._fading(latest - min(start, end))
        self._uses[key] = use._replace(end=latest, weight=use.weight * self._fading(latest - use.end) + added)

    def _fading(self, seconds: float) -> float:
        return float(0.5 ** (seconds / self.half_life))


_MEMORIES: WeakKeyDictionary[Engine, _Memory] = WeakKeyDictionary()


def recent_use(connection: Connection, half_life: float, now: float) -> list[PastUse]:
    """Returns the recent use. The transaction must not have added any usage itself."""
    memory = _MEMORIES.get(connection.engine)
    if memory is None or memory.half_life != half_life:
        memory = _MEMORIES[connection.engine] = _Memory(half_life)
    return memory.recall(connection, now)
