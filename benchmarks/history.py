"""Times lists, searches, counts and showing a job, with 1,000 finished jobs and with 1,000,000.

python -m benchmarks.history [--jobs N] [--database sqlite|postgres] [--only PATTERN]
"""

import argparse
import json
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from sqlalchemy import select

from benchmarks import past
from benchmarks.calling import Caller, p95_ms
from rota.client import personal
from rota.home import Home
from rota.store.db.database import Database
from rota.store.db.sqlite import Sqlite
from rota.store.db.tables import jobs, labels
from tests.support.servers import PostgreSql

_USER, _SMALL = past.OWNERS[2], 1000


def _requests(database: Database, count: int) -> dict[str, list[str]]:
    """By the row of the table that they count for. The jobs named are old ones that the user can see."""
    with database.read() as connection:
        seen = select(jobs).where(jobs.c.queue.in_(past.QUEUES[:3]), jobs.c.removed_at.is_(None))
        seen = seen.where(jobs.c.parent.is_(None)).order_by(jobs.c.seq)
        job = connection.execute(seen.where(jobs.c.name.like("%-v%")).limit(1)).one()
        sweep = connection.execute(seen.where(jobs.c.kind == "sweep").limit(1)).one()
        commit = connection.scalar(select(labels.c.value).where(labels.c.key == "commit").limit(1))
    tallied = [
        "",
        "within=*",
        "state=failed",
        "state=running&state=queued",
        f"owner={_USER}",
        f"owner={past.OWNERS[-1]}&state=cancelled",
        f"queue={past.QUEUES[1]}",
        "kind=sweep&within=*",
        "kind=service&within=*",
    ]
    rare = [f"name={job.name}", f"label=commit={commit}", f"within={sweep.id}"]
    common = ["name=train", "label=topic", "label=topic=bert", "removed=true"]
    two_labels = "label=topic=bert&label=commit"
    patterns = [
        "name=bert*",
        "name=*eval*",
        f"search={job.name[2:]}",
        f"search={job.id[:6]}",
        "search=nowhere",
    ]
    days_ago = {n: f"{datetime.now(UTC) - timedelta(n):%FT%TZ}" for n in (6, 7, 365, 1000)}
    one_day = f"since={days_ago[7]}&until={days_ago[6]}"
    by_param = [
        "param=lr=0.01",
        "param=seed=7",
        "param=lr<0.02",
        "param=epochs=10",
        "param=lr>0.005&param=lr<0.004",
        "param=lr=0.01&param=batch_size=32",
    ]
    by_time = [one_day, f"{one_day}&param=lr=0.01", f"until={days_ago[365]}", f"since={days_ago[1000]}"]
    found = [*by_param, *by_time, f"until={days_ago[365]}&param=lr=0.01&state=failed"]
    shown = f"/jobs/{job.id}"
    return {
        "List, by state, owner, queue or kind": [*(f"/jobs?{each}" for each in tallied), "/reviews"],
        "The same, halfway down": [f"/jobs?{each}&cursor={count // 2}" for each in tallied],
        "Counts of the same": [*(f"/counts?{each}" for each in tallied), "/queues"],
        "List or count a rare name or label, or a sweep": [
            f"/{route}?{each}" for each in rare for route in ("jobs", "counts")
        ],
        "List a common name or label, or the removed": [
            f"/jobs?{each}{cursor}"
            for each in (*common, two_labels)
            for cursor in ("", f"&cursor={count // 2}")
        ],
        "Counts of one of those": [f"/counts?{each}" for each in common],
        "Counts by two common labels": [f"/counts?{two_labels}"],
        "List by a pattern": [f"/jobs?{each}" for each in patterns],
        "Counts by a pattern": [f"/counts?{each}" for each in patterns],
        "List by param or time": [f"/jobs?{each}&metric=loss" for each in found],
        "Counts by param or time": [f"/counts?{each}" for each in found],
        "Sort by a metric": [
            f"/jobs?{each}&sort={metric}"
            for each in ("within=*", "kind=job", "state=failed", "name=train", "search=bert", *found)
            for metric in ("loss", "accuracy", "unknown")
        ],
        "Show, why, record, timeline": [
            shown,
            f"/jobs/{sweep.id}",
            f"{shown}/why",
            f"{shown}/record",
            f"/jobs/{sweep.id}/timeline",
        ],
        "Find by name or prefix": [
            f"/jobs/{each}/summary" for each in (job.name, "train", job.id[:6], job.id[0])
        ],
    }


