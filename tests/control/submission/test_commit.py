"""A large submission takes many transactions, and is still stored whole or not at all."""

import pytest

import rota
from rota.control.jobs import listing, lookup, views
from rota.lifecycle.status import KINDS_WITH_TASKS
from rota.spec.queues import QueueSpec
from rota.store import queues
from rota.store.backups import contents
from rota.store.jobs import notifications, staging
from rota.store.jobs.listing.filters import JobFilter
from tests.support.stepwise import workflow

BATCH = [{"name": f"j{at}", "command": "true", "labels": {"team": "x"}} for at in range(60)]
FLOW = [workflow(60, lambda at: ["j0"] if at > 30 else [], off={"command": "true", "disabled": True})]
FILTERS = [
    {},
    {"within": "*"},
    {"within": "*", "name": "j*"},
    {"within": "*", "name": "off"},
    {"labels": ["team"]},
]


def seen(server):
    """Returns what users, a backup and a new leader can see of the jobs."""
    server.leader.restart()
    server.settle()
    pages = [listing.page(server.context, JobFilter(**each), None, 2) for each in FILTERS]
    with server.database.read() as connection:
        counted = contents.job_count(connection), queues.count_open_jobs(connection, KINDS_WITH_TASKS)
    return (
        [([job["name"] for job in page["jobs"]], page["total"]) for page in pages],
        [server.counts(**each) for each in FILTERS],
        counted,
        set(server.leader.backend.launched),
        server.rows("audit"),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stepwise", "specs"), [("sqlite", BATCH), ("sqlite", FLOW), ("postgres", FLOW)], indirect=["stepwise"]
)
def test_nothing_of_it_shows_before_its_last_commit(stepwise, specs):
    stepwise.submit(*({"name": name, "command": "true", "resources": {"gpu": 4}} for name in "abcd"))
    before, meanwhile = seen(stepwise), []

    with stepwise.watching(lambda: meanwhile.append(seen(stepwise))):
        results = stepwise.submit(*specs)

    assert len(meanwhile) > 6
    assert all(each == before for each in meanwhile[:-1])
    assert sum(stepwise.counts(within="*", name="j*").values()) == 60
    assert "j0" in stepwise.leader.backend.launched
    assert stepwise.rows("audit") == before[-1] + len(results)
    assert stepwise.rows("staged_jobs") == 0


@pytest.mark.parametrize(("stepwise", "crash_after"), [("postgres", 1), ("sqlite", 6)], indirect=["stepwise"])
def test_a_crash_leaves_no_job_and_the_same_request_then_succeeds(stepwise, monkeypatch, crash_after):
    before = seen(stepwise)
    with stepwise.watching(crash_after=crash_after), pytest.raises(rota.Unavailable):
        stepwise.submit(*BATCH, key="once")

    assert stepwise.rows("staged_jobs") == 10 * crash_after
    assert seen(stepwise) == before
    with pytest.raises(rota.NotFound):
        lookup.find(stepwise.context, "j0")
    monkeypatch.setattr(staging, "ABANDONED_AFTER", 0.5)
    assert all(each["created"] for each in stepwise.submit(*BATCH, key="once"))
    assert not any(each["created"] for each in stepwise.submit(*BATCH, key="once"))
    assert stepwise.rows("jobs") == stepwise.rows("idempotency_keys") == 60


def test_a_refusal_of_its_last_job_takes_back_the_others(stepwise):
    with pytest.raises(rota.InvalidInput, match="no secret"):
        stepwise.submit(*BATCH, {"command": "true", "secrets": ["ABSENT"]}, key="once")

    assert [stepwise.rows(table) for table in ("jobs", "events", "idempotency_keys", "job_counts")] == [0] * 4


def test_one_that_was_taken_for_abandoned_fails_whole(stepwise, monkeypatch):
    monkeypatch.setattr(staging, "ABANDONED_AFTER", 0)

    def clear():
        if stepwise.commits == 3:
            staging.clear_abandoned(stepwise.database)

    with stepwise.watching(clear), pytest.raises(rota.Unavailable, match="none is stored"):
        stepwise.submit(*FLOW)
    assert stepwise.rows("jobs") == 0


def test_its_staged_jobs_count_towards_the_limit_for_a_review(stepwise):
    with stepwise.database.write() as connection:
        queues.save(connection, "lab", QueueSpec(review_above_gpus=25))
    job, beside = {"command": "true", "queue": "lab", "resources": {"gpu": 1}}, []

    def submit_beside():
        if stepwise.commits in (1, 3):
            beside.append(stepwise.submit(job)[0]["job"]["state"])

    with stepwise.watching(submit_beside):
        (result,) = stepwise.submit({"jobs": {f"j{at}": job for at in range(40)}})

    assert beside == ["queued", "review"]
    assert stepwise.counts(within=result["job"]["id"]) == {"waiting": 24, "review": 16}
    events = views.info(stepwise.context, result["job"]["id"])["events"]
    assert [each["message"] for each in events if each["kind"] == "review"] == [
        "a review is needed for 16 jobs"
    ]


def test_nobody_is_notified_of_a_staged_job(stepwise):
    stepwise.context.options.destinations["chat"] = "http://127.0.0.1:9/unused"
    with stepwise.database.write() as connection:
        queues.save(connection, "lab", QueueSpec(review="always"))
    job, due = {"command": "true", "queue": "lab", "notify": [{"to": "chat", "on": ["review"]}]}, []

    def look():
        with stepwise.database.read() as connection:
            due.append(len(notifications.Pending(["chat"]).due(connection, float("inf"), 100)))

    with stepwise.watching(look):
        stepwise.submit(*[job] * 20)
    assert due == [0, 0, 20]
