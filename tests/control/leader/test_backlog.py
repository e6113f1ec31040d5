"""A leader reads only the front of the queue, and decides as it would with every job in memory."""

import random
from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from sqlalchemy import event

from rota.backends.kubernetes.render.needs import need_of as need_on_a_cluster
from rota.backends.kubernetes.settings import KubernetesSettings
from rota.control import cluster_state
from rota.control.leader.scheduling import Planner
from rota.lifecycle import requests
from rota.scheduler.backlog import scheduling_key
from rota.scheduler.state import State
from rota.spec.queues import QueueSpec, SchedulerSettings
from rota.store import queues
from rota.store.db.sqlite import Sqlite
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import Submission, job_transaction, load_jobs
from tests.compatibility.stored import StoredHome
from tests.support.jobs import job_of
from tests.support.leader import Leader, node_of


def new_job(id, gpu=1, owner="alice", state="queued", **keys):
    job = job_of({"name": id, "command": f"echo {id}", "resources": {"gpu": gpu}} | keys, owner, id)
    job.preemptible, job.state = keys.get("preemptible", False), state
    return job


def store(leader, jobs):
    """The leader is not told."""
    with job_transaction(leader.database) as changes:
        changes.add([(job, Submission("job.yaml", "")) for job in jobs])


def edit_queue(leader, name, **settings):
    with leader.database.write() as connection:
        queues.save(connection, name, QueueSpec.model_validate(settings))
    leader.reconciler.work_queue.enqueue([cluster_state.QUEUES_CHANGED])


def prioritise(job, user, now):
    requests.prioritise(job, 1, user, now)


def extend(job, user, now):
    requests.extend(job, 120, user, now)


def active(leader):
    with leader.database.read() as connection:
        jobs = load_jobs(connection, queries.open_ids(connection, queries.ACTIVE_STATES))
    return sorted(jobs, key=lambda job: job.placed_at)


def history_of(leader, seed, *, restarts):
    """Runs a random backlog to its end, and returns what was active after each step."""
    dice = random.Random(seed)
    node = node_of("a", gpus=8)
    # The node is closed until the leader has been told of every job, which takes several passes.
    leader.backend.known_nodes = [replace(node, closed="cordoned")]
    edit_queue(leader, "lab", guarantee={"gpu": 5})
    edit_queue(leader, "other", guarantee={"gpu": 3}, user_limit={"gpu": 6})
    leader.turn()
    sorts = [
        {
            "gpu": dice.choice([1, 1, 2, 4]),
            "owner": dice.choice(["alice", "bob"]),
            "queue": dice.choice(["lab", "other"]),
            "priority": dice.choice([0, 0, 1]),
            "preemptible": True,
        }
        for _ in range(5)
    ]
    sorts.append({"gpu": 1, "queue": "lab", "timeout": 60})
    jobs = [
        new_job(f"job{at}", **each) for at, each in enumerate(dice.choices(sorts, [8, 8, 2, 2, 1, 2], k=130))
    ]
    store(leader, jobs)
    if restarts:
        leader.restart()
    else:
        leader.reconciler.work_queue.enqueue(job.id for job in jobs)
    leader.turn()
    leader.backend.known_nodes, history = [node], []
    leader.turn()
    while running := active(leader):
        history.append([(job.id, job.state, job.tasks[0].gpus) for job in running])
        for job in running:
            if job.state == "stopping":
                leader.report(job.id, stopped=True)
            elif dice.random() < 0.7:
                leader.report(job.id, exit_code=0)
        if leader[id := dice.choice(jobs).id].state == "queued":
            leader.change(id, dice.choice([requests.cancel, prioritise]))
        leader.turn(after=10)
    assert all(leader[job.id].is_final for job in jobs)
    return history


@pytest.mark.slow
@pytest.mark.parametrize(("location", "seed"), [("sqlite", 1), ("postgres", 6)], indirect=["location"])
def test_jobs_start_in_the_same_order_as_with_all_in_memory(leader, tmp_path, seed):
    with closing(Sqlite(tmp_path / "other.db")) as database:
        database.migrate()
        expected = history_of(Leader(database), seed, restarts=False)
    assert history_of(leader, seed, restarts=True) == expected


