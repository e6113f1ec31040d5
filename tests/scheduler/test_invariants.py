"""What holds for any nodes, queues and jobs. Each seed makes one crowded site."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from rota.scheduler.reasons import why_waiting
from rota.scheduler.requests import Request
from rota.scheduler.resources import WHOLE, Node
from rota.scheduler.rules import QueueRules, Rules
from rota.scheduler.scheduler import Scheduler
from rota.simulator.files import need_for
from rota.simulator.replay import pack, replay
from rota.simulator.workload import Arrival
from tests.support.workloads import GIB, job, workload

SEEDS = range(150)


def site(seed):
    draw = random.Random(seed)
    nodes = [
        Node(
            f"n{at}",
            draw.choice([8, 32]) * WHOLE,
            32 * GIB,
            draw.choice([0, 2, 4, 4, 8]),
            gpu_model=draw.choice("AB"),
        )
        for at in range(draw.randint(1, 6))
    ]
    left, queues = sum(node.gpus for node in nodes), {}
    for name in "xyz"[: draw.randint(1, 3)]:
        share = draw.randint(0, left)
        left -= share
        options = {
            "guarantee": {"gpu": share},
            "ceiling": draw.choice([{"gpu": share + 2}, {"cpu": 20}, {"gpu_models": {"A": 2}}]),
            "user_limit": draw.choice([{"gpu": 4}, {"memory": "24Gi"}]),
        }
        queues[name] = {
            key: value
            for key, value in options.items()
            if draw.random() < (0.8 if key == "guarantee" else 0.3)
        }
    if draw.random() < 0.15:
        queues["own"] = {"nodes": "n0"}

    def role():
        models = draw.choice([(), (), (), ("A",), ("A", "B")])
        need = need_for(
            draw.choice([0.5, 1, 6]),
            draw.choice([0, 4, 12]) * GIB,
            draw.choice([0, 0.3, 0.5, 1, 1, 2, 4]),
            models,
        )
        return need, draw.choice([1, 1, 1, 2, 3])

    jobs = []
    for number in range(draw.randint(10, 60)):
        duration = draw.choice([5, 100, 1000, 100_000]) * draw.random()
        jobs.append(
            Arrival(
                f"j{number}",
                draw.choice(list(queues)),
                draw.choice([0, draw.randint(0, 3000)]),
                duration,
                tuple(role() for _ in range(draw.choice([1, 1, 1, 2]))),
                user=draw.choice("uvw"),
                priority=draw.choice([0, 0, 0, 5]),
                preemptible=draw.choice([None, None, True, False]),
                timeout=draw.choice([None, duration + 50]),
            )
        )
    return workload(nodes, jobs, **queues)


def holdings(outcomes):
    """After each change: what is held, by node or queue or user, and by resource."""
    changes = [
        (at, sign, outcome, placements)
        for outcome in outcomes
        for placements, start, end in outcome.simulated.runs
        for at, sign in ((start, 1), (end, -1))
        if start < end
    ]
    for _, sign, outcome, placements in sorted(changes, key=lambda change: change[:2]):
        yield sign, outcome, list(zip(outcome.simulated.request.shape.needs, placements, strict=True))


def check_limits(given, outcomes):
    nodes, held = {node.name: node for node in given.nodes}, Counter()
    for sign, outcome, tasks in holdings(outcomes):
        request, spec = outcome.simulated.request, given.queues[outcome.job.queue]
        quotas = {"ceiling": spec.ceiling, request.user: spec.user_limit} | (
            {} if request.preemptible else {"firm": spec.guarantee}
        )
        for need, (name, devices) in tasks:
            node = nodes[name]
            assert len(set(devices)) * min(need.gpu, WHOLE) == need.gpu
            assert node.gpu_model in (need.constraints.gpu_models or "AB")
            assert "own" not in given.queues or (name == "n0") == (request.queue == "own")
            limits = [((name, "cpu"), need.cpu, node.cpu), ((name, "memory"), need.memory, node.memory)]
            limits += [((name, each), min(need.gpu, WHOLE), WHOLE * (each < node.gpus)) for each in devices]
            asked = {"cpu": need.cpu / WHOLE, "memory": need.memory, "gpu": need.gpu / WHOLE}
            asked[f"gpu:{node.gpu_model}"] = asked["gpu"]
            for scope, quota in quotas.items():
                limits += [
                    ((request.queue, scope, each), asked.get(each, 0), most) for each, most in quota.entries()
                ]
            for key, amount, most in limits:
                held[key] += sign * amount
                assert held[key] <= most + 1e-6, (outcome.job.name, key)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_overcommitted_and_every_job_that_can_fit_runs_whole(seed):
    given = site(seed)
    outcomes = replay(given)
    check_limits(given, outcomes)
    for outcome in outcomes:
        runs = outcome.simulated.runs
        assert "still waiting" not in (outcome.refusal or "")
        assert len(runs) <= (8 if outcome.simulated.request.preemptible else 1), "it is thrashed"
        if not outcome.refusal:
            assert runs[0].start >= outcome.job.submitted_at
            ran = sum(end - start for _, start, end in runs)
            assert ran == pytest.approx(outcome.job.duration + 60 * (len(runs) - 1))


@pytest.mark.parametrize("seed", SEEDS[:30])
def test_the_same_input_gives_the_same_decisions(seed):
    first, second = ([each.simulated.runs for each in replay(site(seed))] for _ in range(2))
    assert first == second


@pytest.mark.parametrize("seed", SEEDS[:30])
def test_a_job_is_not_treated_by_how_long_it_will_take(seed):
    """Until the first job ends, the scheduler can know no difference."""
    given = site(seed)
    starts = []
    for scale in (1e4, 1e6):
        jobs = [
            replace(each, duration=scale * (1 + at * scale % 7), timeout=None)
            for at, each in enumerate(given.jobs)
        ]
        runs = (s for each in replay(replace(given, jobs=jobs)) for s in each.simulated.runs)
        starts.append([run[:2] for run in runs if run.start < 1e4])
    assert starts[0] == starts[1]


@pytest.mark.parametrize("seed", SEEDS[:30])
def test_packing_overcommits_nothing(seed):
    given = site(seed)
    given.queues = {
        name: spec.model_copy(update={"guarantee": type(spec.guarantee)()})
        for name, spec in given.queues.items()
    }
    given.queues = {
        name: spec.model_copy(update={"user_limit": spec.guarantee}) for name, spec in given.queues.items()
    }
    check_limits(given, pack(given))


def test_the_checker_notices_a_node_that_is_too_small():
    given = workload([Node("n", 8000, GIB, 2, gpu_model="A")], [job("a", 0, 9), job("b", 0, 9)], default={})
    outcomes = replay(given)
    with pytest.raises(AssertionError):
        check_limits(replace(given, nodes=[replace(given.nodes[0], cpu=1500)]), outcomes)


@pytest.mark.parametrize("seed", SEEDS)
def test_cancelling_and_changing_nodes_leave_the_books_straight(seed):
    given, draw = site(seed), random.Random(seed)
    scheduler = Scheduler(
        Rules({name: QueueRules.of(spec) for name, spec in given.queues.items()}, patience=500), given.nodes
    )
    state, running, now = scheduler.state, set(), 0

    def decide():
        decision = scheduler.decide(now)
        assert running.isdisjoint(decision.starts)
        assert running.issuperset(decision.preemptions)
        running.update(decision.starts)
        for placements in decision.starts.values():
            assert not any(state.nodes.by_name[each.node].node.closed for each in placements)
        for id in (*state.waiting, *state.nominations):
            assert why_waiting(scheduler, id, decision.behind.get(id))
        used = Counter()
        for need, where in (task for id in running for task in state.allocations[id].tasks):
            used.update({(where.node, device): need.share for device in where.gpus})
        assert max(used.values(), default=0) <= WHOLE
        return decision

    for seq, arrival in enumerate(given.jobs):
        now += draw.choice([0, 1, 200])
        shape = state.shape_of(arrival.queue, arrival.roles)
        terms = arrival.preemptible is not False, arrival.timeout, arrival.grace
        scheduler.submit(
            Request(arrival.name, arrival.queue, arrival.user, arrival.priority, seq, shape, *terms)
        )
        decide()
        if draw.random() < 0.5:
            id = draw.choice([*state.leaving] or [each.name for each in given.jobs[: seq + 1]])
            scheduler.forget(id, now)
            running.discard(id)
        elif draw.random() < 0.3:
            there = [node for node in given.nodes if draw.random() < 0.9]
            state.set_nodes([replace(node, closed=draw.choice(["", "", "drained"])) for node in there])
        decide()
    state.set_nodes(given.nodes)
    for arrival in given.jobs:
        scheduler.forget(arrival.name, now)
    assert not any(+account.held or -account.held for account in state.accounts.by_name.values())
    assert all(
        (room.cpu, room.gpu) == (room.node.cpu, room.node.gpu) for room in state.nodes.by_name.values()
    )
