"""Loads jobs into one write transaction, and writes back what changed."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, bindparam, insert, select, update

from rota.lifecycle.federated.messages import Messages, messages_of
from rota.lifecycle.model import Job, Task
from rota.lifecycle.sweeps import trial_spec
from rota.scheduler.backlog import scheduling_key
from rota.spec.models import NativeSpec
from rota.spec.param_filters import indexed_params
from rota.store.db import tables
from rota.store.db.batches import in_batches
from rota.store.db.database import Database
from rota.store.db.prepared import select_in, write_rows
from rota.store.federation import audit_chain, outbox
from rota.store.jobs.cache import JobCache
from rota.wire import FINAL_STATES, Git

Row = dict[str, Any]

_JOB_COLUMNS = [column.name for column in tables.jobs.c if column.name not in ("folded", "kind")]
_CHANGING_COLUMNS = [name for name in _JOB_COLUMNS[_JOB_COLUMNS.index("state") :] if name != "version"]
_all_columns = attrgetter(*_JOB_COLUMNS)
_changing = attrgetter(*_CHANGING_COLUMNS)
_MIN_ALIKE = 20
"""A change that this many jobs share is written in one statement."""
_OCCASIONS: dict[str, list[str]] = {state: ["end"] for state in FINAL_STATES}
_OCCASIONS |= {"review": ["review"], "failed": ["failure", "end"]}
_CACHES: WeakKeyDictionary[Database, JobCache] = WeakKeyDictionary()
_TASK_FIELDS = [field.name for field in fields(Task)]

_SELECT_JOBS = (
    select(*(tables.jobs.c[name] for name in _JOB_COLUMNS), tables.submissions.c.spec)
    .outerjoin_from(tables.jobs, tables.submissions)
    .where(tables.jobs.c.id.in_(bindparam("ids", expanding=True)))
)
_IS_LATEST = (tables.jobs.c.seq == tables.tasks.c.job) & (tables.jobs.c.attempt == tables.tasks.c.attempt)
_SELECT_TASKS = (
    select(tables.tasks)
    .join(tables.jobs, _IS_LATEST)
    .where(tables.jobs.c.seq.in_(bindparam("seqs", expanding=True)))
    .order_by(tables.tasks.c.position)
)
_SELECT_SPECS = (
    select(tables.jobs.c.id, tables.submissions.c.spec)
    .join_from(tables.jobs, tables.submissions)
    .where(tables.jobs.c.id.in_(bindparam("ids", expanding=True)))
)
_INSERT_JOBS = insert(tables.jobs).returning(tables.jobs.c.id, tables.jobs.c.seq)
_UPDATE_JOB = update(tables.jobs).where(tables.jobs.c.seq == bindparam("of_job"))
_UPDATE_TASK = update(tables.tasks).where(
    tables.tasks.c.job == bindparam("of_job"),
    tables.tasks.c.attempt == bindparam("of_attempt"),
    tables.tasks.c.position == bindparam("of_position"),
)
_INSERT = {table.name: insert(table) for table in tables.metadata.tables.values()}


class Submission(NamedTuple):
    """Holds the job file as it was submitted, and where it came from."""

    filename: str
    source: str
    git: Git | None = None
    cloned_from: str | None = None
    overrides: Row | None = None
    """A workflow keeps its overrides, since a fork reads its source again."""
    spec: str = ""
    """The store fills this in, with the job's spec as JSON."""


@lru_cache(maxsize=256)
def parse_spec(stored: str) -> NativeSpec:
    return NativeSpec.model_validate(json.loads(stored))


def load_jobs(connection: Connection, ids: Iterable[str]) -> list[Job]:
    loaded: list[Job] = []
    for batch in in_batches(ids):
        rows, by_seq = connection.execute(_SELECT_JOBS, {"ids": batch}).all(), {}
        # A trial has no spec of its own, unless an earlier Rota stored it.
        sweeps = list({row.parent for row in rows if row[-1] is None})
        shared = connection.execute(_SELECT_SPECS, {"ids": sweeps}) if sweeps else ()
        specs = {id: parse_spec(spec) for id, spec in shared}
        for row in rows:
            spec = parse_spec(row[-1]) if row[-1] else trial_spec(specs[row.parent], row.name, row.params)
            job = Job(**dict(zip(_JOB_COLUMNS, row, strict=False)), spec=spec)
            by_seq[job.seq] = job
        if started := [seq for seq, job in by_seq.items() if job.attempt]:
            for task in connection.execute(_SELECT_TASKS, {"seqs": started}).mappings():
                by_seq[task["job"]].tasks.append(Task(**{name: task[name] for name in _TASK_FIELDS}))
        loaded += by_seq.values()
    return loaded


