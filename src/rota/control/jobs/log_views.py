"""Answers requests for a window of a job's log, and for a search of it.

The work is in `log_view`, which is imported on first use because it loads NumPy.
"""

import base64
from typing import TYPE_CHECKING, Annotated

from anyio import CapacityLimiter
from anyio.lowlevel import RunVar
from anyio.to_thread import run_sync
from pydantic import BaseModel, Field

from rota.control.jobs import logs, lookup
from rota.errors import InvalidInput, NotFound
from rota.lifecycle.model import Job
from rota.store.jobs import queries
from rota.store.stores import Stores
from rota.text import plural, quote
from rota.wire import LogPage
from rota.wire.log_views import LogMatches, LogWindow

if TYPE_CHECKING:
    from rota.control.jobs.log_view.tasks import TaskLog

_MAX_SEARCHES = 2
"""Further searches wait their turn, and hold no thread meanwhile."""
_searching: RunVar[CapacityLimiter] = RunVar("searching")

_Line = Annotated[str | None, Field(pattern=r"^[^:]{1,200}:([0-9]{1,16}|end)$")]


class _Query(BaseModel):
    task: Annotated[str | None, Field(max_length=200, description="ROLE-INDEX, or a role.")] = None
    attempt: Annotated[int | None, Field(ge=1, description="By default, the latest.")] = None


class WindowQuery(_Query):
    line: Annotated[_Line, Field(description="TASK:PLACE, or TASK:end.")] = None
    offset: Annotated[int | None, Field(ge=0, description="Bytes of the chosen logs together.")] = None
    lines: Annotated[int, Field(ge=1, le=250, description="How many before the place, and after it.")] = 200


class SearchQuery(_Query):
    text: Annotated[str, Field(min_length=1, max_length=1000)]
    cursor: Annotated[_Line, Field(description="The last answer's `next`.")] = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 1000


def read_window(stores: Stores, reference: str, query: WindowQuery) -> LogWindow:
    from rota.control.jobs.log_view import windows
    from rota.control.jobs.log_view.tasks import LATEST

    job, tasks = _open(stores, reference, query)
    if query.line:
        places = windows.places_at_line(tasks, *_locate(tasks, query.line))
    else:
        places = (
            [LATEST] * len(tasks) if query.offset is None else windows.places_at_byte(tasks, query.offset)
        )
    done = job.is_final or (query.attempt or job.attempt) < job.attempt
    return windows.window(tasks, places, query.lines, done=done)


def window_of_page(page: LogPage, lines: int) -> LogWindow:
    """Shows the last lines that came from a site whose release serves no windows."""
    from rota.control.jobs.log_view import windows
    from rota.control.jobs.log_view.tasks import LATEST, of_bytes

    latest = {chunk["task"]: chunk["data"] for chunk in page["chunks"]}
    tasks = [of_bytes(task, base64.b64decode(data)) for task, data in latest.items()]
    window = windows.window(tasks, [LATEST] * len(tasks), lines, done=page["done"])
    window["only_the_end"] = window["has_earlier"] or any(chunk["offset"] for chunk in page["chunks"])
    window["has_earlier"] = False
    return window


async def search_in_turn(stores: Stores, reference: str, query: SearchQuery) -> LogMatches:
    if (limiter := _searching.get(None)) is None:
        _searching.set(limiter := CapacityLimiter(_MAX_SEARCHES))
    return await run_sync(search, stores, reference, query, limiter=limiter)


def search(stores: Stores, reference: str, query: SearchQuery) -> LogMatches:
    from rota.control.jobs.log_view.search import search

    _, tasks = _open(stores, reference, query)
    first, place = _locate(tasks, query.cursor) if query.cursor else (0, 0)
    return search(tasks, query.text, first, place, query.limit)


def _open(stores: Stores, reference: str, query: _Query) -> tuple[Job, list["TaskLog"]]:
    from rota.control.jobs.log_view.tasks import open_logs

    # The state is read before the files: if it says that an attempt is over, its logs are whole.
    with stores.database.read() as connection:
        job = lookup.load(connection, reference)
        rows = queries.tasks_of(connection, job.seq)
    attempt = query.attempt or job.attempt
    if attempt > job.attempt:
        raise NotFound(
            f"job {job.id} has had {plural(job.attempt, 'attempt')}, so there is no attempt {attempt}"
        )
    return job, open_logs(stores.storage, job.id, attempt, logs.chosen_tasks(job, query.task), rows)


def _locate(tasks: list["TaskLog"], line: str) -> tuple[int, int]:
    from rota.control.jobs.log_view.tasks import LATEST

    name, _, place = line.partition(":")
    names = [task.name for task in tasks]
    if name not in names:
        raise InvalidInput(f"{quote(line)} is a line of none of the chosen tasks")
    return names.index(name), LATEST if place == "end" else min(int(place), LATEST)
