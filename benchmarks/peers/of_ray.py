"""Prints the figures of Ray Jobs as JSON. Ray listens on every address, so run this with only loopback."""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import ray
from ray.job_submission import JobSubmissionClient

from benchmarks.peers import timing
from benchmarks.peers.timing import SLOTS, STAMP

_RAY = str(Path(sys.executable).with_name("ray"))


def measure() -> dict[str, object]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with tempfile.TemporaryDirectory(prefix="ray-") as folder:
        os.chdir(folder)
        os.environ["HOME"] = folder  # Ray keeps a token there.
        with ray.init("local", num_cpus=SLOTS, include_dashboard=True, _temp_dir=folder) as cluster:
            url = f"http://{cluster.dashboard_url}"
            client, stamp = JobSubmissionClient(url), f"cd {shlex.quote(folder)} && {STAMP[-1]}"
            return {
                "version": ray.__version__,
                "latency_ms": timing.first_instruction_ms(lambda: client.submit_job(entrypoint=stamp), 9),
                "list_ms": timing.command_ms(_RAY, "job", "list", "--address", url),
            }


if __name__ == "__main__":
    print(json.dumps(measure()))
