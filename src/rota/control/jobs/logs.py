"""Pages through the logs of a job: attempt by attempt, and within one, every chosen task."""

import base64
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from anyio.to_thread import run_sync
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from rota.control.context import Context
from rota.control.jobs import log_tails, lookup, views
from rota.errors import InvalidInput, NotFound
from rota.lifecycle.model import Job, task_slots
from rota.store.files import logs
from rota.store.files.layout import log_key
from rota.store.files.storage import Storage
from rota.store.stores import Stores
from rota.text import plural, quote, suggest
from rota.wire import LogChunk, LogPage

_CHUNK = 1024**2
_FEW_LOGS = 16
_MAX_POLL_BACKOFF = 8


@dataclass(frozen=True)
class LogQuery:
    task: str | None
    attempt: int | None
    tail: int | None
    cursor: str | None
    limit: int
    interleave: bool
    """Shares each page among the tasks, so that a task with much output does not hold up the others."""
    tail_bytes: int | None = None
    raw: bool = False
    """With `tail`, this keeps every redraw of a progress bar, as `tail_bytes` does within its own limit."""


class _Cursor(BaseModel):
    attempt: PositiveInt
    offsets: list[NonNegativeInt | None] | None = None
    """A task has no offset until its last lines have been looked for."""
    thinned: dict[int, int] = {}
    """If a task's last lines did not fit in one page, its redraws are dropped up to this offset."""
    tail: NonNegativeInt | None = None
    tail_until: int = 0
    """Attempts that begin later are read from their start."""
    status: int = 0
    """The status is a checksum of the state and reason that the reader has seen."""


@dataclass
class PageResult:
    job: Job
    page: LogPage
    has_changes: bool
    _storage: Storage
    _ends: list[tuple[str, int]]

    async def has_grown(self) -> bool:
        """Checks local files in the event loop, since a worker thread costs far more than the check."""
        is_quick = self._storage.is_local and len(self._ends) <= _FEW_LOGS
        return self._has_grown() if is_quick else await run_sync(self._has_grown)

    def _has_grown(self) -> bool:
        return any(self._storage.log_size(log) > end for log, end in self._ends)


async def wait_for_page(context: Context, reference: str, query: LogQuery, wait: float) -> LogPage:
    """Waits up to `wait` seconds for new bytes or a new state, and returns the page."""
    deadline, stores = time.monotonic() + wait, context.stores
    with context.changes.listening(reference) as listener:
        result = await run_sync(read_page, stores, reference, query, None if query.cursor else False)
        if wait and not result.has_changes and result.job.id != reference:
            # Changes are published under the whole id.
            return await wait_for_page(context, result.job.id, query, wait)
        while wait and not (result.has_changes or context.changes.is_closed):
            # Tasks write their logs without telling the server, so it polls their sizes.
            pause = stores.storage.linger
            while not ((is_stale := await listener.wait(pause)) or await result.has_grown()):
                if time.monotonic() >= deadline:
                    return result.page
                pause = min(pause * 1.5, stores.storage.linger * _MAX_POLL_BACKOFF)
            if is_stale:
                result = await run_sync(read_page, stores, reference, query)
            else:
                result = await run_sync(_page_of, stores, result.job, query)
    return result.page


def read_page(
    stores: Stores, reference: str, query: LogQuery, removed: bool | None = None, *, with_reason: bool = True
) -> PageResult:
    # The state is read before the files: if it says that an attempt is over, its logs are whole.
    with stores.database.read() as connection:
        job = lookup.load(connection, reference, removed=removed)
    return _page_of(stores, job, query, with_reason=with_reason)


