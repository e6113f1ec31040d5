"""Lists and counts come from counters and by several routes, and must equal a plain look at every job."""

import math
import random
from collections import Counter
from contextlib import closing
from fnmatch import fnmatchcase

import pytest
from sqlalchemy import delete, select, text

from rota.lifecycle import status
from rota.spec.param_filters import parse_filter
from rota.store.backups.copy import replace_tables
from rota.store.db import tables
from rota.store.db.sqlite import Sqlite
from rota.store.jobs import last_values
from rota.store.jobs import unit_of_work as stored_jobs
from rota.store.jobs.listing import by_metric, pages, search
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter
from rota.store.jobs.queries import Visibility
from rota.store.jobs.unit_of_work import Submission, job_transaction
from tests.support.jobs import job_of

STATES, KINDS = ["queued", "running", "failed", "succeeded"], ["job", "trial"]
OWNERS, QUEUES = ["ann", "bo"], ["a", "b"]
NAMES = ["train", "Train-1", "a_b", "axb", "50%", "训练", 'a "b"', "Übung-Maß"]
RATES = {"": None, "--lr 0.1": 0.1, "--lr=1e-1": 0.1, "lr=2": 2}
BY_PARAM = {
    parse_filter("lr"): lambda lr: lr is not None,
    parse_filter("lr=.10"): lambda lr: lr == 0.1,
    parse_filter("lr>0.1"): lambda lr: lr == 2,
    parse_filter("lr<=2"): lambda lr: lr is not None,
}
LOSSES = [-math.inf, -1.5, 0.0, 0.0, 1e-7, 1e35, math.inf, math.nan]
CHOICES = {
    "params": [*([each] for each in BY_PARAM), list(BY_PARAM)[1::2]],
    "since": [0, 3],
    "until": [0, 4, 9],
    "states": [["failed"], ["queued", "running"]],
    "owner": OWNERS,
    "queue": QUEUES,
    "name": [*NAMES, "TRAIN*", "*a*", "a_*", "*%", "*练", "*none*", "*rai*n-1", "*n-1*rai*", "üB*"],
    "labels": [["team"], ["team=x"], ["team=y", "big"], ["big="], ["équipe=é"], ["none"]],
    "search": ["RAIN", "_", "j", "J1", "none", ' "b', "a_b", "MASS"],
    "removed": [True],
    "visibility": [Visibility("ann", []), Visibility("bo", ["a"])],
    "within": ["*", "*", "sweep"],
    "not_of": OWNERS,
    "project": ["p"],
    "among": [[], ["b"]],
    "kinds": [["trial"], KINDS],
}
BY_ONE_ATTRIBUTE = [
    JobFilter(**{key: choice}, within="*")
    for key in ("name", "labels", "search", "removed", "project")
    for choice in CHOICES[key]
]


def passes(job, wanted):
    name, pairs = wanted.name, {*job.labels, *map("=".join, job.labels.items())}
    part, folded = wanted.search.casefold(), job.name.casefold()
    return (
        (job.removed_at is not None) == wanted.removed
        and wanted.within in ("*", job.parent)
        and job.state in (wanted.states or STATES)
        and job.kind in (wanted.kinds or KINDS)
        and wanted.owner in (None, job.owner)
        and wanted.not_of != job.owner
        and wanted.queue in (None, job.queue)
        and wanted.project in (None, job.project)
        and (wanted.among is None or job.queue in wanted.among)
        and (wanted.visibility is None or wanted.visibility.covers(job))
        and (name in (None, job.name) or ("*" in name and fnmatchcase(folded, name.casefold())))
        and (part in folded or job.id.startswith(part))
        and pairs.issuperset(wanted.labels)
        and all(BY_PARAM[each](job.values["lr"]) for each in wanted.params)
        and (wanted.since is None or job.submitted_at >= wanted.since)
        and (wanted.until is None or job.submitted_at < wanted.until)
    )


def stir(database, dice):
    """Submits, stages, moves, removes, restores and purges jobs."""
    options = dice.choices(list(RATES), k=20)
    new = [
        job_of({"command": f"x {each}", "name": dice.choice(NAMES)}, dice.choice(OWNERS)) for each in options
    ]
    for job, option in zip(new, options, strict=True):
        job.submitted_at, job.values = dice.randrange(6), {"lr": RATES[option]}
        job.queue, job.status = dice.choice(QUEUES), status.parse({"kind": dice.choice(KINDS)})
        job.parent, job.project = dice.choice([None, None, "sweep"]), dice.choice([None, "p"])
        job.labels = dice.choice([{}, {"team": "x"}, {"team": "y", "big": "", "équipe": "é"}])
        job.state = dice.choice(["queued", "queued", "failed"])
    with job_transaction(database) as changes:
        changes.add([(job, Submission("job.yaml", "")) for job in new])
        values = [(job, {dice.choice(["loss", "loss", "other"]): dice.choice(LOSSES)}) for job in new]
        last_values.replace(changes.connection, values)
        changes.connection.execute(delete(tables.staged_jobs))
        staged = [{"job": job.seq, "first_job": 0, "written_at": 0} for job in new[-dice.randrange(1, 10) :]]
        changes.insert("staged_jobs", staged)
        ids = changes.connection.scalars(select(tables.jobs.c.id).order_by(tables.jobs.c.seq)).all()
        for job in changes.load(dice.sample(ids, 15)):
            job.state, job.removed_at = dice.choice(STATES), dice.choice([None, None, None, 1.0])
    with database.write() as connection:
        connection.execute(delete(tables.jobs).where(tables.jobs.c.id.in_(dice.sample(ids, 8))))


