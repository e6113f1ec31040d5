"""The scheduler alone, with 5,000 nodes and 100,000 waiting jobs, in the shapes of the Alibaba trace."""

import random
import statistics
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks import traces
from benchmarks.harness import report
from rota.heap import shorten_pauses
from rota.scheduler.placement.search import first_fit
from rota.scheduler.reasons import why_waiting
from rota.scheduler.requests import Request
from rota.scheduler.resources import WHOLE, Node, NodeState
from rota.scheduler.rules import QueueRules, Rules
from rota.scheduler.scheduler import Scheduler
from rota.simulator.files import need_for

NODES, WAITING, QUEUES, USERS, EVENTS = 5000, 100_000, 20, 200, 3000
MIB = 1024**2


class Site:
    """A fifth of the queues are idle at first, so that their shares are lent."""

    def __init__(self, folder: Path, workload: str) -> None:
        self.draw, self.now, self._seqs = random.Random(0), 0.0, count()
        self._pods = traces.alibaba_pods(folder, workload)
        self.nodes = [
            Node(f"n{at}", round(n["cpu"] * WHOLE), n["memory_mib"] * MIB, n["gpu"], gpu_model=n["gpu_model"])
            for at, n in enumerate(self.draw.choices(traces.alibaba_nodes(folder), k=NODES))
        ]
        share = QueueRules({"gpu": sum(node.gpus for node in self.nodes) // QUEUES * WHOLE})
        self.scheduler = Scheduler(Rules({f"q{at}": share for at in range(QUEUES)}), self.nodes)
        self.state = self.scheduler.state

    def request(self, queues: int = QUEUES * 4 // 5) -> Request:
        """One in ten is a gang, and one in ten has a priority."""
        pod, seq, draw = self.draw.choice(self._pods), next(self._seqs), self.draw
        models = tuple(filter(None, pod["gpu_model"].split("|")))
        need = need_for(pod["cpu"], pod["memory_mib"] * MIB, pod["gpu"], models)
        queue, replicas = f"q{draw.randrange(queues)}", draw.choice([2, 4, 8]) if draw.random() < 0.1 else 1
        user, shape = f"u{draw.randrange(USERS // QUEUES)}", self.state.shape_of(queue, ((need, replicas),))
        return Request(f"j{seq}", queue, user, int(draw.random() < 0.1), seq, shape, True, grace=10)

    def settle(self) -> Iterator[tuple[float, int]]:
        """For each decision: its seconds, with the wording of its reasons, and the tasks that it places."""
        while True:
            began = time.perf_counter()
            decision = self.scheduler.decide(self.now)
            for id in [id for id in decision.first if id in self.state.waiting][:20]:
                why_waiting(self.scheduler, id)
            yield time.perf_counter() - began, sum(map(len, decision.starts.values()))
            if decision.again_at is None or decision.again_at > self.now:
                return

    def happen(self) -> None:
        self.now += 1
        if self.state.leaving and self.draw.random() < 0.5:
            victim = next(iter(self.state.leaving.values())).request
            self.scheduler.forget(victim.id, self.now)
            self.scheduler.queue(victim)
        elif self.draw.random() < 0.5:
            self.scheduler.submit(self.request(QUEUES))
        else:
            while not (held := self.state.on_node[self.draw.choice(self.nodes).name]):
                pass
            self.scheduler.forget(self.draw.choice(list(held)), self.now)


def scanning_rate(site: Site) -> float:
    """Placements a second when each one looks at every node."""
    rooms, began = list(map(NodeState.empty, site.nodes)), time.perf_counter()
    placed = sum(len(first_fit(site.request().shape, rooms) or ()) for _ in range(100))
    return placed / (time.perf_counter() - began)


def measure(folder: Path, workload: str) -> Iterator[tuple]:
    site = Site(folder, workload)
    baseline = scanning_rate(site)
    for _ in range(WAITING):
        site.scheduler.submit(site.request())
    seconds, placed = map(sum, zip(*site.settle(), strict=True))
    rate, measure = placed / seconds, f"Filling the empty cluster with {placed:,} tasks, {workload}"
    yield measure, f"{rate:,.0f}/s", f"a scan of the nodes {baseline:,.0f}/s", "1,000/s", rate >= 1000
    while len(site.state.waiting) < WAITING:
        site.scheduler.submit(site.request())
    list(site.settle())
    times = []
    for _ in range(EVENTS):
        began = time.perf_counter()
        site.happen()
        next(decisions := site.settle())
        times.append(1000 * (time.perf_counter() - began))
        list(decisions)
    p99 = statistics.quantiles(times, n=100)[-1]
    figures = f"median {statistics.median(times):.1f} ms, p99 {p99:.0f} ms, longest {max(times):.0f} ms"
    yield f"Decision after each of {EVENTS:,} events, {workload}", figures, "", "100 ms", max(times) <= 100


if __name__ == "__main__":
    given = traces.folder_from_arguments(__doc__)
    shorten_pauses()
    report([row for workload in ("default", "gpuspec33") for row in measure(given, workload)])