def _page_of(stores: Stores, job: Job, query: LogQuery, *, with_reason: bool = True) -> PageResult:
    names = chosen_tasks(job, query.task)
    if query.attempt and query.attempt > job.attempt and (job.is_final or query.attempt > job.attempt + 1):
        attempts = plural(job.attempt, "attempt")
        raise NotFound(f"job {job.id} has had {attempts}, so there is no attempt {query.attempt}")
    cursor = _decode(query.cursor, len(names)) if query.cursor else None
    cursor = cursor or _Cursor(attempt=query.attempt or 1, tail=query.tail, tail_until=job.attempt)

    chunks: list[LogChunk] = []
    budget, more = query.limit, False
    ends: list[tuple[str, int]] = []
    while cursor.attempt <= min(job.attempt, query.attempt or job.attempt):
        paths = [log_key(job.id, cursor.attempt, name) for name in names]
        if cursor.offsets is None:
            tail = cursor.tail if cursor.attempt <= cursor.tail_until else None
            cursor.offsets = [_first_offset(stores.storage, path, tail, query) for path in paths]
        offsets, is_live = cursor.offsets, cursor.attempt == job.attempt and job.has_live_attempt
        sizes = [stores.storage.log_size(path) for path in paths]
        offsets[:] = [offset if size else offset or 0 for offset, size in zip(offsets, sizes, strict=True)]
        unread = [at for at, size in enumerate(sizes) if size > (offsets[at] or 0)]
        for turn, at in enumerate(unread):
            share = -(-budget // (len(unread) - turn)) if query.interleave else budget
            log, size, offset, data = paths[at], sizes[at], offsets[at], None
            if offset is None:
                continues = query.interleave and is_live
                offset, data = log_tails.last_lines(
                    stores.storage, log, size, cursor.tail or 0, budget, continues=continues
                )
                if data is None and budget < query.limit and not query.interleave:
                    # The last lines may well fit in the next page.
                    more = True
                    break
                cursor.thinned |= {at: size} if data is None else {}
            if data is None:
                thinned = cursor.thinned.get(at, 0)
                data, offsets[at] = _read_next(stores.storage, log, offset, size, share, thinned)
            else:
                offsets[at] = size
            if data:
                encoded = base64.b64encode(data).decode()
                chunks.append(LogChunk(task=names[at], attempt=cursor.attempt, offset=offset, data=encoded))
            budget -= len(data)
            more |= offsets[at] != size
            if more and not query.interleave:
                break
        if more or is_live:
            ends = [(path, offset or 0) for path, offset in zip(paths, offsets, strict=True)]
            break
        cursor.attempt, cursor.offsets, cursor.thinned = cursor.attempt + 1, None, {}

    reason = views.reason_of(job) if with_reason else ""
    seen, cursor.status = cursor.status, zlib.crc32(f"{job.state} {reason}".encode())
    done = not more and (job.is_final or cursor.attempt > (query.attempt or cursor.attempt))
    page = LogPage(
        chunks=chunks,
        cursor=base64.urlsafe_b64encode(cursor.model_dump_json(exclude_defaults=True).encode()).decode(),
        more=more,
        done=done,
        tasks=len(names),
        state=job.state,
        reason=reason,
        reason_code=views.reason_code_of(job),
    )
    return PageResult(job, page, bool(chunks) or more or done or seen != cursor.status, stores.storage, ends)


def _first_offset(storage: Storage, log: str, tail: int | None, query: LogQuery) -> int | None:
    if tail is None:
        return 0
    is_as_written = query.raw or query.tail_bytes or not tail
    return logs.tail_offset(storage, log, tail, query.tail_bytes) if is_as_written else None


def _read_next(
    storage: Storage, log: str, offset: int, size: int, limit: int, thinned: int
) -> tuple[bytes, int]:
    is_thinned = offset < thinned
    data = _whole_lines(storage, log, offset, (thinned if is_thinned else size) - offset, limit)
    return log_tails.without_redraws(data) if is_thinned else data, offset + len(data)


def read_whole(
    stores: Stores, reference: str, task: str | None, attempt: int | None, containing: str
) -> Iterator[bytes]:
    """Yields the logs task by task. If there are several, each line begins with its task's name."""
    with stores.database.read() as connection:
        job = lookup.load(connection, reference)
    names = chosen_tasks(job, task)

    def chunks_of(log: str, prefix: bytes) -> Iterator[bytes]:
        offset, size = 0, stores.storage.log_size(log)
        while offset < size and (data := _whole_lines(stores.storage, log, offset, size - offset, _CHUNK)):
            offset += len(data)
            yield _prefixed(prefix, data.removesuffix(b"\n").split(b"\n")) if prefix else data

    def matches_in(log: str, prefix: bytes) -> Iterator[bytes]:
        # These load NumPy.
        from rota.control.jobs.log_view import lines, search

        shown = lines.Log(log, stores.storage.log_size(log), partial(stores.storage.read_log, log))
        for found, _ in search.matches(shown, containing):
            # Even an empty chunk lets the server notice that the reader has gone.
            yield _prefixed(prefix, (line for _, line in found))

    prefixes = {name: f"[{name}] ".encode() if len(names) > 1 else b"" for name in names}
    runs = product([attempt] if attempt else range(1, job.attempt + 1), names)
    read = matches_in if containing else chunks_of
    return (chunk for at, name in runs for chunk in read(log_key(job.id, at, name), prefixes[name]))


def _prefixed(prefix: bytes, lines: Iterable[bytes]) -> bytes:
    return b"".join(prefix + line + b"\n" for line in lines)


def chosen_tasks(job: Job, task: str | None) -> list[str]:
    roles = {f"{role}-{replica}": role for role, replica in task_slots(job.spec)}
    if task is None:
        return list(roles)
    if not (chosen := [task] if task in roles else [name for name, role in roles.items() if role == task]):
        raise NotFound(f"job {job.id} has no task {quote(task)}; {suggest(task, roles, 'tasks')}")
    return chosen


def _whole_lines(storage: Storage, log: str, offset: int, left: int, limit: int) -> bytes:
    """Reads at most `limit` bytes, and stops at a line's end unless one line is longer than that."""
    data = storage.read_log(log, offset, min(left, limit))
    return data if len(data) == left else data[: data.rfind(b"\n") + 1] or data


def _decode(text: str, tasks: int) -> _Cursor:
    try:
        cursor = _Cursor.model_validate_json(base64.urlsafe_b64decode(text))
    except ValueError:
        message = f"{quote(text)} is not a log cursor; use the one that the last page gave"
        raise InvalidInput(message) from None
    if cursor.offsets is not None and len(cursor.offsets) != tasks:
        raise InvalidInput("that cursor is for other tasks; keep the same job and `task` from page to page")
    return cursor
