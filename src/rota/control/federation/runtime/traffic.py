import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from rota.errors import RotaError
from rota.store.db.database import Database
from rota.store.federation import audit_chain, peers

_LOG_INTERVAL = 60.0

_Counts = dict[tuple[str, str], list[int]]
"""Each job and peer maps to the bytes sent and received."""


class TrafficMeter:
    """Stores a job's count each second, and writes it to the site's audit log each minute and at its end."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unstored: _Counts = defaultdict(lambda: [0, 0])
        self._unlogged: _Counts = defaultdict(lambda: [0, 0])
        self._changed = asyncio.Event()
        self._storing = asyncio.Lock()
        self._log_at = 0.0

    def count(self, job_id: str, peer: str, sent: int, received: int) -> None:
        for counts in (self._unstored[job_id, peer], self._unlogged[job_id, peer]):
            counts[0] += sent
            counts[1] += received
        self._changed.set()

    def log_soon(self) -> None:
        self._log_at = 0
        self._changed.set()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _LOG_INTERVAL if self._unlogged else None)
            self._changed.clear()
            await self.flush()
            await asyncio.sleep(1)

    async def flush(self) -> None:
        async with self._storing:
            is_due = time.monotonic() >= self._log_at
            stored, logged = (
                {key: list(each) for key, each in counts.items()}
                for counts in (self._unstored, self._unlogged if is_due else {})
            )
            if not (stored or logged):
                return
            self._log_at = time.monotonic() + _LOG_INTERVAL if is_due else self._log_at
            with suppress(RotaError):
                await asyncio.to_thread(self._write, stored, logged)
                for counts, written in ((self._unstored, stored), (self._unlogged, logged)):
                    for key, (sent, received) in written.items():
                        counts[key] = [counts[key][0] - sent, counts[key][1] - received]
                        if not any(counts[key]):
                            del counts[key]

    def _write(self, stored: _Counts, logged: _Counts) -> None:
        with self._database.write() as connection:
            for (job_id, peer), (sent, received) in stored.items():
                peers.add_traffic(connection, job_id, peer, sent, received)
            entries = [
                audit_chain.Entry("tunnelled", peer, job_id, f"{sent} bytes left, {received} came")
                for (job_id, peer), (sent, received) in logged.items()
            ]
            audit_chain.append(connection, entries)