def test_what_is_read_does_not_grow_with_the_backlog(leader, monkeypatch):
    leader.submit("holder", gpu=4)
    leader.turn()
    work = []
    monkeypatch.setattr(leader.backend, "sync", lambda job, launch: work.append("sync"))
    enter = State.enter
    monkeypatch.setattr(State, "enter", lambda *given: (work.append("queued"), enter(*given)))
    with leader.database.read() as connection:
        event.listen(connection.engine, "before_cursor_execute", lambda *_: work.append("statement"))

    def cost_of(step, name):
        work.clear()
        step()
        leader.submit(name, gpu=0)
        leader.turn()
        cost = Counter(work)
        assert leader[name].state == "starting"
        leader.report(name, exit_code=0)
        leader.turn()
        return cost

    costs = []
    for size in (50, 50, 600):
        prefix = f"round{len(costs)}"
        for state in ("queued", "paused", "review"):
            store(leader, [new_job(f"{prefix}-{state}-{at}", state=state) for at in range(size)])
        edit = partial(edit_queue, leader, "default", ceiling={"gpu": 4})
        costs.append([cost_of(leader.restart, f"{prefix}-a"), cost_of(edit, f"{prefix}-b")])
    # The first round also writes reasons onto jobs.
    assert costs[2] == costs[1]
    assert all(0 < cost["queued"] < 50 for cost in costs[2])


def test_the_queue_goes_on_when_all_that_were_read_are_cancelled(leader):
    leader.submit("holder", gpu=4)
    store(leader, [new_job(f"job{at}", gpu=4) for at in range(100)])
    leader.restart()
    leader.turn()
    for at in range(99):
        leader.change(f"job{at}", requests.cancel)
    leader.report("holder", exit_code=0)
    leader.turn()
    assert leader["job99"].state == "starting"


@pytest.mark.parametrize("change", [prioritise, extend])
def test_a_stored_key_follows_its_job(leader, change):
    store(leader, [new_job(name, timeout=60) for name in ("changed", "same")])
    assert leader["changed"].scheduling_key == leader["same"].scheduling_key
    leader.change("changed", change)
    assert leader["changed"].scheduling_key != leader["same"].scheduling_key


def test_a_new_leader_keeps_the_timer_of_a_job_deep_in_the_queue(leader):
    jobs = [new_job(f"job{at}") for at in range(100)]
    jobs[-1].not_before = leader.now + 60
    store(leader, jobs)
    leader.restart()
    leader.turn()
    assert leader["job99"].not_before is not None
    leader.turn(after=60)
    assert leader["job99"].not_before is None


def test_a_job_that_the_scheduler_cannot_take_hides_no_other_of_its_key(leader):
    store(leader, [new_job(name) for name in ("broken", "second", "third")])
    leader.backend.faults["needs", "broken"] = ValueError()
    leader.restart()
    leader.turn()
    assert leader.how("broken") == ("queued", "internal_error")
    assert list(leader.backend.launched) == ["second", "third"]


def test_a_key_covers_all_that_a_backend_reads_of_a_spec():
    class Recorder:
        def __init__(self, target, read):
            self._target, self._read = target, read

        def __getattr__(self, name):
            self._read.add((type(self._target).__name__, name))
            if name == "roles":
                return {key: Recorder(role, self._read) for key, role in self._target.roles.items()}
            return getattr(self._target, name)

    job, by_key, by_backend = new_job("job", host_network=True), set(), set()
    spec = Recorder(job.spec, by_backend)
    need_on_a_cluster(KubernetesSettings(), spec, spec.roles["main"])
    job.spec = Recorder(job.spec, by_key)
    scheduling_key(job)
    assert ("Role", "ports") in by_backend
    assert by_backend <= by_key


def test_a_new_leader_looks_only_at_the_waiting_jobs_that_need_nothing(leader):
    workflow = new_job("workflow", state="paused")
    steps = [new_job(name, state="waiting") for name in ("free", "needy")]
    for step in steps:
        step.parent, step.inputs_pending = workflow.id, True
    store(leader, [workflow, *steps])
    with job_transaction(leader.database) as changes:
        changes.insert("needs", [{"job": steps[1].seq, "needed": "free"}])
    with leader.database.read() as connection:
        jobs = Planner(leader.backend, SchedulerSettings()).start(connection, leader.now)
    assert [job.id for job in jobs] == ["free"]


def test_the_open_jobs_of_the_first_release_get_keys(tmp_path):
    StoredHome("0001").write_database(tmp_path / "rota.db")
    with closing(Sqlite(tmp_path / "rota.db")) as database:
        database.migrate()
        with database.read() as connection:
            jobs = load_jobs(connection, queries.open_ids(connection))
    assert all(job.scheduling_key for job in jobs)
    # Jobs that share a migrated key would also share a new one.
    pairs = {(job.scheduling_key, scheduling_key(job)) for job in jobs}
    assert len(pairs) == len(dict(pairs)) > 1
