"""Prints the output of all the jobs of a sweep or workflow, prefixing each line with its job's name."""

import time
from contextlib import suppress
from dataclasses import dataclass

from rota import wire
from rota.cli.output.logs import LogPrinter
from rota.cli.output.tables import say
from rota.client.job import Job
from rota.errors import NotFound

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 0.5


@dataclass
class _Followed:
    job: Job
    cursor: str | None = None


def print_logs(
    group: Job, printer: LogPrinter, *, follow: bool, tail: int | None = None, tell: bool = False
) -> None:
    """Prints the children's logs. With `tell`, also says how each ends and which wait for a person."""
    live: dict[str, _Followed] = {}
    cursor, pause = None, _SHORTEST_PAUSE
    while True:
        page: wire.Timeline = group._transport.call("GET", f"{group._path}/timeline", cursor=cursor)
        cursor, is_busy = page["cursor"], bool(page["events"])
        for event in page["events"]:
            if event["kind"] == "starting" and event["id"] not in live:
                summary = group._summary | {"id": event["id"], "name": event["name"]}
                live[event["id"]] = _Followed(Job(group._transport, summary))
            if event["kind"] in wire.FINAL_STATES and event["id"] in live:
                _print_new(live.pop(event["id"]), printer, tail)
            if tell and event["kind"] in (*wire.FINAL_STATES, "paused", "review", "warning", "ready"):
                printer.end_line()
                detail = "" if event["kind"] == "ready" else f": {event['message']}"
                say(f"{event['name']} {event['kind']}{detail}")
        if page["more"]:
            continue
        for followed in live.values():
            is_busy |= _print_new(followed, printer, tail)
        if page["done"] or not follow:
            return
        time.sleep(pause := _SHORTEST_PAUSE if is_busy else min(pause * 1.5, _LONGEST_PAUSE))


def _print_new(followed: _Followed, printer: LogPrinter, tail: int | None) -> bool:
    has_any = False
    # The child may be removed meanwhile.
    with suppress(NotFound):
        for page in followed.job.log_pages(cursor=followed.cursor, tail=tail, raw=printer.is_raw):
            followed.cursor, has_any = page.cursor, has_any or bool(page.chunks)
            for chunk in page.chunks:
                name = f"{followed.job.name}/{chunk.task}" if page.tasks > 1 else followed.job.name
                printer.print(chunk._replace(task=name), named=True)
    return has_any
