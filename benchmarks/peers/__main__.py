"""Compares the local backend with xargs, HyperQueue, Ray and Slurm: `python -m benchmarks.peers`.

Each runs by itself, in a network namespace that has only loopback. A peer that is not installed is left out:
`pip install hyperqueue 'ray[default]'`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import report

_ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_SLURM_SECONDS = 400
_TURNS = 5


def _figures_of(contender: str, prefix: list[str], *arguments: str) -> dict:
    settings = {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "BUDGET_S": str(_SLURM_SECONDS),
        "TQDM_DISABLE": "1",
    }
    command = [*prefix, sys.executable, "-m", f"benchmarks.peers.of_{contender}", *arguments]
    figures = json.loads(subprocess.check_output(command, env=os.environ | settings).splitlines()[-1])
    print(contender, figures, file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--slurm", help="runs its arguments beside a private Slurm of 16 slots, on loopback only"
    )
    script = parser.parse_args().slurm
    # The machine's speed drifts, and these two are close, so they take turns.
    turns = [
        (
            _figures_of("rota", _ALONE, "race"),
            _figures_of("hyperqueue", _ALONE) if find_spec("hyperqueue") else {},
        )
        for _ in range(_TURNS)
    ]
    own, queue = (
        {
            key: statistics.median(turn[key] for turn in each)
            for key in ("latency_ms", "trials", "server_cpu_ms", "tasks_cpu_ms")
            if key in each[0]
        }
        for each in zip(*turns, strict=True)
    )
    own |= _figures_of("rota", _ALONE)
    ray = _figures_of("ray", _ALONE) if find_spec("ray") else {}
    slurm = _figures_of("slurm", [script]) if script else {}

    def beside(key: str, unit: str, of_slurm: str = "Slurm") -> list[str]:
        peers = (("HyperQueue", queue), (of_slurm, slurm), ("Ray Jobs", ray))
        return [f"{name} {figures[key]:,g}{unit}" for name, figures in peers if key in figures]

    xargs, python = f"`xargs` {own['xargs']:,.0f}/s", f"`python -c pass` {own['python_ms']} ms"
    sbatch = beside("submissions", "/s", "`sbatch`")
    rows = [
        (
            "1,000 trials of `true`",
            "trials",
            "/s",
            [xargs, *beside("trials", "/s")],
            "ahead of HyperQueue",
            bool(queue) and own["trials"] > queue["trials"],
        ),
        *(
            (f"CPU for each trial, in {where}", key, " ms", beside(key, " ms"), "", None)
            for where, key in (("the server", "server_cpu_ms"), ("its other processes", "tasks_cpu_ms"))
        ),
        (
            "1,000 jobs of `true`, as a batch",
            "batch",
            "/s",
            [],
            "10% of `xargs`",
            own["batch"] >= own["xargs"] / 10,
        ),
        (
            "SDK submission to first instruction",
            "latency_ms",
            " ms",
            beside("latency_ms", " ms", "`srun`"),
            "within 3x HyperQueue",
            bool(queue) and own["latency_ms"] <= 3 * queue["latency_ms"],
        ),
        (
            "`rota run -d` to first instruction",
            "cli_latency_ms",
            " ms",
            beside("cli_latency_ms", " ms", "`sbatch`"),
            "within 150 ms of Python",
            own["cli_latency_ms"] - own["python_ms"] <= 150,
        ),
        (
            "`rota ls`",
            "list_ms",
            " ms",
            [python, *beside("list_ms", " ms", "`squeue`")],
            "within 150 ms of Python",
            own["list_ms"] - own["python_ms"] <= 150,
        ),
        *(
            (
                f"Single submissions from 16 {who}",
                key,
                "/s",
                sbatch,
                "",
                None,
            )
            for who, key in (
                ("SDK clients", "submissions"),
                ("users' SDK clients", "submissions_of_users"),
                ("loops of `rota run -d`", "cli_submissions"),
            )
        ),
        ("Idle memory", "idle_mib", " MiB", [], "120 MiB", own["idle_mib"] <= 120),
        ("Idle CPU in 20 s", "idle_cpu_ms", " ms", [], "one clock tick", own["idle_cpu_ms"] < 15),
        ("Memory for each running task", "task_mib", " MiB", [], "3 MiB", own["task_mib"] <= 3),
    ]
    report(
        [
            (what, f"{own[key]:,g}{unit}", "; ".join(peers), *target)
            for what, key, unit, peers, *target in rows
        ]
    )
    print(f"\nThe first command, which starts the server and makes its database, took {own['cold_s']} s.")


if __name__ == "__main__":
    main()
