"""One replica leads at a time, and hears what the others change."""

import queue

import pytest
from sqlalchemy import update

from rota.errors import LeadershipLost
from rota.store.db.lease import Lease
from rota.store.db.tables import leases
from rota.store.jobs.unit_of_work import Submission, job_transaction
from tests.support.jobs import job_of
from tests.support.waiting import eventually


@pytest.fixture
def replicas(postgres):
    from rota.store.db.postgres import Postgres

    url = postgres.new_database()
    databases = [Postgres(url), Postgres(url)]
    databases[0].migrate()
    yield databases
    for database in databases:
        database.close()


def test_a_leader_that_was_replaced_can_commit_nothing_even_if_it_does_not_know(replicas):
    first, second = Lease(replicas[0], "first"), Lease(replicas[1], "second")
    first._take()
    second._take()
    assert (first.term.is_current(), second.term.is_current()) == (True, False)
    with replicas[1].write() as connection:
        connection.execute(update(leases).values(expires_at=0))
    second._take()
    assert first.term.is_current()
    with replicas[0].write() as connection, pytest.raises(LeadershipLost):
        first.term.fence(connection)
    with replicas[1].write() as connection:
        second.term.fence(connection)


@pytest.mark.slow
def test_a_leader_that_stops_hands_over(replicas):
    first, second = Lease(replicas[0], "first"), Lease(replicas[1], "second")
    first.start(lambda: None)
    eventually(lambda: first.term.is_current())
    second.start(lambda: None)
    first.close()
    eventually(lambda: second.term.is_current())
    second.close()
    assert second.term.number == first.term.number + 1


def test_a_change_is_heard_by_the_others(replicas):
    heard = queue.SimpleQueue()
    replicas[1].listen(heard.put)
    assert heard.get(timeout=60) is None
    job = job_of({"command": "x"})
    job.note(1, "submitted", "")
    with job_transaction(replicas[0]) as changes:
        changes.add([(job, Submission("f", "s"))])
    assert heard.get(timeout=60) == [job.id]
