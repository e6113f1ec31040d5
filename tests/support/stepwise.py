"""A server without threads, whose every commit a test can watch, or make its last."""

import json
from contextlib import contextmanager

from sqlalchemy import func, select

from rota.control.identity.permissions import Caller
from rota.control.jobs import listing
from rota.control.jobs.actions import Actions
from rota.control.submission.models import JobRequest, Origin, SubmitRequest
from rota.control.submission.submit import submit
from rota.errors import Unavailable
from rota.home import Home
from rota.server.lock import HomeLock
from rota.server.settings import load_settings
from rota.server.wiring import build_runtime
from rota.store.db import tables
from rota.store.jobs.listing.filters import JobFilter
from tests.support.leader import Leader


class Stepwise:
    """Its leader has a pretend backend with 16 CPUs, and makes a pass only when it is told to."""

    def __init__(self, folder, url=None):
        (home := Home(folder / "home")).create()
        machine = {"cpu": 16, "gpu": 4, "trusted_users": True}
        home.config.write_text(json.dumps({"local": machine} | ({"database": url} if url else {})))
        with HomeLock(home) as lock:
            self.context = build_runtime(home, load_settings(home.config), lock)[0].context
        self.database = self.context.stores.database
        self.caller = Caller(self.context.options.owner, is_admin=True, is_owner=True)
        self.leader = Leader(self.database)
        self.context.subscribers.append(lambda ids: self.leader.reconciler.work_queue.enqueue(ids))
        self.commits = 0

    def submit(self, *specs, key=None):
        requests = [JobRequest(spec=spec) for spec in specs]
        return submit(self.context, SubmitRequest(self.caller, requests, Origin(), key))

    def on(self, reference):
        return Actions(self.context, self.caller, reference)

    def counts(self, **wanted):
        return dict(listing.counts(self.context, JobFilter(**wanted)))

    def rows(self, table):
        with self.database.read() as connection:
            return connection.scalar(select(func.count()).select_from(getattr(tables, table)))

    def settle(self):
        """Makes passes until none is left to make."""
        work_queue = self.leader.reconciler.work_queue
        self.leader.turn()
        while batch := work_queue.take(wait=False):
            work_queue.report([fact for facts in batch.values() for fact in facts])
            work_queue.enqueue(batch)
            self.leader.turn()

    @contextmanager
    def watching(self, after_commit=lambda: None, *, crash_after=None):
        """Counts the commits in the block. After `crash_after` of them, nothing more can be written."""
        write, self.commits = self.database.write, 0

        @contextmanager
        def watched():
            if self.commits == crash_after:
                raise Unavailable("the server has crashed")
            with write() as connection:
                yield connection
            self.commits += 1
            self.database.write = write
            after_commit()
            self.database.write = watched

        self.database.write = watched
        try:
            yield
        finally:
            self.database.write = write

    @contextmanager
    def events_per_commit(self):
        """Yields a list that gets, for each commit, the number of jobs that had an event in it."""
        sizes, seen = [], [self._last_event()]

        def count():
            jobs = select(func.count(tables.events.c.job.distinct())).where(tables.events.c.seq > seen[-1])
            with self.database.read() as connection:
                sizes.append(connection.scalar(jobs))
            seen.append(self._last_event())

        with self.watching(count):
            yield sizes

    def _last_event(self):
        with self.database.read() as connection:
            return connection.scalar(select(func.max(tables.events.c.seq))) or 0


def workflow(count, needs_of=lambda _: [], **more):
    steps = {f"j{at}": {"command": "true", "needs": needs_of(at)} for at in range(count)}
    return {"name": "flow", "jobs": steps | more}
