"""Storing, finding and purging jobs, and their secrets."""

from dataclasses import replace

import pytest

from rota.errors import Conflict, InvalidInput, NotFound
from rota.lifecycle import attempts, requests
from rota.lifecycle.facts import Ended, Reported, Started
from rota.lifecycle.model import Placement
from rota.store import purge, queries, vault
from rota.store.jobs import Submission, changing, load_jobs, load_renderings, recall_jobs
from rota.store.layout import log_key
from rota.store.listing import pages
from rota.store.listing.counts import count_by_state
from rota.store.listing.filters import JobFilter
from rota.store.storage import Folder
from rota.store.vault import Vault
from tests.support.jobs import job_of


def add(database, *jobs):
    with changing(database) as changes:
        changes.add([(job, Submission("job.yaml", "text")) for job in jobs])
    return jobs


def load(database, job):
    with database.read() as connection:
        return next(iter(load_jobs(connection, [job.id])), None)


def test_a_job_comes_back_as_it_was_left(database):
    (job,) = add(database, job_of({"command": "x", "name": "训练 ✓", "replicas": 2, "priority": -5}))
    with changing(database) as changes:
        (job,) = changes.load([job.id])
        attempts.begin(job, [Placement("n", (0, 3))] * 2, 1e9 + 0.123456)
        changes.add_rendering(job, {"a": ["\0"]})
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
        with changing(database) as changes:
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
    step(lambda seen: requests.remove(seen, "alice", 5, force=False))
    purge._delete_rows(database, [job.id], 6)
    with changing(database) as changes:
        assert changes.load([job.id]) == []


def test_a_state_and_its_event_are_stored_together_or_not_at_all(database):
    (job,) = add(database, job_of({"command": "x"}))

    def cancel_and_fail():
        with changing(database) as changes:
            requests.cancel(changes.load([job.id])[0], "alice", 2)
            changes.flush()
            with database.read() as connection:
                assert [each.state for each in recall_jobs(database, connection, [job.id])] == ["queued"]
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
        job = replace(job_of({"command": "x", "name": "app"}), kind="service", state=state, **fields)
        return add(database, job)[0].id

    def named():
        with database.read() as connection:
            return queries.find(connection, "app").id

    last_to_end, _ = version("cancelled", ended_at=3), version("failed", ended_at=2)
    assert named() == last_to_end
    serving = version("running")
    for _ in range(6):
        version("failed", ended_at=4)
    version("stopping", progress={"verdict": "failed"})
    version("stopping", request="cancel")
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
    with changing(database) as changes:
        for job, at in zip(changes.load([old.id, recent.id]), (10, 30), strict=True):
            requests.remove(job, "alice", at, force=True)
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
