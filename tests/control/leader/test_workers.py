"""Errors on the leader's other threads are shown on their jobs, and the step is taken again."""

import asyncio
import queue
from types import SimpleNamespace

from rota.aio import Loop
from rota.backends.kubernetes import runner
from rota.backends.ports import PortPool
from rota.backends.protocol import Launch
from rota.control.leader.controllers import sweeps as sweeper
from rota.lifecycle import attempts, sweeps
from rota.lifecycle.model import Placement
from rota.lifecycle.status import SweepStatus
from rota.store.files.storage import Folder
from rota.store.jobs.unit_of_work import Submission, job_transaction
from tests.support.jobs import job_of
from tests.support.waiting import PATIENCE, eventually


def test_a_sweep_says_what_holds_it_up_and_goes_on_afterwards(leader, tmp_path, monkeypatch):
    sweep = job_of({"command": "echo ${{ params.x }}", "sweep": {"params": {"x": [1]}}}, id="sweep")
    sweep.state, sweep.status = "running", SweepStatus(total=1)
    with job_transaction(leader.database) as changes:
        changes.add([(sweep, Submission("job.yaml", ""))])
    stores = SimpleNamespace(database=leader.database, storage=Folder(tmp_path))
    worker = sweeper.SweepController(stores, leader.term, lambda _: None)
    with monkeypatch.context() as broken:
        broken.setattr(sweeps, "trials_to_make", None)
        worker.start()
        worker.notice([sweep])
        eventually(lambda: "TypeError" in (leader["sweep"].blocked_by or ""))
    worker.notice([sweep])
    eventually(lambda: leader["sweep"].status.made)
    worker.close()
    assert leader["sweep"].blocked_by is None


def test_an_attempt_that_the_clusters_loop_cannot_take_on_is_handed_to_it_again(monkeypatch):
    monkeypatch.setattr(runner, "Gang", None)
    monkeypatch.setattr(runner, "_RETRY_SECONDS", 0)
    reports, launches, events = queue.Queue(), [], asyncio.new_event_loop()
    context = SimpleNamespace(cluster=SimpleNamespace(), report=reports.put)
    pods = runner.KubernetesRunner(Loop("test", events), context, None, PortPool())
    attempts.begin(job := job_of({"command": "true"}), [Placement("node")], 1)
    for _ in range(2):
        pods.sync(job, lambda: launches.append(None) or Launch({"ports": []}, None, {}))
        pods.flush()
        (fact,) = reports.get(timeout=PATIENCE)
        assert "TypeError" in fact.blocked_by
    events.call_soon_threadsafe(events.stop)
    assert len(launches) == 2
