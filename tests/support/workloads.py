"""Workloads for the scheduler, and what became of them."""

from rota.scheduler.resources import WHOLE, Node
from rota.simulator.files import need_for
from rota.simulator.replay import replay
from rota.simulator.workload import Arrival, Workload
from rota.spec.queues import QueueSpec

GIB = 1024**3


def nodes(count, gpus=4, model="", prefix="n", **more):
    return [
        Node(f"{prefix}{at}", 64 * WHOLE, 256 * GIB, gpus, gpu_model=model, **more) for at in range(count)
    ]


def job(name, at, duration, gpu=1, queue="default", replicas=1, cpu=1, memory=0, models=(), **terms):
    return Arrival(name, queue, at, duration, ((need_for(cpu, memory, gpu, models), replicas),), **terms)


def workload(nodes, jobs, **queues):
    """A queue is given as its settings, or as its guaranteed GPUs."""
    specs = {
        name: each if isinstance(each, dict) else {"guarantee": {"gpu": each}}
        for name, each in queues.items()
    }
    return Workload(nodes, {name: QueueSpec.model_validate(each) for name, each in specs.items()}, jobs)


def runs(nodes, jobs, policy="fair", **queues):
    """When each job ran, as a list of starts and ends."""
    outcomes = replay(workload(nodes, jobs, **queues), policy)
    return {each.job.name: [run[1:] for run in each.simulated.runs] for each in outcomes}


def preempted(runs):
    return {name for name, runs in runs.items() if len(runs) > 1}
