"""Pages through the logs of a job: attempt by attempt, and within one, every chosen task."""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from rota.control import log_tails, views
from rota.errors import InvalidInput, NotFound
from rota.lifecycle.model import Job, task_slots
from rota.store import logs, queries
from rota.store.jobs import load_jobs, remembered
from rota.store.layout import log_key
from rota.store.storage import Storage
from rota.store.stores import Stores
from rota.text import plural, quote, suggest
from rota.wire import LogChunk, LogPage

_BLOCK = 1024**2
_FEW_LOGS = 16


@dataclass(frozen=True)
class LogQuery:
    task: str | None
    attempt: int | None
    tail: int | None
    cursor: str | None
    limit: int
    interleave: bool
    """Share each page among the tasks, so that a loud one does not hold up the others."""
    tail_bytes: int | None = None
    raw: bool = False
    """With `tail`, keep every redraw of a progress bar. So does `tail_bytes`, which bounds them itself."""


class _Cursor(BaseModel):
    attempt: PositiveInt
    offsets: list[NonNegativeInt | None] | None = None
    """A task has none until its last lines have been looked for."""
    thinned: dict[int, int] = {}
    """By task: up to which byte its redraws are dropped, if its last lines did not fit in one page."""
    tail: NonNegativeInt | None = None
    tail_until: int = 0
    """Attempts that begin later are read from their start."""
    status: int = 0
    """A checksum of the state and reason that the reader has seen."""


@dataclass
class Reading:
    page: LogPage
    is_news: bool
    _storage: Storage
    _ends: list[tuple[str, int]]

    @property
    def is_quick_to_check(self) -> bool:
        return self._storage.is_near and len(self._ends) <= _FEW_LOGS

    def has_grown(self) -> bool:
        return any(self._storage.log_size(log) > end for log, end in self._ends)


def read_page(stores: Stores, reference: str, query: LogQuery, *, with_reason: bool = True) -> Reading:
    # The state is read before the files: if it says that an attempt is over, its logs are whole.
    if (job := remembered(stores.database, reference)) is None:
        with stores.database.read() as connection:
            (job,) = load_jobs(connection, [queries.find(connection, reference, removed=None).id])
    names = _chosen_tasks(job, query.task)
    if query.attempt and query.attempt > job.attempt and (job.is_final or query.attempt > job.attempt + 1):
        raise NotFound(
            f"job {job.id} has had {plural(job.attempt, 'attempt')}, so there is no attempt {query.attempt}"
        )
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
                goes_on = query.interleave and is_live
                offset, data = log_tails.last_lines(
                    stores.storage, log, size, cursor.tail or 0, budget, goes_on=goes_on
                )
                if data is None and budget < query.limit and not query.interleave:
                    # They may well fit in the next page.
                    more = True
                    break
                cursor.thinned |= {at: size} if data is None else {}
            if data is None:
                data, offsets[at] = _read_on(
                    stores.storage, log, offset, size, share, cursor.thinned.get(at, 0)
                )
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
        cursor=_encode(cursor),
        more=more,
        done=done,
        tasks=len(names),
        state=job.state,
        reason=reason,
        reason_code=views.reason_code_of(job),
    )
    return Reading(page, bool(chunks) or more or done or seen != cursor.status, stores.storage, ends)


def _first_offset(storage: Storage, log: str, tail: int | None, query: LogQuery) -> int | None:
    if tail is None:
        return 0
    is_as_written = query.raw or query.tail_bytes or not tail
    return logs.tail_offset(storage, log, tail, query.tail_bytes) if is_as_written else None


def _read_on(
    storage: Storage, log: str, offset: int, size: int, limit: int, thinned: int
) -> tuple[bytes, int]:
    """Returns the next bytes, and the offset after them."""
    if offset >= thinned:
        data = _whole_lines(storage, log, offset, size - offset, limit)
        return data, offset + len(data)
    data = _whole_lines(storage, log, offset, thinned - offset, limit)
    return log_tails.without_redraws(data), offset + len(data)


def read_whole(
    stores: Stores, reference: str, task: str | None, attempt: int | None, containing: str
) -> Iterator[bytes]:
    """One task after the other. Of several, each line begins with its task's name."""
    with stores.database.read() as connection:
        (job,) = load_jobs(connection, [queries.find(connection, reference).id])
    names = _chosen_tasks(job, task)

    def pieces(log: str, prefix: bytes) -> Iterator[bytes]:
        offset, size = 0, stores.storage.log_size(log)
        while offset < size and (data := _whole_lines(stores.storage, log, offset, size - offset, _BLOCK)):
            offset += len(data)
            if prefix or containing:
                data = b"".join(prefix + line + b"\n" for line in _lines_with(data, containing.lower()))
            # Even an empty piece lets the server notice that the reader has gone.
            yield data

    return (
        piece
        for each in ([attempt] if attempt else range(1, job.attempt + 1))
        for name in names
        for piece in pieces(log_key(job.id, each, name), f"[{name}] ".encode() * (len(names) > 1))
    )


def _lines_with(data: bytes, wanted: str) -> list[bytes]:
    def matches(text: bytes) -> bool:
        return wanted in text.decode(errors="replace").lower()

    return list(filter(matches, data.removesuffix(b"\n").split(b"\n"))) if matches(data) else []


def _chosen_tasks(job: Job, task: str | None) -> list[str]:
    slots = [(role, f"{role}-{replica}") for role, replica in task_slots(job.spec)]
    if task is None:
        return [name for _, name in slots]
    chosen = [name for _, name in slots if name == task] or [name for role, name in slots if role == task]
    if not chosen:
        raise NotFound(
            f"job {job.id} has no task {quote(task)}; {suggest(task, (n for _, n in slots), 'tasks')}"
        )
    return chosen


def _whole_lines(storage: Storage, log: str, offset: int, left: int, limit: int) -> bytes:
    """Ends at a line's end where it has to stop short, unless one line is longer than `limit`."""
    data = storage.read_log(log, offset, min(left, limit))
    return data if len(data) == left else data[: data.rfind(b"\n") + 1] or data


def _encode(cursor: _Cursor) -> str:
    return base64.urlsafe_b64encode(cursor.model_dump_json(exclude_defaults=True).encode()).decode()


def _decode(text: str, tasks: int) -> _Cursor:
    try:
        cursor = _Cursor.model_validate_json(base64.urlsafe_b64decode(text))
    except ValueError:
        raise InvalidInput(
            f"{quote(text)} is not a log cursor; use the one that the last page gave"
        ) from None
    if cursor.offsets is not None and len(cursor.offsets) != tasks:
        raise InvalidInput("that cursor is for other tasks; keep the same job and `task` from page to page")
    return cursor