class UnitOfWork:
    """Jobs are changed in place. A mapping or list on one must be replaced, not edited, to be noticed."""

    def __init__(self, connection: Connection, cache: JobCache) -> None:
        self.connection = connection
        self._cache = cache
        self.jobs: dict[str, Job] = {}
        self.stored: dict[str, Job] = {}
        """Each job is as it was last read or written. They are shared with the cache, and never changed."""
        self._stored_tasks: dict[str, list[Task]] = {}
        """Each job's task objects are kept from when it was loaded, since a new attempt replaces them."""
        self._renderings: list[Row] = []
        self._posted: dict[str, Messages] = {}
        self.changed: list[str] = []
        """`flush` lists the ids of the jobs that are new or have changed."""

    def load(self, ids: Iterable[str]) -> list[Job]:
        """Returns the jobs of these ids that exist."""
        ids = list(ids)
        if not (missing := dict.fromkeys(id for id in ids if id not in self.jobs)):
            return [self.jobs[id] for id in ids]
        for batch in in_batches(filter(self._cache.has, missing)):
            for id, version in select_in(self.connection, "SELECT id, version FROM jobs WHERE id IN", batch):
                if cached := self._cache.get(id, version):
                    self._track(cached.copy(), cached)
                    del missing[id]
        for job in load_jobs(self.connection, missing):
            self._track(job, job.copy())
            if job.federation_spec:
                self._posted[job.id] = messages_of(job)
        return [self.jobs[id] for id in ids if id in self.jobs]

    def add(self, new: Sequence[tuple[Job, Submission | None]]) -> None:
        """A trial comes with no submission, since it is read from its sweep's."""
        if not new:
            return
        for job, _ in new:
            job.scheduling_key = scheduling_key(job)
        # Columns that are null in every row are left out, which halves the cost.
        columns = zip(_JOB_COLUMNS, *(_all_columns(job) for job, _ in new), strict=True)
        names = [name for name, *column in columns if name != "seq" and column.count(None) < len(new)]
        values = attrgetter(*names)
        rows = [
            dict(zip(names, values(job), strict=True), folded=job.name.casefold(), kind=job.kind)
            for job, _ in new
        ]
        # A long statement takes so long to prepare that PostgreSQL would take the server for frozen.
        stored = (self.connection.execute(_INSERT_JOBS, batch) for batch in in_batches(rows, 50))
        seqs = {id: seq for batch in stored for id, seq in batch}
        for job, _ in new:
            job.seq = seqs[job.id]
            self._track(job, job.copy())
        submissions = [
            each._asdict() | {"job": job.seq, "spec": job.spec.model_dump_json()} for job, each in new if each
        ]
        self.insert("submissions", submissions)
        labels = [
            {"job": job.seq, "key": key, "value": job.labels[key]} for job, _ in new for key in job.labels
        ]
        self.insert("labels", labels)
        params = [each._asdict() | {"job": job.seq} for job, _ in new for each in indexed_params(job.spec)]
        self.insert("job_params", params)
        self.insert("unread_metrics", [{"job": job.id} for job, _ in new if job.status.ran_as])

    def add_rendering(self, job: Job, packed: bytes) -> None:
        self._renderings.append({"job": job.seq, "attempt": job.attempt, "rendering": packed})

    def insert(self, table: str, rows: list[Row]) -> None:
        write_rows(self.connection, _INSERT[table], rows)

    @property
    def has_changed(self) -> bool:
        return any(
            job.new_events or _changing(job) != _changing(self.stored[id]) for id, job in self.jobs.items()
        )

    def flush(self) -> list[str]:
        self._tell_other_sites()
        notices: list[Row] = []
        changed_tasks, new_tasks, new_events, stopped = [], [], [], []
        changed_jobs: list[tuple[Row, int]] = []
        for job in self.jobs.values():
            before, stored = self.stored[job.id], self._stored_tasks[job.id]
            if (job.priority, job.timeout) != (before.priority, before.timeout):
                job.scheduling_key = scheduling_key(job)
            row: Row = {}
            if (values := _changing(job)) != (old := _changing(before)):
                columns = zip(_CHANGING_COLUMNS, values, old, strict=True)
                row = {name: value for name, value, was in columns if value is not was and value != was}
            for task, earlier in zip(stored, before.tasks, strict=True):
                if vars(task) != vars(earlier):
                    key = {"of_job": job.seq, "of_attempt": task.attempt, "of_position": task.position}
                    changed_tasks.append(vars(task) | key)
                    # A job's version covers its tasks, so its row is updated too.
                    row = row or {"attempt": job.attempt}
            if job.tasks and not (stored and stored[0] is job.tasks[0]):
                new_tasks += [vars(task) | {"job": job.seq} for task in job.tasks]
            if "state" in row and _may_have_new_metrics(job, before):
                stopped.append({"job": job.id})
            if row:
                changed_jobs.append((row, job.seq))
                job.version += 1
                self._track(job, before.copy(**row, version=job.version, tasks=job.tasks))
            if row or job.new_events:
                self.changed.append(job.id)
            new_events += [
                {"job": job.seq, "at": event.at, "kind": event.kind, "message": event.message}
                for event in job.new_events
            ]
            notices += _notices(job) if job.spec.notify else ()
            job.new_events = []
        self._update_jobs(changed_jobs)
        write_rows(self.connection, _UPDATE_TASK, changed_tasks)
        self.insert("tasks", new_tasks)
        self.insert("attempts", self._renderings)
        self.insert("events", new_events)
        self.insert("notifications", notices)
        self.insert("unread_metrics", stopped)
        return self.changed

    def _update_jobs(self, changes: list[tuple[Row, int]]) -> None:
        """Names only the columns that have changed, since any other would cost its encoding and indexes."""
        by_columns: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row, alike in groupby(changes, key=itemgetter(0)):
            if len(seqs := [seq for _, seq in alike]) < _MIN_ALIKE:
                by_columns[tuple(row)] += [row | {"of_job": seq} for seq in seqs]
                continue
            for batch in in_batches(seqs):
                self.connection.execute(update(tables.jobs).where(tables.jobs.c.seq.in_(batch)), row)
        for rows in by_columns.values():
            write_rows(self.connection, _UPDATE_JOB, rows)

    def _tell_other_sites(self) -> None:
        federated = [(job.federation_spec.depth, job) for job in self.jobs.values() if job.federation_spec]
        if not federated:
            return
        messages: Messages = {}
        for _, job in sorted(federated, key=lambda each: each[0]):
            posted = self._posted.get(job.id, {})
            messages |= {key: each for key, each in messages_of(job).items() if posted.get(key) != each}
        entries = [entry for _, job in federated for entry in audit_chain.entries_of(job)]
        audit_chain.append(self.connection, entries)
        outbox.post(self.connection, messages)

    def _track(self, job: Job, stored: Job) -> None:
        self.jobs[job.id], self.stored[job.id] = job, stored
        self._stored_tasks[job.id] = list(job.tasks)


