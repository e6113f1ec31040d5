"""Loads jobs into one write transaction, and writes back what changed."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import fields
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, bindparam, insert, select, update

from rota.lifecycle.federated.letters import Letters, letters_of
from rota.lifecycle.model import Job, Task
from rota.spec.models import NativeSpec
from rota.store import letters, record, tables
from rota.store.database import Database
from rota.store.prepared import write_rows
from rota.store.recent import RecentJobs, twin_of
from rota.wire import FINAL_STATES, Git

Item = TypeVar("Item")
Row = dict[str, Any]

_JOB_COLUMNS = [column.name for column in tables.jobs.c if column.name != "folded"]
_CHANGING_COLUMNS = _JOB_COLUMNS[_JOB_COLUMNS.index("state") :]
_changing = attrgetter(*_CHANGING_COLUMNS)
_place = attrgetter("state", "removed_at")
_MANY = 50
_RECENT: WeakKeyDictionary[Database, RecentJobs] = WeakKeyDictionary()
_TASK_FIELDS = [field.name for field in fields(Task)]

_SELECT_JOBS = (
    select(*(tables.jobs.c[name] for name in _JOB_COLUMNS), tables.submissions.c.spec)
    .join_from(tables.jobs, tables.submissions)
    .where(tables.jobs.c.id.in_(bindparam("ids", expanding=True)))
)
_SELECT_TASKS = (
    select(tables.tasks)
    .join(
        tables.jobs,
        (tables.jobs.c.seq == tables.tasks.c.job) & (tables.jobs.c.attempt == tables.tasks.c.attempt),
    )
    .where(tables.jobs.c.seq.in_(bindparam("seqs", expanding=True)))
    .order_by(tables.tasks.c.position)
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
    """What is kept of a job as it was submitted."""

    filename: str
    source: str
    git: Git | None = None
    cloned_from: str | None = None
    overrides: Row | None = None
    """Of a workflow, which a fork reads from its source again."""


@lru_cache(maxsize=256)
def parse_spec(stored: str) -> NativeSpec:
    return NativeSpec.model_validate(json.loads(stored))


def in_batches(items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def load_jobs(connection: Connection, ids: Iterable[str]) -> list[Job]:
    loaded: list[Job] = []
    for batch in in_batches(ids):
        by_seq = {}
        for *columns, spec in connection.execute(_SELECT_JOBS, {"ids": batch}):
            job = Job(**dict(zip(_JOB_COLUMNS, columns, strict=True)), spec=parse_spec(spec))
            by_seq[job.seq] = job
        if started := [seq for seq, job in by_seq.items() if job.attempt]:
            for row in connection.execute(_SELECT_TASKS, {"seqs": started}).mappings():
                by_seq[row["job"]].tasks.append(Task(**{name: row[name] for name in _TASK_FIELDS}))
        loaded += by_seq.values()
    return loaded


def load_renderings(connection: Connection, seq: int, attempt: int | None = None) -> dict[int, Row]:
    query = select(tables.attempts).where(tables.attempts.c.job == seq).order_by(tables.attempts.c.attempt)
    if attempt is not None:
        query = query.where(tables.attempts.c.attempt == attempt)
    return {row.attempt: json.loads(zlib.decompress(row.rendering)) for row in connection.execute(query)}


def named_ports(connection: Connection, job: Job) -> list[dict[str, int]]:
    """For each task of its latest attempt. It is empty if none has any."""
    return list(load_renderings(connection, job.seq, job.attempt)[job.attempt].get("named_ports", []))


def first_port(connection: Connection, job: Job, task: Task, name: str) -> int:
    return named_ports(connection, job)[task.position][name]


class Changes:
    """Jobs are changed in place. A mapping or list on one must be replaced, not edited, to be noticed."""

    def __init__(self, connection: Connection, recent: RecentJobs | None = None) -> None:
        self.connection = connection
        self._recent = recent
        self.jobs: dict[str, Job] = {}
        self._stored: dict[str, Job] = {}
        self._stored_tasks: dict[str, list[Task]] = {}
        """The very objects, since a new attempt replaces them."""
        self._renderings: list[Row] = []
        self._posted: dict[str, Letters] = {}
        self.changed: list[str] = []
        """Once it is flushed: the ids of the jobs that are new or have changed."""

    def load(self, ids: Iterable[str]) -> list[Job]:
        """The jobs of these ids that exist."""
        ids = list(ids)
        for job in _recall(self._recent, self.connection, (id for id in ids if id not in self.jobs)):
            self._track(job)
            if job.pact:
                self._posted[job.id] = letters_of(job)
        return [self.jobs[id] for id in ids if id in self.jobs]

    def add(self, new: Sequence[tuple[Job, Submission]]) -> None:
        if not new:
            return
        rows = [
            {name: getattr(job, name) for name in _JOB_COLUMNS if name != "seq"}
            | {"folded": job.name.casefold()}
            for job, _ in new
        ]
        # A long statement takes so long to prepare that PostgreSQL would take the server for frozen.
        stored = (self.connection.execute(_INSERT_JOBS, batch) for batch in in_batches(rows, 50))
        seqs = {row.id: row.seq for batch in stored for row in batch}
        for job, _ in new:
            job.seq = seqs[job.id]
            self._track(job)
        self.insert(
            "submissions",
            [{"job": job.seq, "spec": job.spec.model_dump_json(), **kept._asdict()} for job, kept in new],
        )
        self.insert(
            "labels",
            [{"job": job.seq, "key": key, "value": job.labels[key]} for job, _ in new for key in job.labels],
        )

    def add_rendering(self, job: Job, rendering: Row) -> None:
        # Every task's variables list all its peers, which compresses to almost nothing.
        packed = zlib.compress(json.dumps(rendering).encode(), 1)
        self._renderings.append({"job": job.seq, "attempt": job.attempt, "rendering": packed})

    def insert(self, table: str, rows: list[Row]) -> None:
        write_rows(self.connection, _INSERT[table], rows)

    @property
    def has_changed(self) -> bool:
        return any(
            job.new_events or _changing(job) != _changing(self._stored[id]) for id, job in self.jobs.items()
        )

    def flush(self) -> list[str]:
        self._tell_other_sites()
        if len(self.jobs) >= _MANY and self.connection.dialect.name == "postgresql":
            self._move_together()
        notices: list[Row] = []
        changed_tasks, new_tasks, new_events = [], [], []
        # By the columns that have changed. Naming another would cost its encoding, and its indexes.
        changed_jobs: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
        for job in self.jobs.values():
            before, stored = self._stored[job.id], self._stored_tasks[job.id]
            if differs := (values := _changing(job)) != (old := _changing(before)):
                columns = zip(_CHANGING_COLUMNS, values, old, strict=True)
                row = {name: value for name, value, was in columns if value is not was and value != was}
                changed_jobs[tuple(row)].append(row | {"of_job": job.seq})
                vars(before).update(row)
            if differs or job.new_events:
                self.changed.append(job.id)
            for task, earlier in zip(stored, before.tasks, strict=True):
                if vars(task) != vars(earlier):
                    key = {"of_job": job.seq, "of_attempt": task.attempt, "of_position": task.position}
                    changed_tasks.append(vars(task) | key)
            if job.tasks and not (stored and stored[0] is job.tasks[0]):
                new_tasks += [vars(task) | {"job": job.seq} for task in job.tasks]
            new_events += [
                {"job": job.seq, "at": event.at, "kind": event.kind, "message": event.message}
                for event in job.new_events
            ]
            notices += _notices(job) if job.spec.notify else ()
            job.new_events = []
            if self._recent:
                before.tasks = twin_of(job).tasks
                self._recent.keep(before)
        for rows in changed_jobs.values():
            write_rows(self.connection, _UPDATE_JOB, rows)
        write_rows(self.connection, _UPDATE_TASK, changed_tasks)
        self.insert("tasks", new_tasks)
        self.insert("attempts", self._renderings)
        self.insert("events", new_events)
        self.insert("outbox", notices)
        return self.changed

    def _move_together(self) -> None:
        """So that the triggers count them in a few statements. See `derived.moves`."""
        moves: defaultdict[tuple[str, float | None], list[int]] = defaultdict(list)
        for id, job in self.jobs.items():
            if _place(job) != _place(self._stored[id]):
                moves[_place(job)].append(job.seq)
        for (state, removed_at), seqs in moves.items():
            move = update(tables.jobs).values(state=state, removed_at=removed_at)
            for batch in in_batches(seqs if len(seqs) >= _MANY else ()):
                self.connection.execute(move.where(tables.jobs.c.seq.in_(batch)))

    def _tell_other_sites(self) -> None:
        federated = [(job.pact.depth, job) for job in self.jobs.values() if job.pact]
        news: Letters = {}
        for _, job in sorted(federated, key=lambda each: each[0]):
            posted = self._posted.get(job.id, {})
            news |= {key: letter for key, letter in letters_of(job).items() if posted.get(key) != letter}
        record.append(self.connection, [entry for _, job in federated for entry in record.entries_of(job)])
        letters.post(self.connection, news)

    def _track(self, job: Job) -> None:
        self.jobs[job.id] = job
        self._stored[job.id] = stored = twin_of(job)
        stored.accord = job.accord and copy(job.accord)
        self._stored_tasks[job.id] = list(job.tasks)


@contextmanager
def changing(database: Database) -> Iterator[Changes]:
    """States and their events commit together when the block ends."""
    recent = _recent_in(database)
    with recent.in_step() if recent else nullcontext(), database.write() as connection:
        changes = Changes(connection, recent)
        yield changes
        database.announce(connection, changes.flush())


def recall_jobs(database: Database, connection: Connection, ids: Iterable[str]) -> list[Job]:
    """As `load_jobs`, but one may be later than the connection's view."""
    return _recall(_recent_in(database), connection, ids)


