"""A new leader takes no task for running until it has looked at its pod, so none times out wrongly."""

import asyncio
import queue
from unittest.mock import MagicMock

import pytest

from rota.aio import Loop
from rota.backends.kubernetes.drivers.pod_run import PodRun
from rota.backends.kubernetes.runner import KubernetesRunner
from rota.backends.ports import PortPool
from rota.backends.protocol import Launch
from rota.lifecycle import attempts
from rota.lifecycle.facts import Ended, Started
from tests.support.plans import plan_of
from tests.support.waiting import PATIENCE


@pytest.fixture
def adopt(monkeypatch):
    """Returns what the runner says of a job before its drivers exist, and as the first of them begins."""
    events, answers = asyncio.new_event_loop(), queue.Queue()
    runner = KubernetesRunner(Loop("test", events), context := MagicMock(), None, PortPool())

    def answers_during_adoption(job, plan):
        def look(*_):
            answers.put(runner.seen_running(job))
            return asyncio.sleep(0)

        context.heartbeat.keep = look
        monkeypatch.setattr(PodRun, "drive", look)
        runner.sync(job, lambda: Launch(plan, None, {}))
        runner.flush()
        return [answers.get(timeout=PATIENCE) for _ in range(1 if job.tasks[0].not_before else 2)]

    yield answers_during_adoption
    runner.close()
    events.call_soon_threadsafe(events.stop)


@pytest.mark.parametrize("started", [1, 2])
def test_an_adopted_attempt_is_not_seen_running_before_its_pods_are(adopt, started):
    job = (plan := plan_of({"replicas": 2, "timeout": 10}))["job"]
    attempts.observe(job, [Started(job.key_of(task), 1) for task in job.tasks[:started]], 1)
    assert adopt(job, plan) == [None, None]


def test_an_attempt_whose_tasks_all_wait_to_restart_can_time_out(adopt):
    job = (plan := plan_of({"restarts": 1, "timeout": 10}))["job"]
    key = job.key_of(job.tasks[0])
    attempts.observe(job, [Started(key, 1), Ended(key, 2, exit_code=1)], 2)
    (seen_at,) = adopt(job, plan)
    assert seen_at > 11
