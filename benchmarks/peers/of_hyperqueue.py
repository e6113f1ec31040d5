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


def _job(*commands: list[str]) -> Job:
    job = Job()
    for command in commands:
        job.program(command)
    return job


def _seconds_for_trials(client: Client) -> float:
    """Its client looks for the end once a second, so this goes by the last task's output file."""
    began = time.time()
    # Rota's trials and `xargs` pass an argument too, which makes GNU's `true` load its locale.
    job = _job(*(["true", str(number)] for number in range(TRIALS)))
    assert client.wait_for_jobs([client.submit(job)])
    return max(file.stat().st_mtime for file in Path().rglob("*.stdout")) - began


def measure() -> dict[str, object]:
    with tempfile.TemporaryDirectory(prefix="rota-benchmark-") as folder:
        os.chdir(folder)
        with LocalCluster(f"{folder}/server", WorkerConfig(cores=SLOTS)) as cluster:
            client = cluster.client()
            latency = timing.first_instruction_ms(lambda: client.submit(_job(STAMP)))
            before = os.times()
            seconds = statistics.median(_seconds_for_trials(client) for _ in range(ROUNDS))
            used = [after - earlier for earlier, after in zip(before, os.times(), strict=True)]
    return {
        "version": version("hyperqueue"),
        "latency_ms": latency,
        "trials": round(TRIALS / seconds, 1),
        "server_cpu_ms": timing.ms_per_trial(sum(used[:2])),
        "tasks_cpu_ms": timing.ms_per_trial(sum(used[2:4])),
    }


if __name__ == "__main__":
    print(json.dumps(measure()))