def peek_at_jobs(database: Database, connection: Connection, ids: Iterable[str]) -> list[Job]:
    """As `recall_jobs`, but they are only to be read. One that is the same object as before is unchanged."""
    recent = _recent_in(database)
    return _completed(connection, {id: recent.peek(id) if recent else None for id in ids})


def remembered(database: Database, id: str) -> Job | None:
    """The job, if it can be had without a transaction. A removed one never can."""
    recent = _recent_in(database)
    return recent.get(id) if recent else None


def _recent_in(database: Database) -> RecentJobs | None:
    return None if database.is_shared else _RECENT.get(database) or _RECENT.setdefault(database, RecentJobs())


def _recall(recent: RecentJobs | None, connection: Connection, ids: Iterable[str]) -> list[Job]:
    return _completed(connection, {id: recent.get(id) if recent else None for id in ids})


def _completed(connection: Connection, known: dict[str, Job | None]) -> list[Job]:
    return [*filter(None, known.values()), *load_jobs(connection, (id for id in known if not known[id]))]


def _notices(job: Job) -> Iterator[Row]:
    """One for each destination, however many of its occasions an event is."""
    for event in job.new_events:
        occasions = {"review": ["review"], "failed": ["failure", "end"]}.get(
            event.kind, ["end"] * (event.kind in FINAL_STATES)
        )
        for to in dict.fromkeys(notice.to for notice in job.spec.notify if set(notice.on) & set(occasions)):
            yield {
                "job": job.seq,
                "destination": to,
                "occasion": occasions[0],
                "tries": 0,
                "due_at": event.at,
            }
