"""Prints HyperQueue's figures as JSON. As in its PyPI package, it runs in this process, with no journal."""

import json
import os
import statistics
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from hyperqueue import Client, Job
from hyperqueue.cluster import LocalCluster, WorkerConfig

from benchmarks.peers import timing
from benchmarks.peers.timing import ROUNDS, SLOTS, STAMP, TRIALS


def _job(command: list[str], tasks: int) -> Job:
    job = Job()
    for _ in range(tasks):
        job.program(command)
    return job


def _seconds_for_trials(client: Client) -> float:
    """Its client looks for the end once a second, so this goes by the last task's output file."""
    began = time.time()
    assert client.wait_for_jobs([client.submit(_job(["true"], TRIALS))])
    return max(file.stat().st_mtime for file in Path().rglob("*.stdout")) - began


def measure() -> dict[str, object]:
    with tempfile.TemporaryDirectory(prefix="rota-benchmark-") as folder:
        os.chdir(folder)
        with LocalCluster(f"{folder}/server", WorkerConfig(cores=SLOTS)) as cluster:
            client = cluster.client()
            return {
                "version": version("hyperqueue"),
                "latency_ms": timing.first_instruction_ms(lambda: client.submit(_job(STAMP, 1))),
                "trials": round(
                    TRIALS / statistics.median(_seconds_for_trials(client) for _ in range(ROUNDS)), 1
                ),
            }


if __name__ == "__main__":
    print(json.dumps(measure()))
