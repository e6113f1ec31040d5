"""Prints the figures of the Slurm whose commands are on the PATH, as JSON. It must be one of its own."""

import json
import time

from benchmarks.peers import timing
from benchmarks.peers.timing import CLIENTS, STAMP, SUBMISSIONS, TRIALS, run

_SBATCH = ["sbatch", "-o", "/dev/null"]


def _run_trials() -> None:
    array = run(*_SBATCH, "--parsable", f"--array=1-{TRIALS}", "--wrap", "true").strip()
    while left := run("squeue", "-h", "-o", "%i"):
        time.sleep(0.25 if "[" in left else 0.02)
    assert len(run("squeue", "-h", "-r", "-j", array, "-t", "CD", "-o", "%i").split()) == TRIALS


def measure() -> dict[str, object]:
    figures = {
        "version": run("sinfo", "-V").split()[-1],
        "latency_ms": timing.first_instruction_ms(lambda: run("srun", "-n1", *STAMP)),
        "cli_latency_ms": timing.first_instruction_ms(lambda: run(*_SBATCH, "--wrap", STAMP[-1]), 9),
        "list_ms": timing.command_ms("squeue", "-t", "all"),
        "trials": timing.trials_per_second(_run_trials, 1),
        "submissions": timing.submissions_per_second(lambda _: lambda: run(*_SBATCH, "--wrap", "sleep 600")),
    }
    assert len(run("squeue", "-h", "-o", "%i").split()) == CLIENTS * SUBMISSIONS
    run("scancel", "--me")
    return figures


if __name__ == "__main__":
    print(json.dumps(measure()))
