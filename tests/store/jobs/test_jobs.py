"""Storing, finding and purging jobs, and their secrets."""

from dataclasses import replace

import pytest

from rota.errors import Conflict, InvalidInput, NotFound
from rota.lifecycle import attempts, requests, sweeps
from rota.lifecycle.facts import Ended, Reported, Started
from rota.lifecycle.model import Placement
from rota.lifecycle.status import ServiceStatus, SweepStatus
from rota.store import vault
from rota.store.db import tables
from rota.store.files.layout import log_key
from rota.store.files.storage import Folder
from rota.store.jobs import purge, queries
from rota.store.jobs.listing import pages
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter
from rota.store.jobs.renderings import load_renderings, pack
from rota.store.jobs.unit_of_work import Submission, job_transaction, load_jobs, parse_spec
from rota.store.vault import Vault
from tests.support.jobs import job_of


def add(database, *jobs):
    with job_transaction(database) as changes:
        changes.add([(job, Submission("job.yaml", "text")) for job in jobs])
    return jobs


def load(database, job):
    with database.read() as connection:
        return next(iter(load_jobs(connection, [job.id])), None)


def test_a_job_comes_back_as_it_was_left(database):
    (job,) = add(database, job_of({"command": "x", "name": "训练 ✓", "replicas": 2, "priority": -5}))
    with job_transaction(database) as changes:
        (job,) = changes.load([job.id])
        attempts.begin(job, [Placement("n", (0, 3))] * 2, 1e9 + 0.123456)
        changes.add_rendering(job, pack({"a": ["\0"]}))
        key = job.key_of(job.tasks[1])
        facts = [
            Started(key, 2e9, 77),
            Reported(key, 2e9, {"big": str(10**30)}),
            Ended(key, 2e9, 1, tail=b"\0\xff", status={"a": 1}),
        ]
        attempts.observe(job, facts, 2e9)
    assert load(database, job) == job
    with database.read() as connection:
        assert load_renderings(connection, job.seq) == {1: {"a": ["\0"]}}
        assert [event.kind for event in queries.events_of(connection, job.seq)] == [
            "starting",
            "task_failed",
            "stopping",
        ]


def test_a_writer_sees_a_job_as_it_is_stored(database):
    (job,) = add(database, job_of({"command": "x", "replicas": 2}))

    def step(change):
        with job_transaction(database) as changes:
            (seen,) = changes.load([job.id])
            assert seen == load(database, job)
            change(seen)
        # Neither of these is ever stored.
        seen.state, seen.name = "failed", "other"

    def begin_and_fail(seen):
        attempts.begin(seen, [Placement("n", ())] * 2, 1)
        raise Conflict("no")

    with pytest.raises(Conflict):
        step(begin_and_fail)
    step(lambda seen: attempts.begin(seen, [Placement("n", ())] * 2, 2))
    step(lambda seen: attempts.observe(seen, [Ended(seen.key_of(task), 3, 0) for task in seen.tasks], 3))
    step(lambda seen: setattr(seen, "owner", "not a column that changes"))
    step(lambda seen: attempts.advance(seen, 4))
    step(lambda seen: requests.remove(seen, "alice", 5))
    purge.delete_jobs(database, lambda _: None, 6, [job.id])
    with job_transaction(database) as changes:
        assert changes.load([job.id]) == []


def test_a_state_and_its_event_are_stored_together_or_not_at_all(database):
    (job,) = add(database, job_of({"command": "x"}))

    def cancel_and_fail():
        with job_transaction(database) as changes:
            requests.cancel(changes.load([job.id])[0], "alice", 2)
            changes.flush()
            with database.read() as connection:
                assert [each.state for each in load_jobs(connection, [job.id])] == ["queued"]
            raise KeyError

    with pytest.raises(KeyError):
        cancel_and_fail()
    assert load(database, job).state == "queued"
    with database.read() as connection:
        assert queries.events_of(connection, job.seq) == []


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        (JobFilter(), ["c", "ab", "A_%"]),
        (JobFilter(name="a*"), ["ab", "A_%"]),
        (JobFilter(name="a_*"), ["A_%"]),
        (JobFilter(name="*%"), ["A_%"]),
        (JobFilter(labels=["team"]), ["ab", "A_%"]),
        (JobFilter(labels=["team=x"]), ["A_%"]),
        (JobFilter(owner="bob"), ["c"]),
        (JobFilter(states=["failed"]), []),
    ],
)
def test_filters(database, wanted, found):
    add(
        database,
        job_of({"command": "x", "name": "A_%", "labels": {"team": "x"}}),
        job_of({"command": "x", "name": "ab", "labels": {"team": "y"}}),
        job_of({"command": "x", "name": "c"}, owner="bob"),
    )
    with database.read() as connection:
        assert [row.name for row in pages.page(connection, wanted, before=None, limit=9).rows] == found
        assert sum(count_by_state(connection, wanted).values()) == len(found)


