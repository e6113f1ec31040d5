"""Passes, one by one, on both databases, with faults in each step."""

import errno

import pytest

from rota.control.leader.work_queue import MAX_BATCH
from rota.errors import Conflict, LeadershipLost, Unavailable
from rota.lifecycle import attempts, requests
from rota.store.jobs.unit_of_work import UnitOfWork

STARTING = "starting", "starting"


def test_a_job_runs_is_retried_and_times_out_by_the_clock(leader):
    leader.submit("job", retries=1, backoff=10, timeout=60)
    leader.turn()
    leader.report("job", exit_code=3)
    leader.turn()
    leader.turn(after=9)
    assert leader.how("job") == ("queued", "retrying")
    leader.turn(after=1)
    leader.report("job")
    leader.turn()
    leader.turn(after=59)
    assert leader.how("job") == ("running", "running")
    leader.turn(after=1)
    assert leader.how("job") == ("stopping", "timeout")
    leader.report("job", stopped=True)
    leader.turn()
    assert (*leader.how("job"), leader["job"].exit_code) == ("failed", "timeout", 124)
    assert leader.backend.launched["job"] == {1, 2}


def test_an_error_in_one_rendering_fails_that_job_alone(leader):
    leader.backend.faults["render", "bad"] = KeyError("hunter2")
    leader.submit("bad", gpu=3)
    leader.submit("good")
    leader.turn()
    assert (leader.how("bad"), leader.how("good")) == (("queued", "internal_error"), STARTING)
    leader.turn(after=1)
    leader.turn(after=2)
    assert leader.how("bad") == ("failed", "internal_error")
    assert "KeyError" in leader["bad"].reason
    assert "hunter2" not in leader["bad"].reason
    leader.submit("next", gpu=3)
    leader.turn()
    assert leader.how("next") == STARTING


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (Unavailable("the registry is away"), "unavailable"),
        (OSError(errno.EMFILE, "Too many open files"), "unavailable"),
        (ImportError("an upgrade is under way"), "internal_error"),
    ],
)
def test_what_passes_or_strikes_every_job_costs_none_of_them_anything(leader, error, code):
    leader.backend.faults["render"] = error
    leader.submit("first")
    leader.submit("second")
    for _ in range(8):
        leader.turn(after=30)
    assert leader.how("first") == leader.how("second") == ("queued", code)
    del leader.backend.faults["render"]
    leader.turn(after=30)
    assert leader.backend.launched == {"first": {1}, "second": {1}}
    assert (leader["first"].retries_used, leader.events("first")) == (0, ["put_off", "starting"])


def test_a_refusal_by_the_backend_is_final(leader):
    leader.backend.faults["render"] = Conflict("its volume is gone")
    leader.submit("job")
    leader.turn()
    assert leader["job"].why == ("could_not_start", "could not start: its volume is gone")


@pytest.mark.slow
def test_a_job_whose_needs_cannot_be_worked_out_holds_up_neither_a_pass_nor_a_recovery(leader):
    leader.backend.faults["needs", "bad"] = ValueError()
    leader.submit("bad")
    leader.submit("good")
    leader.turn()
    assert (leader.how("bad"), leader.how("good")) == (("queued", "internal_error"), STARTING)
    del leader.backend.faults["needs", "bad"]
    leader.turn(after=30)
    assert leader.how("bad") == STARTING


@pytest.mark.slow
def test_a_start_that_cannot_be_stored_holds_up_no_other(leader, monkeypatch):
    flush = UnitOfWork.flush

    def fussy(changes):
        if "bad" in changes.jobs and changes.jobs["bad"].attempt:
            raise UnicodeError
        return flush(changes)

    monkeypatch.setattr(UnitOfWork, "flush", fussy)
    for name in ("before", "bad", "after"):
        leader.submit(name)
    for _ in range(4):
        leader.turn(after=10)
    assert leader.backend.launched == {"before": {1}, "after": {1}}
    assert (leader.how("bad"), leader.events("bad")) == (("queued", "internal_error"), ["put_off"])


@pytest.fixture
def broken(leader, monkeypatch):
    """Two running jobs fill the node. The names in the set are of those whose facts cannot be applied."""
    names, observe = set(), attempts.observe

    def failing(job, facts, now):
        assert job.name not in names or not facts
        observe(job, facts, now)

    monkeypatch.setattr(attempts, "observe", failing)
    for name in ("bad", "good"):
        leader.submit(name, gpu=2)
    leader.turn()
    names.add("bad")
    return names


