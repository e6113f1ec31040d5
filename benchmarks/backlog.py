"""Times a small job after a restart and after a queue's edit, with no backlog and with a large one.

python -m benchmarks.backlog [--jobs N] [--keys N] [--database sqlite|postgres]
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from sqlalchemy import insert, select, text

from benchmarks import harness
from benchmarks.calling import Caller
from rota.client import personal
from rota.home import Home
from rota.lifecycle.model import Job, new_id
from rota.spec.loading import load_job
from rota.spec.yaml.document import document_of
from rota.store.db.counters.rebuild import recounting
from rota.store.db.database import Database
from rota.store.db.sqlite import Sqlite
from rota.store.db.tables import jobs, submissions
from rota.store.jobs.unit_of_work import Submission, job_transaction
from tests.support.servers import PostgreSql

_TARGET = 2.0
_ORIGINALS = 2000


def _jobs(count: int, keys: int) -> Iterator[Job]:
    """Gives each job a spec of its own, and one of `keys` amounts of memory."""
    spec = load_job(document_of({"command": "true", "resources": {"gpu": 1}}, "job")).spec
    main = spec.roles["main"]
    sizes = (main.resources.model_copy(update={"memory": (64 << 20) + 1024 * at}) for at in range(keys))
    roles = [{"main": main.model_copy(update={"resources": each})} for each in sizes]
    job = Job("", "queued", "alice", "default", 0, {}, spec, time.time(), gpus=1000)
    for at in range(count):
        own = spec.model_copy(update={"env": {"I": str(at)}, "roles": roles[at % keys]})
        yield replace(job, id=new_id(), spec=own)


def fill(database: Database, count: int, keys: int) -> str:
    """Stores some jobs as a submission would, and has the database copy them. Returns the last one's id."""
    originals = list(_jobs(min(count, max(keys, _ORIGINALS)), keys))
    with job_transaction(database) as changes:
        changes.add([(job, Submission("job.yaml", "")) for job in originals])
    first, step = originals[0].seq, len(originals)
    with database.write() as connection:
        with recounting(connection):
            for offset in range(step, count, step):
                for table, key in ((jobs, jobs.c.seq), (submissions, submissions.c.job)):
                    changed = {key.name: key + offset, "id": jobs.c.id + str(offset)}
                    copies = select(*(changed.get(column.name, column) for column in table.c))
                    copies = copies.where(key.between(first, first + min(step, count - offset) - 1))
                    connection.execute(insert(table).from_select(list(table.c), copies))
        if database.is_shared:
            connection.execute(
                text("SELECT setval(pg_get_serial_sequence('jobs', 'seq'), max(seq)) FROM jobs")
            )
            connection.execute(text("ANALYZE"))
        return connection.scalars(select(jobs.c.id).order_by(jobs.c.seq.desc()).limit(1)).one()


def _connect(home: Home) -> Caller:
    server = personal.ensure_running(home)
    return Caller(server.url, home.token.read_text())


def _run(caller: Caller, spec: dict, until: str) -> str:
    id = caller.send("POST", "/jobs", {"spec": spec})["job"]["id"]
    while caller.send("GET", f"/jobs/{id}/summary")["state"] != until:
        time.sleep(0.02)
    return id


def _time_a_small_job(caller: Caller) -> float:
    start = time.perf_counter()
    _run(caller, {"command": "true"}, "succeeded")
    return time.perf_counter() - start


def measure(url: str | None, count: int, keys: int) -> dict[str, float]:
    """Returns seconds by measure. A small job is timed from its submission to its end."""
    settings = {"local": {"cpu": 16, "gpu": 4}} | ({"database": url} if url else {})
    with harness.server(settings) as (_, home):
        caller = _connect(home)
        holder = _run(caller, {"command": "sleep 3600", "resources": {"gpu": 4}}, "running")
        personal.stop(home)
        if url:
            from rota.store.db.postgres import Postgres
        with closing(Postgres(url) if url else Sqlite(home.database)) as database:
            last = fill(database, count, keys) if count else holder
        start = time.perf_counter()
        caller = _connect(home)
        seconds = {"The server's start": time.perf_counter() - start}
        seconds["A small job after that"] = _time_a_small_job(caller)
        edit = caller.time("PUT", "/queues/default", {"changes": {"ceiling.gpu": 4}})
        seconds["A queue's edit and a small job"] = edit + _time_a_small_job(caller)
        reads = {"why, of the last job": f"/jobs/{last}/why", "queues": "/queues", "ls": "/jobs"}
        seconds |= {f"rota {name}": caller.time("GET", path) for name, path in reads.items()}
        # The backlog must not start once the GPUs are free.
        caller.send("POST", "/nodes/local/drain", {})
        caller.send("POST", f"/jobs/{holder}/cancel")
        while caller.send("GET", f"/jobs/{holder}/summary")["state"] != "cancelled":
            time.sleep(0.05)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, action="append", help="by default 30,000 and 300,000")
    parser.add_argument("--keys", type=int, default=1, help="how many different requests the jobs have")
    parser.add_argument("--database", choices=["sqlite", "postgres"], action="append")
    options = parser.parse_args()
    rows: list[harness.Row] = []
    for kind in options.database or ["sqlite", "postgres"]:
        with ExitStack() as stack:
            postgres = stack.enter_context(closing(PostgreSql())) if kind == "postgres" else None
            counts = [0, *(options.jobs or [30_000, 300_000])]
            empty, *full = (measure(postgres and postgres.new_database(), n, options.keys) for n in counts)
        rows += [
            (
                f"{name}, with {count:,} queued, on {kind}",
                f"{seconds:.2f} s",
                f"{empty[name]:.2f} s with none",
                f"under {_TARGET:g} s",
                seconds < _TARGET,
            )
            for count, measured in zip(counts[1:], full, strict=True)
            for name, seconds in measured.items()
        ]
    harness.report(rows)


if __name__ == "__main__":
    main()