def test_a_job_is_found_by_id_then_name_then_prefix(database):
    add(
        database,
        *(job_of({"command": "x", "name": name}, id=id) for id, name in [("abc1", "abd"), ("abd2", "n")]),
    )
    with database.read() as connection:
        assert [queries.find(connection, text).id for text in ("abd2", "abd", "abc")] == [
            "abd2",
            "abc1",
            "abc1",
        ]
        with pytest.raises(InvalidInput, match="ambiguous"):
            queries.find(connection, "ab")
        for text in ("ABC", "a-bc", "%", "_bc"):
            with pytest.raises(NotFound):
                queries.find(connection, text)


def test_a_services_name_stands_for_the_version_that_is_to_go_on(database):
    def version(state, **fields):
        fields = {"status": ServiceStatus()} | fields
        job = replace(job_of({"command": "x", "name": "app"}), state=state, **fields)
        return add(database, job)[0].id

    def named():
        with database.read() as connection:
            return queries.find(connection, "app").id

    last_to_end, _ = version("cancelled", ended_at=3), version("failed", ended_at=2)
    assert named() == last_to_end
    serving = version("running")
    for _ in range(6):
        version("failed", ended_at=4)
    version("stopping", status=ServiceStatus(verdict="failed"))
    version("stopping", desired="cancel")
    assert named() == serving
    update = version("running")
    assert named() == update


def test_a_large_batch_keeps_its_order(database):
    one = job_of({"command": "x"})
    jobs = add(database, *(replace(one, id=f"j{number}") for number in range(1200)))
    assert [job.seq for job in jobs] == sorted(job.seq for job in jobs)
    with database.read() as connection:
        assert len(load_jobs(connection, queries.open_ids(connection))) == 1200


def test_a_purge_takes_only_what_has_been_removed_for_long_enough(database, tmp_path):
    storage, forgotten = Folder(tmp_path), []
    old, recent, kept = add(database, *(job_of({"command": "x", "labels": {"a": "b"}}) for _ in range(3)))
    with job_transaction(database) as changes:
        for job, at in zip(changes.load([old.id, recent.id]), (10, 30), strict=True):
            requests.remove(job, "alice", at)
    for job in (old, recent):
        storage.write_log(log_key(job.id, 1, "main-0"), 0, b"x")
    purge.purge_jobs(database, storage, 20, 40, forgotten.extend)
    assert [load(database, job) is None for job in (old, recent, kept)] == [True, False, False]
    assert [storage.log_size(log_key(job.id, 1, "main-0")) for job in (old, recent)] == [0, 1]
    assert [job.id for job in forgotten] == [old.id]
    with database.read() as connection:
        assert purge.next_due(connection, 5) == 35


def test_secrets_belong_to_their_owner_and_their_key(database):
    safe = Vault(b"key")
    (job,) = add(database, job_of({"command": "x"}))
    with database.write() as connection:
        for value in ("first", "second"):
            safe.set_secret(connection, "alice", "S", value, 1)
        assert safe.secrets(connection, "alice", ["S"]) == {"S": "second"}
        with pytest.raises(NotFound):
            safe.secrets(connection, "bob", ["S"])
        with pytest.raises(Conflict, match="another secret"):
            Vault(b"other").secrets(connection, "alice", ["S"])
        safe.pin(connection, job.seq, {"S": "second"})
        vault.delete_secret(connection, "alice", "S")
        assert safe.pinned(connection, job.seq) == {"S": "second"}
        vault.unpin(connection, [job.seq])
        assert safe.pinned(connection, job.seq) == {}


def test_a_writer_sees_what_another_has_changed_since(database):
    (job,) = add(database, job_of({"command": "x"}))
    with database.write() as connection:
        connection.execute(tables.jobs.update().values(priority=7))
    with job_transaction(database) as changes:
        assert changes.load([job.id])[0].priority == 7


def test_a_trial_is_read_from_its_sweep_which_is_therefore_purged_last(database):
    keys = {"command": "x ${{ params.n }}", "name": "s", "sweep": {"params": {"n": [1, 2]}}}
    (sweep,) = add(database, job_of(keys).copy(status=SweepStatus()))
    trial = sweeps.make_trial(sweep, "trial", {"n": 2}, 1)
    with job_transaction(database) as changes:
        changes.add([(trial, None)])
    spec = load(database, trial).spec
    assert (spec, spec.name, spec.params, spec.sweep) == (trial.spec, "s-0", {"n": 2}, None)
    with database.read() as connection:
        assert parse_spec(queries.submission_of(connection, trial.seq).spec) == spec

    with database.write() as connection:
        connection.execute(tables.jobs.update().values(removed_at=2, ended_at=2, uncounted_by=None))
    purge.delete_jobs(database, lambda _: None, 3, [sweep.id])
    assert load(database, trial).spec == spec
    purge.delete_jobs(database, lambda _: None, 3, [sweep.id, trial.id])
    assert load(database, sweep) is load(database, trial) is None
