"""Times cancelling many jobs by filter, and the longest hold of the write lock while large groups change.

python -m benchmarks.bulk [--scale FRACTION] [--database sqlite|postgres] [--only cancel|lock]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks import harness
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import bulk, listing
from rota.control.jobs.actions import Actions
from rota.control.submission.models import JobRequest, Origin, SubmitRequest
from rota.control.submission.submit import submit
from rota.heap import shorten_pauses
from rota.home import Home
from rota.server.lock import HomeLock
from rota.server.settings import load_settings
from rota.server.wiring import build_runtime
from rota.store.db.database import Database
from rota.store.jobs.listing.filters import JobFilter
from tests.support.servers import PostgreSql

_CANCEL_TARGET, _HOLD_TARGET = 10.0, 0.2
_QUIET_SECONDS = 1.5
_BLOCKER = {"name": "blocker", "command": "sleep 3600"}
"""This job takes the only CPU, so that all the others stay queued."""


def cancel_by_filter(kind: str, settings: dict, count: int) -> harness.Row:
    with harness.server(settings) as (client, _):
        blocker = client.submit(_BLOCKER)
        for start in range(0, count, 5000):
            numbers = range(start, min(start + 5000, count))
            client.submit_many({"name": f"a{at}", "command": f"echo {at}"} for at in numbers)
        began = time.perf_counter()
        subprocess.run([harness.ROTA, "cancel", "--state", "queued", "--name", "a*", "--yes"], check=True)
        seconds = time.perf_counter() - began
        assert client.counts(name="a*") == {"cancelled": count}
        blocker.cancel()
        blocker.wait()
    measure = f"Cancelling {count:,} queued jobs by filter, on {kind}"
    return measure, f"{seconds:.1f} s", "", f"{_CANCEL_TARGET:.0f} s", seconds < _CANCEL_TARGET


class LockTimer:
    """Times every write transaction of a server, and how long a writer beside them waits for its turn."""

    def __init__(self, database: Database) -> None:
        self._write, database.write = database.write, self._timed_write
        self._longest_hold = self._last_release = 0.0

    @contextmanager
    def _timed_write(self) -> Iterator[object]:
        with self._write() as connection:
            began = time.perf_counter()
            yield connection
        self._last_release = time.perf_counter()
        self._longest_hold = max(self._longest_hold, self._last_release - began)

    def measure(self, action: Callable[[], object]) -> tuple[float, float, float]:
        """Returns the longest hold and wait until the server is quiet again, and how long the call took."""
        self._longest_hold, waits, is_done = 0.0, [0.0], threading.Event()

        def probe() -> None:
            while not is_done.wait(0.02):
                began = time.perf_counter()
                with self._write():
                    waits.append(time.perf_counter() - began)

        (prober := threading.Thread(target=probe)).start()
        try:
            began = time.perf_counter()
            action()
            seconds = time.perf_counter() - began
            while time.perf_counter() < self._last_release + _QUIET_SECONDS:
                time.sleep(0.1)
        finally:
            is_done.set()
            prober.join()
        return self._longest_hold, max(waits), seconds


@contextmanager
def _server_in_this_process(settings: dict) -> Iterator[Context]:
    with tempfile.TemporaryDirectory(prefix="rota-benchmark-") as folder:
        (home := Home(Path(folder, "home"))).create()
        home.config.write_text(json.dumps(settings))
        with HomeLock(home) as lock:
            runtime, _ = build_runtime(home, load_settings(home.config), lock)
            runtime.start()
            with closing(runtime):
                yield runtime.context


def _scenarios(context: Context, count: int) -> Iterator[tuple[str, Callable[[], object]]]:
    caller, ids = Caller(context.options.owner, is_admin=True, is_owner=True), {}

    def store(*specs: dict) -> None:
        requests = [JobRequest(spec=spec, idempotency_key=f"{spec['name']}-key") for spec in specs]
        results = submit(context, SubmitRequest(caller, requests, Origin()))
        ids[specs[0]["name"]] = results[0]["job"]["id"]

    def workflow(name: str, needs_of: Callable[[int], list[str]]) -> dict:
        steps = {f"{name}{at}": {"command": f"echo {at}", "needs": needs_of(at)} for at in range(count)}
        return {"name": name, "jobs": steps}

    def on(name: str) -> Actions:
        return Actions(context, caller, ids.get(name, name))

    def require(name: str, expected: dict[str, int]) -> None:
        found = listing.counts(context, JobFilter(within=ids[name]))
        assert found == expected, (name, found)

    store(_BLOCKER)
    flat = workflow("flat", lambda _: [])
    yield f"Submitting a workflow of {count:,}", lambda: store(flat)
    require("flat", {"queued": count})
    yield "Giving it a priority", lambda: on("flat").prioritise(5)
    yield "Pausing it", on("flat").pause
    require("flat", {"paused": count})
    yield "Resuming it", on("flat").resume
    yield "Cancelling it", on("flat").cancel
    require("flat", {"cancelled": count})
    yield "Removing it", lambda: on("flat").remove(force=False)
    yield "Restoring it", on("flat").restore
    require("flat", {"cancelled": count})

    fan = workflow("fan", lambda at: ["fan0"] if at else [])
    fan["jobs"][f"fan{count - 1}"] |= {"needs": list(fan["jobs"])[:-1], "when": "always"}
    yield "Submitting one whose jobs all need the first, and whose last needs all", lambda: store(fan)
    yield "Skipping the dependents of its first job", on("fan0").cancel
    require("fan", {"cancelled": 1, "skipped": count - 2, "queued": 1})
    on("fan").remove(force=True)

    grid = {"params": {"x": {"start": 1, "end": count, "step": 1}}, "parallel": count // 2}
    sweep = {"name": "sweep", "command": "echo ${{ params.x }}", "sweep": grid}
    yield f"Starting a sweep with {count // 2:,} open trials", lambda: store(sweep)
    yield "Pausing it", on("sweep").pause
    yield "Cancelling it", on("sweep").cancel
    require("sweep", {"cancelled": count // 2})

    batch = [{"name": f"b{at}", "command": f"echo {at}"} for at in range(count // 2)]
    yield f"Submitting a batch of {len(batch):,}", lambda: store(*batch)


def hold_the_lock(kind: str, settings: dict, count: int) -> Iterator[harness.Row]:
    with _server_in_this_process(settings) as context:
        timer = LockTimer(context.stores.database)
        try:
            for name, action in _scenarios(context, count):
                hold, wait, seconds = timer.measure(action)
                beside = f"another writer waits {1000 * wait:.0f} ms; the call takes {seconds:.1f} s"
                measure = f"{name}: longest hold of the write lock, on {kind}"
                yield measure, f"{1000 * hold:.0f} ms", beside, "200 ms", hold < _HOLD_TARGET
        finally:
            _stop_everything(context)


def _stop_everything(context: Context) -> None:
    caller = Caller(context.options.owner, is_admin=True, is_owner=True)
    everything = JobFilter(owner="*", within="*")
    bulk.act(context, caller, "cancel", everything, None, force=False)
    while listing.counts(context, JobFilter(name=_BLOCKER["name"])) != {"cancelled": 1}:
        time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--database", choices=["sqlite", "postgres"], action="append")
    parser.add_argument("--only", choices=["cancel", "lock"])
    options, rows = parser.parse_args(), []
    shorten_pauses()
    for kind in options.database or ["sqlite", "postgres"]:
        with ExitStack() as stack:
            postgres = stack.enter_context(closing(PostgreSql())) if kind == "postgres" else None
            if options.only != "lock":
                rows.append(cancel_by_filter(kind, _settings(postgres), int(30_000 * options.scale)))
            if options.only != "cancel":
                for row in hold_the_lock(kind, _settings(postgres), int(20_000 * options.scale)):
                    print(*row, sep="; ", file=sys.stderr)
                    rows.append(row)
    harness.report(rows)


def _settings(postgres: PostgreSql | None) -> dict:
    return {"local": {"cpu": 1}} | ({"database": postgres.new_database()} if postgres else {})


if __name__ == "__main__":
    main()
