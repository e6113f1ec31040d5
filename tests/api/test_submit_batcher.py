"""Submissions that share a commit end as each would have alone."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import rota
from tests.support.people import Person, call, set_queue
from tests.support.site import Site

LONG = {"command": ["sleep", "600"]}


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, {"local": {"cpu": 1, "gpu": 8, "trusted_users": True}})
    site.client.status()
    yield site
    site.close()


def at_once(site, *submissions):
    """The database is locked until all are on their way, so most of them wait together."""
    with ThreadPoolExecutor(len(submissions)) as pool:
        with closing(sqlite3.connect(site.home.database, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            answers = [pool.submit(each) for each in submissions]
            for _ in submissions:
                site.client.counts()
        return [each.exception() or each.result() for each in answers]


def test_one_that_is_refused_takes_no_other_with_it(site):
    submit = site.client.submit
    submit(LONG, idempotency_key="taken")
    good = [lambda at=at: submit(LONG | {"name": f"good-{at}"}) for at in range(8)]
    bad = [
        lambda: submit({"comand": "true"}),
        lambda: submit(LONG | {"secrets": ["missing"]}),
        lambda: submit({"command": "other"}, idempotency_key="taken"),
    ]
    outcomes = at_once(site, *good[:4], *bad, *good[4:])
    assert [type(each) for each in outcomes[4:7]] == [rota.InvalidInput, rota.InvalidInput, rota.Conflict]
    jobs = [*outcomes[:4], *outcomes[7:]]
    assert [job.info()["name"] for job in jobs] == [f"good-{at}" for at in range(8)]
    assert all([event["kind"] for event in job.info()["events"]].count("submitted") == 1 for job in jobs)
    assert sum(site.client.counts().values()) == 9


def test_a_key_makes_one_job_for_each_person(site):
    people = [Person(site, name, default="member") for name in ("first", "second")] * 4
    jobs = at_once(site, *(lambda who=who: who.client.submit(LONG, idempotency_key="same") for who in people))
    assert len({job.id for job in jobs}) == 2
    assert [job.info()["owner"] for job in jobs] == [who.name for who in people]
    entries = call(site, "GET", "/audit?action=job.submit")["entries"]
    assert {(each["user"], each["target"]) for each in entries} == {
        ("first", jobs[0].id),
        ("second", jobs[1].id),
    }


def test_they_cannot_slip_under_a_limit_together(site):
    set_queue(site, "team", review_above_gpus=2)
    people = [Person(site, name, team="member") for name in ("first", "second")] * 4
    job = LONG | {"resources": {"gpu": 1}}
    at_once(site, *(lambda who=who: who.client.submit(job) for who in people))
    assert [site.client.counts(owner=who.name)["review"] for who in people[:2]] == [2, 2]