@contextmanager
def _site(folder: Path, url: str | None, count: int) -> Iterator[tuple[Home, dict[str, list[str]]]]:
    home = Home(folder)
    home.create()
    home.config.write_text(json.dumps({"database": url} if url else {}))
    if url:
        from rota.store.db.postgres import Postgres
    with closing(Postgres(url) if url else Sqlite(home.database)) as database:
        past.fill(database, count)
        past.add_users(database)
        if url:
            past.vacuum(url)
        requests = _requests(database, count)
    try:
        yield home, requests
    finally:
        personal.stop(home)


def _callers(home: Home) -> list[Caller]:
    """The owner, and a user with a role in three of the twenty queues."""
    url = personal.ensure_running(home).url
    owner = Caller(url, home.token.read_text())
    for queue in past.QUEUES[:3]:
        owner.send("PUT", f"/queues/{queue}", {"changes": {}})
        owner.send("PUT", f"/queues/{queue}/members/{_USER}/member")
    return [owner, Caller(url, owner.send("POST", "/tokens", {"name": "benchmark", "user": _USER})["token"])]


def _cpu(home: Home) -> float:
    return sum(psutil.Process(personal.ensure_running(home).pid).cpu_times()[:2])


def compare(sites: list[tuple[Home, dict[str, list[str]]]], runs: int, only: str) -> None:
    """Each request goes to the two sites in turn, so that other load on the machine falls on both alike."""
    homes = [home for home, _ in sites]
    print("Server's CPU to start, s:", *(f"{_cpu(home):.2f}" for home in homes))
    callers = [_callers(home) for home in homes]
    print(
        "| Slowest of | Small: median, p95 | Large: median, p95 | Worst ratio of medians | Slowest request |"
    )
    for title in filter(re.compile(only).search, sites[0][1]):
        timed = []
        for who, pair in zip(("owner", "user"), zip(*callers, strict=True), strict=True):
            for paths in zip(*(requests[title] for _, requests in sites), strict=True):
                turns, deadline = [], time.monotonic() + 3
                while len(turns) <= runs and (len(turns) < 4 or time.monotonic() < deadline):
                    turns.append([each.time("GET", path) for each, path in zip(pair, paths, strict=True)])
                timed.append((*zip(*turns[1:], strict=True), f"{who} {paths[1]}"))
        _print_row(title, timed)
    job = {"spec": {"command": "true"}}
    turns = [[owner.time("POST", "/jobs", job) for owner, _ in callers] for _ in range(runs + 1)]
    _print_row("Submit", [(*zip(*turns[1:], strict=True), "owner")])
    time.sleep(2)
    before = [_cpu(home) for home in homes]
    time.sleep(5)
    print("Server's CPU in 5 idle s:", *(f"{_cpu(h) - b:.2f}" for h, b in zip(homes, before, strict=True)))


def _print_row(title: str, timed: list[tuple]) -> None:
    median = statistics.median
    sizes = [[each[size] for each in timed] for size in (0, 1)]
    cells = [f"{max(map(median, size)) * 1000:.1f}, {max(map(p95_ms, size))} ms" for size in sizes]
    ratio = max(median(large) / median(small) for small, large, _ in timed)
    slowest = max(timed, key=lambda each: median(each[1]))[2]
    print(f"| {title} | {cells[0]} | {cells[1]} | {ratio:.1f} | {slowest} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--database", choices=["sqlite", "postgres"], action="append")
    parser.add_argument("--only", default="", help="a regular expression for the titles of the rows to time")
    options = parser.parse_args()
    for kind in options.database or ["sqlite", "postgres"]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rota-benchmark-")))
            postgres = stack.enter_context(closing(PostgreSql())) if kind == "postgres" else None
            sites = [
                stack.enter_context(_site(folder / str(at), postgres and postgres.new_database(), count))
                for at, count in enumerate((_SMALL, options.jobs))
            ]
            print(f"{kind}, with {_SMALL:,} jobs and {options.jobs:,}")
            compare(sites, options.runs, options.only)


if __name__ == "__main__":
    main()
