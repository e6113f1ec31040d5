"""The local backend beside xargs and Slurm: `python -m benchmarks.local [--slurm SCRIPT]`."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

import rota
from benchmarks.harness import ROTA, median_ms, report, server

SLOTS = 16
JOBS = 1000
RUNS = 21
ROUNDS = 3
IDLE_SECONDS = 20
STAMP = ["sh", "-c", "date +%s.%N > stamp"]
MIB = 1024**2


def until_first_instruction(start: Callable[[], object]) -> float:
    stamp = Path("stamp")
    began = time.time()
    start()
    while not (stamp.exists() and (text := stamp.read_text()).endswith("\n")):
        time.sleep(0.005)
    stamp.unlink()
    return float(text) - began


def seconds_for(*command: str, input: bytes | None = None) -> float:
    began = time.perf_counter()
    subprocess.run(command, input=input, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def batch_rate(client: rota.Client) -> float:
    began = time.perf_counter()
    jobs = client.submit_many([{"command": ["true"]}] * JOBS)
    jobs[-1].wait()
    while client.counts(state=["queued", "starting", "running", "stopping"]):
        time.sleep(0.005)
    elapsed = time.perf_counter() - began
    if set(counts := client.counts()) != {"succeeded"}:
        sys.exit(f"not every job succeeded: {counts}")
    return JOBS / elapsed


def rota_processes(pid: int) -> list[psutil.Process]:
    """The server, its launcher and its supervisors, but not the tasks."""
    server = psutil.Process(pid)
    launchers = server.children()
    return [server, *launchers, *(supervisor for each in launchers for supervisor in each.children())]


def pss_mib(pid: int) -> float:
    return sum(process.memory_full_info().pss for process in rota_processes(pid)) / MIB


def idle_cpu_ms(pid: int) -> float:
    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in rota_processes(pid))

    before = used()
    time.sleep(IDLE_SECONDS)
    return (used() - before) * 1000


def mib_for_each_task(client: rota.Client, pid: int) -> float:
    before = pss_mib(pid)
    jobs = client.submit_many([{"command": ["sleep", "600"]}] * SLOTS)
    try:
        while client.counts().get("running") != SLOTS:
            time.sleep(0.05)
        return (pss_mib(pid) - before) / SLOTS
    finally:
        for job in jobs:
            job.cancel()
        for job in jobs:
            job.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slurm", help="prints Slurm's srun_latency_ms, latency_ms and tasks_per_s as JSON")
    script = parser.parse_args().slurm
    slurm = json.loads(subprocess.check_output([script])) if script else None

    with server({"local": {"cpu": SLOTS}}) as (client, home):
        cold = seconds_for(ROTA, "run", "--", "true")
        pid = home.address().pid
        sdk = median_ms(lambda: until_first_instruction(lambda: client.submit({"command": STAMP})), RUNS)
        command = [ROTA, "run", "-d", "--", *STAMP]
        cli = median_ms(lambda: until_first_instruction(lambda: seconds_for(*command)), RUNS)
        python = median_ms(lambda: seconds_for(sys.executable, "-c", "pass"), RUNS)
        xargs = ["xargs", f"-P{SLOTS}", "-n1", "true"]
        rounds = [
            (JOBS / seconds_for(*xargs, input=b"x\n" * JOBS), batch_rate(client)) for _ in range(ROUNDS)
        ]
        baseline, rate = map(statistics.median, zip(*rounds, strict=True))
        idle_cpu, idle = idle_cpu_ms(pid), pss_mib(pid)
        each = mib_for_each_task(client, pid)

    def of_slurm(label: str, key: str, unit: str) -> str:
        return f"{label} {slurm[key]:g}{unit}" if slurm else "Slurm not run"

    report(
        [
            (
                "SDK submission to first instruction",
                f"{sdk} ms",
                of_slurm("`srun`", "srun_latency_ms", " ms"),
                "no slower than `srun`",
                bool(slurm) and sdk <= slurm["srun_latency_ms"],
            ),
            (
                "`rota run -d` to first instruction",
                f"{cli} ms",
                f"`python -c pass` {python} ms; {of_slurm('`sbatch`', 'latency_ms', ' ms')}",
                "within 150 ms of Python",
                cli - python <= 150,
            ),
            (
                f"{JOBS:,} jobs of `true`",
                f"{rate:,.0f}/s",
                f"`xargs` {baseline:,.0f}/s; {of_slurm('Slurm', 'tasks_per_s', '/s')}",
                "10% of `xargs`",
                rate >= baseline / 10,
            ),
            ("Idle memory", f"{idle:.0f} MiB", "", "120 MiB", idle <= 120),
            (f"Idle CPU in {IDLE_SECONDS} s", f"{idle_cpu:.0f} ms", "", "one clock tick", idle_cpu < 15),
            ("Memory for each running task", f"{each:.1f} MiB", "", "3 MiB", each <= 3),
        ]
    )
    print(f"\nThe first command, which starts the server and makes its database, took {cold:.1f} s.")


if __name__ == "__main__":
    main()
