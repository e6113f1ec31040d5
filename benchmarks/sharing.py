"""How full the GPUs get on the Alibaba trace, and how long jobs wait on the Philly trace."""

import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import traces
from benchmarks.harness import report
from benchmarks.traces import Table, simulate

SEEDS = range(10)
PUBLISHED_FGD = {"default": 95.39, "gpuspec33": 94.55, "multigpu50": 97.18}
TARGETS = PUBLISHED_FGD | {"default": 95.5}
GRACE = 10


def best_fit(nodes: Table, jobs: Table) -> float:
    """The node with the least left of its CPUs and GPUs, and there the fullest GPU that will do."""
    cpu, memory = (np.array([node[key] for node in nodes], float) for key in ("cpu", "memory_mib"))
    free = np.array([[1000] * node["gpu"] + [0] * (8 - node["gpu"]) for node in nodes])
    models, capacity, most_cpu = np.array([node["gpu_model"] for node in nodes]), free.sum(), cpu.max()
    for job in jobs:
        share, count = min(round(job["gpu"] * 1000), 1000), int(np.ceil(job["gpu"]))
        fits = (cpu >= job["cpu"]) & (memory >= job["memory_mib"]) & ((free >= share).sum(1) >= count)
        fits &= np.isin(models, job["gpu_model"].split("|")) if job["gpu_model"] else True
        if fits.any():
            node = np.where(fits, cpu / most_cpu + free.sum(1) / 8000, np.inf).argmin()
            cpu[node] -= job["cpu"]
            memory[node] -= job["memory_mib"]
            free[node, np.where(free[node] >= share, free[node], 9999).argsort()[:count]] -= share
    return 100 * (1 - free.sum() / capacity)


def packed(folder: Path, workload: str, seed: int) -> tuple[float, float]:
    nodes = traces.alibaba_nodes(folder)
    jobs = traces.inflated(traces.alibaba_pods(folder, workload), sum(node["gpu"] for node in nodes), seed)
    return 100 * simulate("--pack", nodes=nodes, jobs=jobs)["utilisation"], best_fit(nodes, jobs)


def packing(folder: Path) -> Iterator[tuple]:
    with ProcessPoolExecutor() as pool:
        for workload, target in TARGETS.items():
            own, baseline = zip(*pool.map(partial(packed, folder, workload), SEEDS), strict=True)
            yield (
                f"GPUs allocated, Alibaba {workload}",
                f"{statistics.mean(own):.2f}% ({min(own):.2f} to {max(own):.2f})",
                f"best fit {statistics.mean(baseline):.2f}%; FGD, as published, {PUBLISHED_FGD[workload]}%",
                f"{target}%",
                statistics.mean(own) >= target,
            )


def waiting(folder: Path) -> Iterator[tuple]:
    site = traces.philly(folder)
    own, apart = simulate(**site), simulate("--policy=fifo", **site)
    pooled = simulate("--policy=fifo", nodes=site["nodes"], jobs=site["jobs"])

    def delay(of: dict) -> str:
        left_out = f" ({of['jobs'] - of['ran']} jobs too large to run)" if of["ran"] < of["jobs"] else ""
        return f"{of['delay_s']['mean']:,.0f} s{left_out}"

    is_met = own["delay_s"]["mean"] < 4280 and own["ran"] == own["jobs"]
    baselines = f"one FIFO queue {delay(pooled)}; one for each tenant {delay(apart)}"
    yield (
        "Mean delay, Philly",
        f"{delay(own)}, with {own['preemptions']} preemptions",
        baselines,
        "4,280 s",
        is_met,
    )
    longest = own["longest_wait_within_guarantee_s"]
    measure = f"Longest wait of the {own['within_guarantee']:,} jobs within a guarantee"
    yield measure, f"{longest:g} s", "", f"one grace, {GRACE} s", longest <= GRACE


if __name__ == "__main__":
    given = traces.folder_from_arguments(__doc__)
    report([*packing(given), *waiting(given)])
