"""Reads a pod's event files and CSV logs into its task's record of points, through the sidecar."""

import asyncio
import re
import threading
import time

from rota.backends.kubernetes.client.exec import execute
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.render import names, scripts
from rota.backends.kubernetes.render.areas import CHECKPOINTS, plan_in
from rota.backends.working_folder import is_first_task
from rota.lifecycle.model import RunKey
from rota.metrics import record
from rota.metrics.following import CHECKPOINTS_PREFIX, OUTPUTS_PREFIX, Follower, Range
from rota.store.files.layout import points_key
from rota.store.files.selection import UNSEARCHED_NAMES
from rota.store.files.working_folders import SHARED

_PAUSE = 2.0
_READING_BETWEEN_LISTS = 2.0
_POLLS_PER_REQUEST = 900
_READ_BYTES = 8 * 1024**2
_MAX_LIST_BYTES = 4 * 1024**2
_LISTED = re.compile(rb"([^|\n]{1,100})\|(/rota/.*?)//(?:\n|$)", re.DOTALL)
_READ_RANGE = '[ -f "$1" ] && [ -r "$1" ] || exit 3; tail -c "+$2" "$1" | head -c "$3"'
_NO_HEAD = "its event files and CSV logs were not read as metrics, since its image has no `head`"


class MetricFiles:
    def __init__(self, context: Context, gang: Gang, key: RunKey) -> None:
        self._context, self._record = context, points_key(key.job_id, key.attempt, key.task)
        self._roots = _roots(gang, key)
        self._follower = Follower(key.restart, gang.masker.mask)
        self._places: dict[str, str] = {}
        self._written: int | None = None
        self._unwritten = b""
        self._lacks_a_program = False
        self._lock = threading.Lock()
        """A step that was cancelled may still be running on its thread."""

    async def follow(self, pod: str) -> None:
        """Reads the files until it is cancelled. After Unavailable it can be called again."""
        listed = b""
        while True:
            if is_done := await self._read(pod, time.monotonic() + _READING_BETWEEN_LISTS):
                await asyncio.sleep(_PAUSE)
            listed = await self._list(pod, listed, _POLLS_PER_REQUEST if is_done else 0)

    async def finish(self, pod: str, *, has_succeeded: bool) -> list[str]:
        """Reads the rest. Returns warnings."""
        await self._list(pod, b"", 0)
        await self._read(pod, float("inf"))
        if self._places:
            await asyncio.to_thread(self._close, has_succeeded)
        return self._follower.warnings + ([_NO_HEAD] if self._lacks_a_program else [])

    async def _list(self, pod: str, last: bytes, polls: int) -> bytes:
        lists = map(scripts.as_list, (UNSEARCHED_NAMES, names.OWN_NAMES))
        arguments = [str(polls), *lists, *self._roots]
        listed = await self._run(pod, scripts.LIST_METRIC_FILES, arguments, _MAX_LIST_BYTES, last or b"\n")
        if listed:
            await asyncio.to_thread(self._observe, listed)
        return listed or b""

    async def _read(self, pod: str, until: float) -> bool:
        """Reads the listed files until the deadline, and returns whether it finished."""
        while self._places and (asked := await asyncio.to_thread(self._next_range)):
            if time.monotonic() > until:
                return False
            arguments = [self._places[asked.path], str(asked.offset + 1), str(asked.length)]
            data = await self._run(pod, _READ_RANGE, arguments, asked.length)
            await asyncio.to_thread(self._take, asked, data)
        return True

    async def _run(
        self, pod: str, script: str, arguments: list[str], limit: int, feed: bytes | None = None
    ) -> bytes | None:
        """Returns the first `limit` bytes of a script's output, or None if the script failed."""
        output = bytearray()

        async def take(data: bytes) -> None:
            output.extend(data[: limit - len(output)])

        result = await execute(self._context.api, pod, names.SIDECAR, script, arguments, feed=feed, take=take)
        self._lacks_a_program |= result.code == 127
        return None if result.code else bytes(output)

    def _observe(self, listed: bytes) -> None:
        with self._lock:
            if self._written is None:
                self._load_record()
            for stamp, place in _LISTED.findall(listed):
                # A name that is no UTF-8 cannot be an argument of a command in a pod.
                if "\ufffd" in (path := place.decode(errors="replace")):
                    continue
                roots = (root for root in self._roots if path.startswith(f"{root}/"))
                root = max(roots, key=len, default=None)
                if root and self._follower.see(name := self._roots[root] + path[len(root) + 1 :], stamp):
                    self._places[name] = path

    def _load_record(self) -> None:
        """Loads the record of points, since an earlier leader may have read part of the files."""
        storage, offset, rest = self._context.stores.storage, 0, b""
        size = storage.log_size(self._record)
        while offset < size and (data := storage.read_log(self._record, offset, 2 * record.MAX_LINE_BYTES)):
            offset += len(data)
            whole, _, rest = (rest + data).rpartition(b"\n")
            self._follower.recall(record.entries_in(whole))
        self._written = offset

    def _next_range(self) -> Range | None:
        with self._lock:
            self._write(b"")
            return self._follower.next_range(_READ_BYTES)

    def _take(self, asked: Range, data: bytes | None) -> None:
        with self._lock:
            self._write(self._follower.take(asked, data))

    def _close(self, has_succeeded: bool) -> None:
        with self._lock:
            self._write(self._follower.last_rows() if has_succeeded else b"")
            self._context.stores.storage.sync_log(self._record)

    def _write(self, lines: bytes) -> None:
        self._unwritten += lines
        if self._unwritten and self._written is not None:
            self._context.term.check()
            self._context.stores.storage.write_log(self._record, self._written, self._unwritten)
            self._written, self._unwritten = self._written + len(self._unwritten), b""


def _roots(gang: Gang, key: RunKey) -> dict[str, str]:
    """Maps each folder to the prefix of its files' names. Only the first task reads shared folders."""
    areas, is_first = plan_in(gang.rendering)["areas"], is_first_task(gang.job, key.role, key.replica)
    roots = {names.OUTPUTS: OUTPUTS_PREFIX}
    if gang.job.has_own_folder:
        roots |= {names.WORK: "", names.HOME: "../"}
    if is_first or CHECKPOINTS in areas:
        roots[names.CHECKPOINTS] = CHECKPOINTS_PREFIX
    if is_first and SHARED in areas:
        roots[areas[SHARED]] = ""
    return roots
