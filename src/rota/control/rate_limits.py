"""Limits the rate of requests. Each replica counts by itself."""

import math
import threading
import time

from rota.errors import RateLimited, TooLarge


class Rate:
    """A minute's allowance can be spent at once, and comes back evenly."""

    def __init__(self, per_minute: int, what: str) -> None:
        self._per_minute, self._what = per_minute, what
        self._paid_off_at: dict[object, float] = {}
        self._prune_above = 1000
        self._lock = threading.Lock()

    def spend(self, key: object, count: int = 1) -> None:
        """Spends `count` of the key's allowance. A negative count refunds it."""
        if count > self._per_minute:
            raise TooLarge(f"the limit is {self._per_minute:,} {self._what} a minute; send fewer at once")
        now = time.monotonic()
        with self._lock:
            debt = max(self._paid_off_at.get(key, now) - now, 0) + count * 60 / self._per_minute
            if (wait := math.ceil(round(debt - 60, 6))) > 0:
                message = f"the limit is {self._per_minute:,} {self._what} a minute; try again in {wait} s"
                raise RateLimited(message, {"retry_after": wait})
            self._paid_off_at[key] = now + debt
            if len(self._paid_off_at) > self._prune_above:
                self._paid_off_at = {each: at for each, at in self._paid_off_at.items() if at > now}
                self._prune_above = 1000 + 2 * len(self._paid_off_at)
