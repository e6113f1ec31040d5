"""Pages through the logs of a job: attempt by attempt, and within one, every chosen task."""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from rota.control import views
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


class _Cursor(BaseModel):
    attempt: PositiveInt
    offsets: list[NonNegativeInt] | None = None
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
            cursor.offsets = [
                0 if tail is None else logs.tail_offset(stores.storage, path, tail, query.tail_bytes)
                for path in paths
            ]
        unread = {
            at: left
            for at, path in enumerate(paths)
            if (left := stores.storage.log_size(path) - cursor.offsets[at]) > 0
        }
        for turn, (at, left) in enumerate(unread.items()):
            share = -(-budget // (len(unread) - turn)) if query.interleave else budget
            if data := _whole_lines(stores.storage, paths[at], cursor.offsets[at], left, share):
                encoded = base64.b64encode(data).decode()
                chunks.append(
                    LogChunk(task=names[at], attempt=cursor.attempt, offset=cursor.offsets[at], data=encoded)
                )
            cursor.offsets[at] += len(data)
            budget -= len(data)
            more |= len(data) < left
            if more and not query.interleave:
                break
        if more or (cursor.attempt == job.attempt and job.has_live_attempt):
            ends = list(zip(paths, cursor.offsets, strict=True))
            break
        cursor.attempt, cursor.offsets = cursor.attempt + 1, None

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
    )
    return Reading(page, bool(chunks) or done or seen != cursor.status, stores.storage, ends)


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
