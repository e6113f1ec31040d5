"""Requests to large groups, and the ends of their jobs, spread in limited batches that survive a crash."""

import time

import pytest

import rota
from rota.control.jobs import lookup
from rota.control.leader.controllers import cascades
from rota.store.jobs import purge
from tests.support.stepwise import workflow

CLEAN_UP = {"command": "true", "needs": [f"j{at}" for at in range(45)], "when": "always"}


def hold_up(server):
    """Fills the only node, so that what follows stays queued."""
    (result,) = server.submit({"name": "blocker", "command": "true", "resources": {"cpu": 16}})
    server.settle()
    return result["job"]["id"]


def submit(server, spec):
    (result,) = server.submit(spec)
    server.settle()
    return result["job"]["id"]


def id_of(server, name):
    return lookup.find(server.context, name).id


def crash_in(server, action):
    with server.watching(crash_after=1), pytest.raises(rota.Unavailable):
        action()
    assert server.rows("cascades") == 1
    server.leader.restart()


def take_over(server, monkeypatch):
    """Does what the controller's thread would."""
    monkeypatch.setattr(cascades, "_ABANDONED_AFTER", 0)
    server.settle()
    for root in server.leader.cascades.work_queue.take(wait=False):
        server.leader.cascades.work_on(root)
    server.settle()


def test_each_request_has_reached_every_job_when_it_returns_in_limited_batches(stepwise):
    hold_up(stepwise)
    id = submit(stepwise, workflow(45))
    flow = stepwise.on(id)
    for action, counts in [
        (flow.pause, {"paused": 45}),
        (flow.resume, {"queued": 45}),
        (lambda: flow.prioritise(7), {"queued": 45}),
        (flow.cancel, {"cancelled": 45}),
        (lambda: flow.remove(force=False), {}),
        (flow.restore, {"cancelled": 45}),
    ]:
        with stepwise.events_per_commit() as sizes:
            action()
        assert (sum(sizes), max(sizes)) == (46, 10)
        assert stepwise.counts(within=id) == counts
        stepwise.settle()
    assert lookup.find(stepwise.context, "j44").priority == 7
    assert stepwise.leader[id].state == "cancelled"


@pytest.mark.parametrize(("action", "state"), [("pause", "paused"), ("cancel", "cancelled")])
def test_no_job_starts_after_the_request_and_a_new_leader_finishes_it(stepwise, monkeypatch, action, state):
    blocker = hold_up(stepwise)
    id = submit(stepwise, workflow(45, lambda at: ["j0"] if at >= 40 else []))
    crash_in(stepwise, getattr(stepwise.on(id), action))

    stepwise.leader.report(blocker, exit_code=0)
    stepwise.settle()
    assert set(stepwise.leader.backend.launched) == {"blocker"}
    take_over(stepwise, monkeypatch)

    assert stepwise.counts(within=id) == {state: 45}
    assert (stepwise.leader[id].state, stepwise.rows("cascades")) == (state, 0)


def test_a_job_that_was_being_rendered_when_the_request_came_does_not_start(stepwise):
    blocker = hold_up(stepwise)
    id = submit(stepwise, workflow(45, last={"command": "true", "priority": 9, "resources": {"cpu": 16}}))
    stepwise.leader.report(blocker, exit_code=0)

    def pause_before_the_start():
        if stepwise.commits == 1:
            with stepwise.watching(crash_after=1), pytest.raises(rota.Unavailable):
                stepwise.on(id).pause()
            stepwise.commits = 2

    with stepwise.watching(pause_before_the_start):
        stepwise.settle()
    assert set(stepwise.leader.backend.launched) == {"blocker"}


def test_a_later_request_comes_after_one_that_was_cut_short(stepwise):
    hold_up(stepwise)
    id = submit(stepwise, workflow(45))
    crash_in(stepwise, stepwise.on(id).pause)

    stepwise.on("j44").resume()

    assert stepwise.counts(within=id) == {"paused": 44, "queued": 1}
    crash_in(stepwise, stepwise.on(id).resume)
    stepwise.on(id).cancel()
    assert stepwise.counts(within=id) == {"cancelled": 45}


def test_a_clean_up_still_runs_after_a_cancel_in_batches(stepwise):
    hold_up(stepwise)
    id = submit(stepwise, workflow(45, clean=CLEAN_UP))

    stepwise.on(id).cancel()
    stepwise.settle()

    assert stepwise.counts(within=id) == {"cancelled": 45, "queued": 1}
    with pytest.raises(rota.Conflict, match="its clean-up clean"):
        stepwise.on(id).remove(force=False)


def test_nothing_of_a_group_is_purged_while_it_is_being_restored(stepwise, monkeypatch):
    hold_up(stepwise)
    id = submit(stepwise, workflow(45))
    stepwise.on(id).remove(force=True)
    stepwise.settle()
    crash_in(stepwise, stepwise.on(id).restore)

    now = time.time()
    purge.purge_jobs(stepwise.database, stepwise.context.stores.storage, now, now, lambda _: None)
    take_over(stepwise, monkeypatch)

    assert stepwise.counts(within=id) == {"cancelled": 45}


@pytest.mark.parametrize(("exit_code", "state"), [(0, "queued"), (1, "skipped")])
def test_an_end_reaches_many_dependents_in_batches_across_restarts(stepwise, exit_code, state):
    whole_node = {"resources": {"cpu": 16}}
    id = submit(stepwise, workflow(45, lambda at: ["j0"] if at else [], clean=CLEAN_UP))
    stepwise.submit({"command": "true", "priority": 9} | whole_node)
    stepwise.settle()
    stepwise.leader.report(id_of(stepwise, "j0"), exit_code=exit_code)

    with stepwise.events_per_commit() as sizes:
        stepwise.leader.reconciler.turn(wait=False)
        assert stepwise.counts(within=id)[state] == 10
        stepwise.leader.restart()
        stepwise.settle()

    assert max(sizes) <= 12
    assert stepwise.counts(within=id, name="j*")[state] == 44
    assert stepwise.leader[id_of(stepwise, "clean")].state == ("queued" if exit_code else "waiting")


def test_a_skip_goes_down_a_long_chain_before_the_job_ahead_of_it_has_ended(stepwise):
    id = submit(
        stepwise, workflow(45, lambda at: [f"j{at - 1}"] if at else [], clean=CLEAN_UP | {"needs": ["j44"]})
    )

    stepwise.on("j1").cancel()
    stepwise.settle()
    assert stepwise.counts(within=id) == {"starting": 1, "cancelled": 1, "skipped": 43, "waiting": 1}
    stepwise.leader.report(id_of(stepwise, "j0"), exit_code=0)
    stepwise.leader.reconciler.turn(wait=False)
    stepwise.leader.restart()
    stepwise.settle()

    assert "clean" in stepwise.leader.backend.launched
