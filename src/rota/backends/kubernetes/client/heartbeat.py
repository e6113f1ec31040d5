"""Records that a leader is watching the cluster, so that the next one knows when the watching stopped."""

import asyncio
import time
from contextlib import suppress

from rota.awake import Awake
from rota.backends.kubernetes.client.cluster import Cluster
from rota.errors import Unavailable
from rota.store.files.storage import Storage

_KEY = "cluster-watched-at"
_TICK, _MAX_GAP, _TICKS_PER_WRITE = 1.0, 4.0, 15


class Heartbeat:
    def __init__(self, cluster: Cluster, storage: Storage) -> None:
        self.awake = Awake(_MAX_GAP)
        self._cluster, self._storage = cluster, storage
        self._left_at: float | None = None
        self._reading = asyncio.Lock()

    async def left_at(self) -> float:
        """Returns when the previous leader last saw its pods, or 0."""
        async with self._reading:
            if self._left_at is None:
                self._left_at = await asyncio.to_thread(self._read)
            return self._left_at

    async def keep(self) -> None:
        """Writes the heartbeat until it is cancelled. It runs only while there are tasks."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_writing())
            while True:
                self.awake.tick()
                await asyncio.sleep(_TICK)

    async def _keep_writing(self) -> None:
        while True:
            await asyncio.sleep(_TICK * _TICKS_PER_WRITE)
            with suppress(Unavailable, OSError):
                await self.left_at()
                if not self._cluster.error:
                    await asyncio.to_thread(self._storage.put, _KEY, str(time.time()).encode())

    def _read(self) -> float:
        with suppress(FileNotFoundError, ValueError), self._storage.open(_KEY) as file:
            return float(file.read())
        return 0
