"""What a job's owner has chosen to share: giving it to a peer, and reading a peer's."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from rota import wire
from rota.control import files, logs, series, views
from rota.control.engine import Engine
from rota.control.federation import rosters
from rota.control.federation.absence import Absent
from rota.errors import Forbidden, InvalidInput, NotFound, Unavailable
from rota.federation.link import Refusal, Stream
from rota.lifecycle.federated.model import JobId, Message
from rota.lifecycle.model import Job
from rota.metrics.points import thinned
from rota.store import queries, record, repeats
from rota.store.jobs import load_jobs
from rota.store.tars import as_tar
from rota.text import quote, suggest

Answer = TypeVar("Answer")

_MOST_POINTS, _MOST_SERIES = 60_000, 1000
"""They must fit in one message."""
_Text = Annotated[str, Field(max_length=65_536)]


class Reading(Message):
    job: JobId
    what: wire.Shared
    task: _Text | None = None
    attempt: Annotated[int, Field(ge=1)] | None = None
    tail: Annotated[int, Field(ge=0, le=10**9)] | None = None
    cursor: _Text | None = None
    limit: Annotated[int, Field(ge=1, le=1024**2)] = 1024**2
    names: Annotated[list[_Text], Field(max_length=100)] = []
    points: Annotated[int, Field(ge=5)] | None = None
    path: _Text = ""


class Download(NamedTuple):
    size: int
    pieces: Iterator[bytes]


async def give(engine: Engine, peer: str, reading: Reading, stream: Stream) -> None:
    answer, pieces = await asyncio.to_thread(_look_up, engine, peer, reading)
    await stream.tell({"answer": answer})
    while piece := await asyncio.to_thread(next, pieces, b""):
        await stream.write(piece)


def read(engine: Engine, reference: str, site: str, kind: type[Answer], **query: Any) -> Answer:
    with ExitStack() as stack:
        return _ask(engine, stack, reference, site, kind, query)[0]


def download(engine: Engine, reference: str, site: str, path: str) -> Download:
    with ExitStack() as stack:
        size, pieces = _ask(engine, stack, reference, site, int, {"what": "outputs", "path": path})
        rest = stack.pop_all()

    def to_the_end() -> Iterator[bytes]:
        with rest:
            yield from pieces

    return Download(size, to_the_end())


def _ask(
    engine: Engine, stack: ExitStack, reference: str, site: str, kind: type[Answer], query: dict[str, Any]
) -> tuple[Answer, Iterator[bytes]]:
    with engine.stores.database.read() as connection:
        row = queries.find(connection, reference)
    others = [each for each in row.pact.terms.sites if each != row.pact.here] if row.pact else []
    if site not in others or engine.exchange is None:
        raise NotFound(
            f"job {row.id} runs at no other site {quote(site)}; {suggest(site, others, 'other sites')}"
        )
    request = {"kind": "read", "job": row.progress.get("ran_as", row.id), **query}
    try:
        answer, pieces = stack.enter_context(engine.exchange.asking(site, request))
        return TypeAdapter(kind).validate_python(answer.get("answer")), pieces
    except Refusal as refusal:
        if refusal.reason == "not_found":
            raise NotFound(f"{site} has no such {query['what']} of job {row.id}") from None
        raise Forbidden(
            f"{site} does not share the {query['what']} of job {row.id}; it can, with `rota share`"
        ) from None
    except (OSError, ValidationError):
        raise Unavailable(f"{site} cannot be reached; see `rota site ls`") from None


def _look_up(engine: Engine, peer: str, reading: Reading) -> tuple[object, Iterator[bytes]]:
    with engine.stores.database.read() as connection:
        job = next(iter(load_jobs(connection, [reading.job])), None)
        if not (job and job.pact and job.accord and peer in (job.pact.coordinator, *job.pact.terms.sites)):
            raise Refusal(
                "not_in_job", f"it asked for the {reading.what} of job {reading.job}, in which it has no part"
            )
        try:
            rosters.shared_with(connection, peer, job.pact.project)
        except Absent as absent:
            # Somebody there asked for this, so it is a refusal to audit, and never only late.
            raise Refusal(absent.reason, str(absent)) from None
    if reading.what not in job.accord.shares or job.removed_at:
        raise Refusal("not_shared", f"it asked for the {reading.what} of job {job.id}, which are not shared")
    try:
        answer, pieces, amount = _shared(engine, job, reading, with_messages="messages" in job.accord.shares)
    except (NotFound, InvalidInput, Forbidden):
        raise Refusal("not_found", f"it asked for {reading.what} that job {job.id} does not have") from None
    if amount:
        with engine.stores.database.write() as connection:
            repeats.add(connection, record.Entry("sent", peer, f"{reading.what}/{job.id}", amount))
    return answer, pieces


def _shared(
    engine: Engine, job: Job, reading: Reading, *, with_messages: bool
) -> tuple[object, Iterator[bytes], str]:
    """The answer, the bytes that follow it, and how much that is."""
    nothing: Iterator[bytes] = iter(())
    if reading.what == "outputs":
        chosen = files.shared_outputs(engine, job, reading.path)
        size = sum(entry.size for entry in chosen.entries)
        return size, as_tar(chosen.downloadable(), chosen.open), f"{size} bytes under {reading.path or '.'!a}"
    if reading.what == "logs":
        query = logs.LogQuery(
            reading.task, reading.attempt, reading.tail, reading.cursor, reading.limit, False
        )
        page = logs.read_page(engine.stores, job.id, query, with_reason=with_messages).page
        places = (
            f"{each['task']} of attempt {each['attempt']} from byte {each['offset']}"
            for each in page["chunks"]
        )
        return page, nothing, ", ".join(places)
    if reading.what == "metrics":
        found = series.series_of(engine.stores, job, reading.names)[:_MOST_SERIES]
        most = min(reading.points or _MOST_POINTS, _MOST_POINTS // max(len(found), 1))
        answer = [
            {"name": name, "task": task, "attempt": max(counts), "count": len(whole)}
            | {"steps": list(points.steps), "values": list(map(_as_json, points.values))}
            for name, task, whole, counts in found
            for points in [thinned(whole, most)]
        ]
        return answer, nothing, ", ".join(dict.fromkeys(each.name for each in found))
    told = views.explanation(job)
    told["failure"] = job.failure and job.failure | {"last_lines": []}
    return told, nothing, told["reason"]


def _as_json(value: float) -> float | str:
    return (
        value
        if math.isfinite(value)
        else "NaN"
        if math.isnan(value)
        else "-Infinity"
        if value < 0
        else "Infinity"
    )
