import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Literal

from rota.scheduler.admission import never_starts
from rota.scheduler.reasons import overcommitted
from rota.scheduler.requests import Request
from rota.scheduler.rules import DEFAULT_QUEUE, QueueRules, Rules
from rota.scheduler.scheduler import Scheduler
from rota.scheduler.simulation import Run, SimulatedJob, Simulation
from rota.scheduler.state import State
from rota.simulator.workload import Arrival, Workload
from rota.spec.queues import QueueSpec, preemptible_by_default

Policy = Literal["fair", "fifo"]


@dataclass
class Outcome:
    job: Arrival
    simulated: SimulatedJob
    refusal: str | None = None


def replay(workload: Workload, policy: Policy = "fair") -> list[Outcome]:
    """Returns the jobs' outcomes, in the order of their submission."""
    rules = _rules(workload, policy)
    scheduler, idle = Scheduler(rules, workload.nodes), State(rules)
    idle.set_nodes(workload.nodes)
    simulation, outcomes = Simulation(scheduler), []
    queues = {job.queue for job in workload.jobs}
    usual = {name: preemptible_by_default(workload.queues, name) for name in queues}
    refusals: dict[object, str | None] = {}
    for seq, job in enumerate(sorted(workload.jobs, key=lambda job: job.submitted_at)):
        request = _request(scheduler.state, job, seq)
        if policy == "fair":
            request.user, request.priority, request.timeout = job.user, job.priority, job.timeout
            request.preemptible = usual[job.queue] if job.preemptible is None else job.preemptible
        if (key := (request.queue, request.shape, request.preemptible)) not in refusals:
            misfit = never_starts(idle, request)
            refusals[key] = misfit and misfit.cause
        outcome = Outcome(job, SimulatedJob(request, job.submitted_at, job.duration), refusals[key])
        outcomes.append(outcome)
        if not outcome.refusal:
            simulation.expect(outcome.simulated)
    deque(simulation.steps(), maxlen=0)
    for outcome in outcomes:
        if not (outcome.simulated.is_done or outcome.refusal):
            outcome.refusal = "it was still waiting when nothing else was left to run"
    return outcomes


def pack(workload: Workload, policy: Policy = "fair") -> list[Outcome]:
    """Offers each job once, in order. None ends, so none can take back what was lent."""
    rules = _rules(workload, policy)
    queues = {name: replace(queue, guarantee={}) for name, queue in rules.queues.items()}
    scheduler, outcomes = Scheduler(replace(rules, queues=queues), workload.nodes), []
    for seq, job in enumerate(workload.jobs):
        scheduler.submit(request := _request(scheduler.state, job, seq))
        outcomes.append(outcome := Outcome(job, SimulatedJob(request, job.submitted_at, math.inf)))
        if placements := scheduler.decide(0).starts.get(job.name):
            outcome.simulated.runs.append(Run(placements, job.submitted_at, math.inf))
        else:
            scheduler.forget(job.name, 0)
            outcome.refusal = "it did not fit"
    return outcomes


def warnings_about(workload: Workload) -> list[str]:
    idle = State(_rules(workload, "fair"))
    idle.set_nodes(workload.nodes)
    return [*workload.warnings, *overcommitted(idle)]


def _request(state: State, job: Arrival, seq: int) -> Request:
    queue = state.rules.account_for(job.queue)
    return Request(job.name, queue, "", 0, seq, state.shape_of(queue, job.roles), grace=job.grace)


def _rules(workload: Workload, policy: Policy) -> Rules:
    names = [job.queue for job in workload.jobs] if policy == "fair" else [DEFAULT_QUEUE]
    specs = dict.fromkeys(names, QueueSpec()) | workload.queues
    queues = {name: QueueRules.of(spec) for name, spec in specs.items()}
    if policy == "fair":
        return Rules(queues)
    capped = {
        name: QueueRules(ceiling={**q.ceiling, **q.guarantee}, nodes=q.nodes) for name, q in queues.items()
    }
    return Rules(capped, backfill=False)
