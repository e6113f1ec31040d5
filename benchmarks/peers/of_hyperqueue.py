"""Prints HyperQueue's figures as JSON. As in its PyPI package, it runs in this process, with no journal."""

import json
import os
import tempfile
from importlib.metadata import version

from hyperqueue import Client, Job
from hyperqueue.cluster import LocalCluster, WorkerConfig

from benchmarks.peers import timing
from benchmarks.peers.timing import SLOTS, STAMP, TRIALS


def _job(command: list[str], tasks: int) -> Job:
    job = Job()
    for _ in range(tasks):
        job.program(command)
    return job


def _run_trials(client: Client) -> None:
    assert client.wait_for_jobs([client.submit(_job(["true"], TRIALS))])


def measure() -> dict[str, object]:
    with tempfile.TemporaryDirectory(prefix="rota-benchmark-") as folder:
        os.chdir(folder)
        with LocalCluster(f"{folder}/server", WorkerConfig(cores=SLOTS)) as cluster:
            client = cluster.client()
            return {
                "version": version("hyperqueue"),
                "latency_ms": timing.first_instruction_ms(lambda: client.submit(_job(STAMP, 1))),
                "trials": timing.trials_per_second(lambda: _run_trials(client)),
            }


if __name__ == "__main__":
    print(json.dumps(measure()))