@pytest.mark.slow
def test_a_job_that_cannot_take_its_facts_keeps_them_and_its_room(leader, broken):
    for name in ("bad", "good"):
        leader.report(name, exit_code=0)
    leader.submit("small", gpu=2)
    leader.submit("spare", gpu=2)
    leader.turn()
    states = [leader[name].state for name in ("bad", "good", "small", "spare")]
    assert states == ["starting", "succeeded", "starting", "queued"]
    assert "AssertionError" in leader["bad"].blocked_by
    broken.clear()
    leader.turn(after=1)
    assert (leader.how("bad"), leader.how("spare")) == (("succeeded", "complete"), STARTING)


@pytest.mark.slow
def test_such_a_job_is_given_up_only_once_its_tasks_are_gone(leader, broken):
    leader.report("bad")
    for _ in range(8):
        leader.turn(after=30)
    assert leader["bad"].has_live_attempt
    leader.submit("spare", gpu=2)
    leader.report("bad", exit_code=0, has_outputs=True)
    leader.turn(after=30)
    assert (leader["bad"].pending_state, leader["bad"].reason_code) == ("failed", "internal_error")
    assert leader.how("spare") == STARTING


@pytest.mark.parametrize("step", ["lead", "nodes"])
def test_an_error_that_is_no_jobs_loses_no_fact_and_blames_no_job(leader, step):
    leader.submit("job")
    leader.turn()
    if step == "lead":
        leader.restart()
    leader.backend.faults[step] = RuntimeError()
    leader.report("job", exit_code=0)
    for _ in range(3):
        with pytest.raises(RuntimeError):
            leader.turn(after=30)
    del leader.backend.faults[step]
    leader.turn()
    assert leader.events("job") == ["starting", "running", "succeeded"]


def test_a_recovery_is_finished_once_its_last_job_is_taken_on(leader):
    leader.submit("job")
    leader.turn()
    leader.restart()
    leader.backend.faults["sync", "job"] = Unavailable("the cluster is away")
    leader.turn()
    assert (leader.backend.recoveries, leader["job"].blocked_by) == (
        1,
        "main-0: the cluster is away; trying again",
    )
    del leader.backend.faults["sync", "job"]
    leader.turn(after=30)
    leader.turn(after=30)
    assert (leader.backend.recoveries, leader["job"].blocked_by) == (2, None)


def test_a_job_that_is_put_off_can_be_cancelled(leader):
    leader.backend.faults["render"] = Unavailable("away")
    leader.submit("job")
    leader.turn()
    leader.change("job", requests.cancel)
    del leader.backend.faults["render"]
    leader.turn(after=30)
    assert (leader.how("job"), leader.backend.launched) == (("cancelled", "cancelled"), {})


def test_a_leader_whose_term_is_over_starts_nothing(leader):
    leader.submit("job")
    leader.term.until = 0
    with pytest.raises(LeadershipLost):
        leader.turn()
    assert (leader.how("job"), leader.backend.launched) == (("queued", "in_line"), {})


def during_rendering(leader, monkeypatch, step):
    """Takes the step once, while the next attempt is being rendered."""
    render = leader.backend.render

    def interrupted(job):
        monkeypatch.setattr(leader.backend, "render", render)
        step()
        return render(job)

    monkeypatch.setattr(leader.backend, "render", interrupted)


def test_a_cancel_during_the_rendering_wins_and_frees_the_node(leader, monkeypatch):
    during_rendering(leader, monkeypatch, lambda: leader.change("job", requests.cancel))
    leader.submit("job", gpu=4)
    leader.submit("next", gpu=4)
    leader.turn()
    assert (leader["job"].state, leader["job"].attempt) == ("cancelled", 0)
    assert leader.backend.launched == {"next": {1}}


def test_a_crash_during_the_rendering_costs_no_attempt(leader, monkeypatch):
    def crash():
        raise SystemExit

    during_rendering(leader, monkeypatch, crash)
    leader.submit("job")
    with pytest.raises(SystemExit):
        leader.turn()
    assert (leader["job"].state, leader.backend.launched) == ("queued", {})
    leader.restart()
    leader.turn()
    assert (leader.backend.launched, leader.events("job")) == ({"job": {1}}, ["starting"])


def test_a_new_job_does_not_wait_behind_ids_that_came_in_bulk(leader):
    leader.turn()
    leader.reconciler.work_queue.enqueue(f"old-{number}" for number in range(30_000))
    leader.submit("job")
    leader.reconciler.turn(wait=False)
    assert leader.how("job") == STARTING
    assert len(leader.reconciler.work_queue.take()) == MAX_BATCH
