"""No lasting thread or task dies unnoticed."""

import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from rota import threads
from rota.aio import TaskSet
from rota.api.routes import health
from rota.errors import Unavailable
from rota.store.db.lease import Lease
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, sleep=lambda _: None)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(threads, "time", clock)
    monkeypatch.setattr(threads, "RETRY_SECONDS", 0)
    monkeypatch.setattr(threads, "_failures", {})
    return clock


def failing_once(heard):
    errors = [SystemExit()]

    def hear(*news):
        if errors:
            raise errors.pop()
        heard.put(news)

    return hear


def run_aside(work):
    """The browser's tests leave a loop running on this thread."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, work).result()


def probe():
    return run_aside(health.is_alive(None))


def test_the_lease_and_the_listener_outlive_an_error_and_repeat_what_it_cut_short(postgres):
    from rota.store.db.postgres import Postgres

    with closing(Postgres(postgres.new_database())) as database:
        database.migrate()
        led, heard = queue.Queue(), queue.Queue()
        with closing(Lease(database, "only")) as lease:
            lease.start(failing_once(led))
            database.listen(failing_once(heard))
            assert (led.get(timeout=60), heard.get(timeout=60)) == ((), (None,))
            assert lease.term.is_current()
    told = {each.message for each in threads.problems()}
    assert told == {f"the {name} is failing with SystemExit" for name in ("lease", "listener")}


def test_a_task_outlives_an_error():
    tries = []

    async def work():
        tries.append(None)
        assert len(tries) > 2

    async def run():
        await TaskSet().keep_running("courier", work)

    run_aside(run())
    assert len(tries) == 3


def test_the_probes_fail_while_a_thread_keeps_failing_and_not_while_the_database_is_away(clock):
    for clock.now in range(0, 70, 10):
        assert probe() == "ok"
        threads.record_failure("reconciler", KeyError("hunter2"))
        threads.record_failure("lease", Unavailable("the database is away"))
    for ask in (probe, lambda: health.is_ready(SimpleNamespace(context=None))):
        with pytest.raises(Unavailable, match=r"^the reconciler is failing with KeyError$"):
            ask()
    clock.now += 20
    assert probe() == "ok"


def test_the_probes_fail_while_a_thread_is_stuck(clock):
    inside, freed = threading.Event(), threading.Event()

    def work():
        with threads.busy():
            inside.set()
            freed.wait()

    thread = threads.keep_running("sweeper", work)
    eventually(inside.is_set)
    assert probe() == "ok"
    clock.now += threads.BUSY_TOO_LONG
    with pytest.raises(Unavailable, match="the sweeper has been stuck"):
        probe()
    freed.set()
    thread.join()
    assert probe() == "ok"
