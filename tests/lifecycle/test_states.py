"""Any order of facts and requests keeps the rules of states."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.errors import Conflict
from rota.lifecycle import attempts, endings, requests
from rota.lifecycle.facts import Ended, Started
from rota.lifecycle.model import Placement, task_slots
from tests.support.jobs import job_of

ENDINGS = {
    "succeed": {"exit_code": 0},
    "fail": {"exit_code": 1},
    "lose": {"lost": "gone"},
    "write": {"exit_code": 0, "has_outputs": True},
}
roles = st.fixed_dictionaries(
    {
        "command": st.just("true"),
        "replicas": st.integers(2, 3),
        "restarts": st.integers(0, 1),
        "fail_after": st.sampled_from([1, 2, "unlimited"]),
    }
)
specs = st.builds(
    lambda worker, other, helper, enough, retries: {
        "roles": {"worker": worker | {"succeed_after": enough}, "other": other | {"helper": helper}},
        "retries": retries,
        "timeout": 30,
    },
    *(roles, roles, st.booleans(), st.sampled_from([None, 1, 2]), st.integers(0, 2)),
)
actions = st.sampled_from([*ENDINGS, *ENDINGS, "start", "obey", "obey", "cancel", "pause", "resume", "idle"])


def step(job, action, which, now):
    live = [job.key_of(task) for task in job.tasks if task.is_live and task.not_before is None]
    if action in ("cancel", "pause", "resume"):
        try:
            getattr(requests, action)(job, "owner", now)
        except Conflict:
            assert (
                job.is_final or job.pending_state or job.stop_cause == "succeeded" or job.desired == "cancel"
            )
    elif action == "obey" and job.state == "stopping":
        attempts.observe(job, [Ended(key, now, stopped=True) for key in live], now)
    elif action in ENDINGS and live:
        key = live[which % len(live)]
        attempts.observe(job, [Started(key, now), Ended(key, now, **ENDINGS[action])] * 2, now)
    elif action == "start":
        attempts.observe(job, [Started(key, now) for key in live], now)
    attempts.advance(job, now)
    endings.outputs_saved(job, "digest", [], None, now)
    if job.state == "queued" and job.not_before is None:
        attempts.begin(job, [Placement("node")] * len(task_slots(job.spec)), now)


@pytest.mark.slow
@settings(max_examples=400)
@given(specs, st.lists(st.tuples(actions, st.integers(0, 5)), max_size=40))
def test_final_states_never_change_and_every_job_ends(keys, script):
    job, final = job_of(keys), None
    wind_down = [(action, 0) for action in ("resume", "obey", "succeed")] * 30
    for now, (action, which) in enumerate(script + wind_down, 1):
        step(job, action, which, now * (1 if now <= len(script) else 3))
        assert job.has_live_attempt == any(task.is_live for task in job.tasks)
        assert job.retries_used <= keys["retries"]
        assert final in (None, (job.state, job.reason, job.exit_code))
        if job.is_final:
            final = job.state, job.reason, job.exit_code
            assert (job.exit_code == 0) == (job.state == "succeeded")
    assert job.is_final


def test_a_loss_is_blamed_before_the_failures_that_it_caused():
    job = job_of({"command": "true", "replicas": 2})
    attempts.begin(job, [Placement("node")] * 2, 0)
    first, second = map(job.key_of, job.tasks)
    attempts.observe(job, [Ended(first, 1, exit_code=1)], 1)
    attempts.observe(job, [Ended(second, 2, lost="its node is gone")], 2)
    attempts.advance(job, 2)
    assert (job.state, job.infra_failures, job.retries_used) == ("queued", 1, 0)


def test_tasks_that_were_stopped_after_a_restored_backup_start_again():
    job = job_of({"command": "true"})
    attempts.begin(job, [Placement("node")], 0)
    attempts.observe(job, [Ended(job.key_of(job.tasks[0]), 1, stopped=True)], 1)
    attempts.advance(job, 1)
    assert (job.state, job.retries_used) == ("queued", 0)
