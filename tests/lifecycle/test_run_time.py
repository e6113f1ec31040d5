"""What an attempt is charged and blamed for when its news comes late."""

from types import SimpleNamespace

import pytest

from rota.control.cluster_state import rules_of
from rota.lifecycle import attempts
from rota.lifecycle.facts import Ended, Leaving, Skipped, Started
from rota.lifecycle.model import Placement
from rota.scheduler.job_adapter import JobAdapter
from rota.scheduler.resources import WHOLE, Node, need_of
from rota.spec.queues import QueueSpec, SchedulerSettings
from tests.support.jobs import job_of

DAY = 86400
RULES = rules_of({"default": QueueSpec()}, SchedulerSettings())


def started(**keys):
    job = job_of({"command": "train", "replicas": 2} | keys)
    attempts.begin(job, [Placement("node")] * 2, 10)
    job.placed_at, keys = 10, [job.key_of(task) for task in job.tasks]
    attempts.observe(job, [Started(key, 10) for key in keys], 10)
    return job, keys


def hear(job, facts, now, seen_at=None):
    attempts.observe(job, facts, now)
    attempts.advance(job, now, SimpleNamespace(seen_running=lambda _: seen_at))


def share_after(news):
    """The owner's past use a day later, when each of `news` is heard at its time."""
    job, keys = started()
    needs = lambda spec: {name: need_of(role) for name, role in spec.roles.items()}  # noqa: E731
    adapter = JobAdapter(needs, RULES, [Node("node", 4 * WHOLE, 2**34, 0)])
    adapter.update(job, 10)
    for now, fact in news:
        hear(job, [fact(key) for key in keys], now)
        adapter.update(job, now)
    return adapter.state.accounts.of(job.queue).usage_of[job.owner].average(DAY + 200), job.ran_for


def test_fair_share_counts_neither_a_suspend_nor_the_wait_for_a_server():
    def end(at):
        return lambda key: Ended(key, at, exit_code=0)

    share, ran_for = share_after([(110, end(110))])
    assert share > 0
    assert share_after([(DAY, end(110))]) == (pytest.approx(share), ran_for)
    suspend = (DAY + 50, lambda key: Skipped(key, 50, DAY))
    later, ran_for = share_after([suspend, suspend, (DAY + 110, end(DAY + 110))])
    # It is the same use, only a day fresher.
    assert (later, ran_for) == (pytest.approx(share * 2 ** (DAY / RULES.half_life)), 100)


def test_a_failure_before_the_deadline_is_no_timeout_however_late_it_is_heard_of():
    job, keys = started(timeout=60)
    hear(job, [], 80, seen_at=69)
    assert job.state == "running"
    hear(job, [], 80, seen_at=71)
    hear(job, [Ended(keys[0], 70.5, stopped=True, timed_out=True), Ended(keys[1], 69, exit_code=3)], 81)
    assert (job.state, job.exit_code) == ("failed", 3)


def test_waiting_for_a_server_to_restart_its_tasks_uses_no_timeout():
    job, keys = started(timeout=60, restarts=1)
    hear(job, [Ended(key, 20, exit_code=1) for key in keys], 20)
    hear(job, [], DAY, seen_at=DAY)
    assert (job.state, job.attempt_started_at) == ("running", DAY - 11)


def test_a_task_that_was_leaving_and_finished_by_itself_costs_no_retry():
    job, keys = started()
    hear(job, [Leaving(keys[0], 20, "its pod was evicted")], 20)
    assert job.state == "stopping"
    hear(job, [Ended(keys[0], 21, exit_code=0), Ended(keys[1], 21, stopped=True)], 22)
    assert (job.state, job.retries_used) == ("queued", 0)