@contextmanager
def job_transaction(database: Database) -> Iterator[UnitOfWork]:
    """Opens a write transaction, in which the jobs' states and their events commit together."""
    with database.write() as connection:
        changes = UnitOfWork(connection, cache := _cache_of(database))
        yield changes
        database.announce(connection, changes.flush())
    cache.keep(changes.stored.values())


@contextmanager
def job_snapshot(database: Database) -> Iterator[UnitOfWork]:
    """Loads jobs in a read transaction. Changes to them are never stored."""
    with database.read() as connection:
        yield UnitOfWork(connection, _cache_of(database))


def _cache_of(database: Database) -> JobCache:
    return _CACHES.get(database) or _CACHES.setdefault(database, JobCache())


def _may_have_new_metrics(job: Job, before: Job) -> bool:
    """A job that has stopped running may have, and so may a sweep that was paused until its end."""
    return not job.is_active and (before.is_active or bool(job.status.best_trial))


def _notices(job: Job) -> Iterator[Row]:
    """Yields one notification for each event and destination, however many occasions the event matches."""
    for event in job.new_events:
        occasions = _OCCASIONS.get(event.kind, [])
        for to in dict.fromkeys(notice.to for notice in job.spec.notify if set(notice.on) & set(occasions)):
            row: Row = {"job": job.seq, "destination": to, "occasion": occasions[0]}
            yield {**row, "tries": 0, "due_at": event.at}
