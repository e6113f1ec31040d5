"""Serves a job's shared logs, metrics and outputs to peers, and reads those that peers share."""

import asyncio
import json
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Annotated, Any, TypeVar

from anyio.to_thread import run_sync
from pydantic import Field, TypeAdapter, ValidationError

from rota import wire
from rota.control.context import Context
from rota.control.federation.projects import membership
from rota.control.federation.projects.nonmembers import NotAMember
from rota.control.jobs import files, log_views, logs, metrics, views
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from rota.lifecycle.federated_model import JobId, Message
from rota.lifecycle.model import Job
from rota.metrics.points import downsample
from rota.peering.multiplexer import Refusal, Stream
from rota.store.federation import audit_chain, repeats
from rota.store.files.tars import as_tar
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.text import plural, quote, suggest
from rota.wire.log_views import LogMatches, LogWindow

Answer = TypeVar("Answer")

_MAX_POINTS, _MAX_SERIES = 60_000, 1000
"""The metrics must fit in one message."""
_WindowOrPage: Any = LogWindow | wire.LogPage
_MatchesOrPage: Any = LogMatches | wire.LogPage
_Text = Annotated[str, Field(max_length=65_536)]


class ReadRequest(Message):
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
    window: log_views.WindowQuery | None = None
    search: log_views.SearchQuery | None = None
    """An earlier release ignores these two, and answers with a page of the log."""


async def serve(context: Context, peer: str, request: ReadRequest, stream: Stream) -> None:
    answer, chunks = await asyncio.to_thread(_look_up, context, peer, request)
    await stream.send({"answer": answer})
    while chunk := await asyncio.to_thread(next, chunks, b""):
        await stream.write(chunk)


def read(context: Context, reference: str, site: str, kind: type[Answer], **query: Any) -> Answer:
    with ExitStack() as stack:
        return _ask(context, stack, reference, site, kind, query)[0]


async def wait_for_logs(
    context: Context, reference: str, site: str, query: dict[str, Any], wait: float
) -> wire.LogPage:
    """Polls the other site for up to `wait` seconds, until its log has moved past the query's cursor."""
    deadline = time.monotonic() + wait
    while True:
        page = await run_sync(lambda: read(context, reference, site, wire.LogPage, what="logs", **query))
        is_over = time.monotonic() >= deadline or context.changes.is_closed
        if page["cursor"] != query["cursor"] or page["done"] or is_over:
            return page
        await asyncio.sleep(0.5)


def read_window(context: Context, reference: str, site: str, query: log_views.WindowQuery) -> LogWindow:
    asked = {"window": query.model_dump(), "task": query.task, "attempt": query.attempt, "tail": query.lines}
    answer = read(context, reference, site, _WindowOrPage, what="logs", **asked)
    try:
        return log_views.window_of_page(answer, query.lines) if "chunks" in answer else answer
    except ValueError:
        raise Unavailable(f"{site} sent a log that cannot be read") from None


def search_logs(context: Context, reference: str, site: str, query: log_views.SearchQuery) -> LogMatches:
    answer = read(context, reference, site, _MatchesOrPage, what="logs", search=query.model_dump(), tail=0)
    if "chunks" in answer:
        raise Conflict(
            f"{site} runs an earlier release of Rota, which cannot search its logs for other sites"
        )
    matches: LogMatches = answer
    return matches


def download(context: Context, reference: str, site: str, path: str) -> tuple[int, Iterator[bytes]]:
    with ExitStack() as stack:
        size, chunks = _ask(context, stack, reference, site, int, {"what": "outputs", "path": path})
        rest = stack.pop_all()

    def to_the_end() -> Iterator[bytes]:
        with rest:
            yield from chunks

    return size, to_the_end()


