"""The public traces, turned into the simulator's files. docs/performance.md credits them."""

import argparse
import csv
import json
import random
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import ROTA

Table = list[dict[str, object]]


def folder_from_arguments(description: str) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("traces", type=Path, help="the folder with the openb_* and philly_* files")
    return parser.parse_args().traces


def simulate(*flags: str, **tables: Table) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in tables.items():
            with Path(folder, name).open("w", newline="") as file:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                writer.writerows(rows)
        command = [ROTA, "simulate", "--json", *flags, *(f"--{name}={name}" for name in tables)]
        return json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)


def alibaba_nodes(traces: Path) -> Table:
    return [
        {"name": n["sn"], "cpu": int(n["cpu_milli"]) / 1000, "memory_mib": int(n["memory_mib"])}
        | {"gpu": int(n["gpu"]), "gpu_model": n["model"]}
        for n in _read(traces / "openb_node_list_gpu_node.csv")
    ]


def alibaba_pods(traces: Path, workload: str) -> Table:
    return [
        {"cpu": int(p["cpu_milli"]) / 1000, "memory_mib": int(p["memory_mib"])}
        | {"gpu": int(p["num_gpu"]) * int(p["gpu_milli"]) / 1000, "gpu_model": p.get("gpu_spec", "")}
        for p in _read(traces / f"openb_pod_list_{workload}.csv")
    ]


def inflated(pods: Table, gpus: int, seed: int) -> Table:
    """Shuffled, and then drawn with replacement until they would ask for more than 130% of the GPUs."""
    draw = random.Random(seed)
    jobs = draw.sample(pods, len(pods))
    demand = sum(job["gpu"] for job in jobs)
    while (demand := demand + (pod := draw.choice(pods))["gpu"]) <= 1.3 * gpus:
        jobs.append(pod)
    return [{"name": f"pod-{at}"} | job for at, job in enumerate(jobs)]


def philly(traces: Path) -> dict[str, Table]:
    """On the half-size cluster."""
    nodes = [{"name": f"node-{at}", "cpu": 64, "memory_mib": 512 * 1024, "gpu": 8} for at in range(176)]
    queues = [{"name": t["vc"], "gpu": 4 * int(t["node num"])} for t in _read(traces / "philly_vc_nodes.csv")]
    jobs = []
    for job in _read(traces / "philly_vc_jobs.csv"):
        gpus = int(job["num_gpu"])
        each = gpus if gpus <= 8 else 8 if gpus % 8 == 0 else 4
        jobs.append(
            {"name": f"{job['vc']}-{job['job']}", "queue": job["vc"]}
            | {"submit_s": job["submit_s"], "duration_s": job["duration_s"]}
            | {"replicas": gpus // each, "cpu": 1, "memory_mib": 1024, "gpu": each}
        )
    return {"nodes": nodes, "queues": queues, "jobs": jobs}


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