def filters(dice):
    for _ in range(10):
        keys = dice.sample(list(CHOICES), dice.randrange(4))
        yield JobFilter(**{key: dice.choice(CHOICES[key]) for key in keys})


def check(database, dice, also=()):
    with database.read() as connection:
        jobs = connection.execute(select(tables.jobs).order_by(tables.jobs.c.seq.desc())).all()
        alike = {}
        for job in (job for job in jobs if job.removed_at is None):
            alike.setdefault((job.state, job.owner, job.queue, job.kind, not job.parent), []).append(job.seq)
        counters = {tuple(row) for row in connection.execute(select(tables.job_counts))}
        assert counters == {(*key, len(seqs), max(seqs)) for key, seqs in alike.items()}
        assert set(connection.scalars(select(tables.names.c.name))) == {job.name for job in jobs}
        assert all(connection.scalars(select(tables.job_counts_by_attribute.c.jobs)))
        staged = set(connection.scalars(select(tables.staged_jobs.c.job)))
        for wanted in [*filters(dice), *also]:
            found = [job for job in jobs if passes(job, wanted) and job.seq not in staged]
            assert count_by_state(connection, wanted) == Counter(job.state for job in found), wanted
            for before in (None, dice.choice(jobs).seq):
                limit = dice.choice([1, 2, 5, 100])
                rows, total = pages.page(connection, wanted, before=before, limit=limit)
                rest = [job.seq for job in found if before is None or job.seq < before]
                assert [row.seq for row in rows] == rest[:limit], (wanted, before, limit)
                assert total == len(found) or (total is None and not wanted.has_counters), wanted
            check_sorted(connection, wanted, [job.seq for job in found], dice)


def check_sorted(connection, wanted, newest_first, dice):
    order, limit = by_metric.Order("loss", dice.random() < 0.5), dice.choice([7, 100])
    losses = last_values.values_of(connection, newest_first, ["loss"])
    ranked = sorted((loss, seq) for (seq, _), loss in losses.items() if not math.isnan(loss))
    expected = [seq for _, seq in ranked][:: -1 if order.is_reversed else 1]
    listed, after = [], None
    while rows := by_metric.page(connection, wanted, order, after=after, limit=limit):
        listed += [row.seq for row in rows]
        after = by_metric.Position(rows[-1].seq, rows[-1].sorted_by)
    assert listed == expected + [seq for seq in newest_first if seq not in expected], (wanted, order)


@pytest.mark.slow
@pytest.mark.parametrize("few", [3, 25])
def test_lists_and_counts_are_exact_through_changes_and_copies(database, tmp_path, monkeypatch, few):
    monkeypatch.setattr(search, "MAX_ROWS_READ", few)
    monkeypatch.setattr(by_metric, "MAX_VALUES_READ", few)
    monkeypatch.setattr(stored_jobs, "_MIN_ALIKE", few)
    dice = random.Random(few)
    for _ in range(3):
        stir(database, dice)
        check(database, dice)
    check(database, dice, BY_ONE_ATTRIBUTE)
    with closing(Sqlite(tmp_path / "copy.db")) as copy:
        copy.migrate()
        for source, target in ((database, copy), (copy, database)):
            with source.read() as reading, target.write() as writing:
                replace_tables(reading, writing)
            stir(target, dice)
            check(target, dice)


@pytest.mark.parametrize(
    ("name", "part"), [("Übung", "üb"), ("Обучение", "ОБУЧ"), ("ΟΔΟΣΤΡΩΜΑ", "ΟΔΟΣ"), ("Straße", "STRASSE")]
)
def test_a_search_ignores_letter_case_in_any_script(database, name, part):
    with job_transaction(database) as changes:
        job = job_of({"command": "x", "name": name})
        job.state = "failed"
        changes.add([(job, Submission("job.yaml", ""))])
    with database.read() as connection:
        for wanted in (JobFilter(search=part), JobFilter(name=f"{part}*")):
            assert [row.name for row in pages.page(connection, wanted, before=None, limit=5).rows] == [name]
            assert count_by_state(connection, wanted) == {"failed": 1}


@pytest.mark.slow
def test_postgres_updates_a_counter_a_few_times_for_many_jobs_that_move_together(postgres):
    from rota.store.db.postgres import Postgres

    def updates():
        written = "SELECT sum(n_tup_upd) FROM pg_stat_xact_user_tables WHERE relname ~ '^job_counts'"
        return changes.connection.scalar(text(written))

    new = [job_of({"command": "x", "name": "same", "labels": {"team": "x"}}) for _ in range(600)]
    for job in new:
        job.values = {"lr": None}
    with closing(Postgres(postgres.new_database())) as database:
        database.migrate()
        with job_transaction(database) as changes:
            changes.add([(job, Submission("job.yaml", "")) for job in new])
        for change in ({"state": "failed"}, {"removed_at": 1.0}, {"removed_at": None}):
            with job_transaction(database) as changes:
                for job in changes.load(job.id for job in new):
                    vars(job).update(change)
                before = updates()
                changes.flush()
                assert 0 < updates() - before < 20
            check(database, random.Random(0), BY_ONE_ATTRIBUTE)