def _ask(
    context: Context, stack: ExitStack, reference: str, site: str, kind: type[Answer], query: dict[str, Any]
) -> tuple[Answer, Iterator[bytes]]:
    with context.stores.database.read() as connection:
        row = queries.find(connection, reference)
    federation = row.federation_spec
    others = [each for each in federation.terms.sites if each != federation.here] if federation else []
    if site not in others or context.federation is None:
        raise NotFound(
            f"job {row.id} runs at no other site {quote(site)}; {suggest(site, others, 'other sites')}"
        )
    request = {"kind": "read", "job": row.status.ran_as or row.id, **query}
    try:
        answer, chunks = stack.enter_context(context.federation.request(site, request))
        return TypeAdapter(kind).validate_python(answer.get("answer")), chunks
    except Refusal as refusal:
        if refusal.reason == "not_found":
            raise NotFound(f"{site} has no such {query['what']} of job {row.id}") from None
        raise Forbidden(
            f"{site} does not share the {query['what']} of job {row.id}; it can, with `rota share`"
        ) from None
    except (OSError, ValidationError):
        raise Unavailable(f"{site} cannot be reached; see `rota site ls`") from None


def _look_up(context: Context, peer: str, request: ReadRequest) -> tuple[object, Iterator[bytes]]:
    with context.stores.database.read() as connection:
        job = next(iter(load_jobs(connection, [request.job])), None)
        spec, status = (job.federation_spec, job.federation_status) if job else (None, None)
        if not (job and spec and status and peer in (spec.coordinator, *spec.terms.sites)):
            why = f"it asked for the {request.what} of job {request.job}, in which it has no part"
            raise Refusal("not_in_job", why)
        try:
            membership.shared_with(connection, peer, spec.project)
        except NotAMember as error:
            # A person asked for this, so it is audited as a refusal, and never as a late message.
            raise Refusal(error.reason, str(error)) from None
    if request.what not in status.shares or job.removed_at:
        raise Refusal("not_shared", f"it asked for the {request.what} of job {job.id}, which are not shared")
    try:
        answer, chunks, amount = _shared(context, job, request, with_messages="messages" in status.shares)
    except (NotFound, InvalidInput, Forbidden):
        raise Refusal("not_found", f"it asked for {request.what} that job {job.id} does not have") from None
    if amount:
        with context.stores.database.write() as connection:
            repeats.add(connection, audit_chain.Entry("sent", peer, f"{request.what}/{job.id}", amount))
    return answer, chunks


def _shared(
    context: Context, job: Job, request: ReadRequest, *, with_messages: bool
) -> tuple[object, Iterator[bytes], str]:
    """Returns the answer, the bytes that follow it, and a summary for the site's audit log."""
    nothing: Iterator[bytes] = iter(())
    if request.what == "outputs":
        chosen = files.shared_outputs(context, job, request.path)
        size = sum(entry.size for entry in chosen.entries)
        return size, as_tar(chosen.downloadable(), chosen.open), f"{size} bytes under {request.path or '.'!a}"
    if request.what == "logs" and request.window:
        window = log_views.read_window(context.stores, job.id, request.window)
        place = f"{request.window.task or 'all tasks'} from byte {window['start']} to {window['stop']}"
        return window, nothing, place if window["lines"] else ""
    if request.what == "logs" and request.search:
        matches = log_views.search(context.stores, job.id, request.search)
        return (
            matches,
            nothing,
            f"{plural(len(matches['matches']), 'line')} with {request.search.text!a:.100}",
        )
    if request.what == "logs":
        query = logs.LogQuery(
            request.task, request.attempt, request.tail, request.cursor, request.limit, False
        )
        page = logs.read_page(context.stores, job.id, query, with_reason=with_messages).page
        places = map("{task} of attempt {attempt} from byte {offset}".format_map, page["chunks"])
        return page, nothing, ", ".join(places)
    if request.what == "metrics":
        found = metrics.series_of(context.stores, job, request.names)[:_MAX_SERIES]
        limit = min(request.points or _MAX_POINTS, _MAX_POINTS // max(len(found), 1))
        answer = [
            {"name": name, "task": task, "attempt": max(counts), "count": len(whole)}
            | {"steps": list(points.steps), "values": list(map(_as_json, points.values))}
            for name, task, whole, counts in found
            for points in [downsample(whole, limit)]
        ]
        return answer, nothing, ", ".join(dict.fromkeys(each.name for each in found))
    explanation = views.explanation(job)
    explanation["failure"] = job.failure and job.failure | {"last_lines": []}
    return explanation, nothing, explanation["reason"]


def _as_json(value: float) -> float | str:
    return value if math.isfinite(value) else json.dumps(value)
