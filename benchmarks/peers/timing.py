"""Measures every contender in the same way."""

import multiprocessing
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import median_ms

SLOTS = 16
TRIALS = 1000
ROUNDS = 3
CLIENTS = 16
SUBMISSIONS = 100
"""Each client makes so many submissions."""
RUNS = 21
STAMP = ["sh", "-c", "date +%s.%N > stamp"]


def first_instruction_ms(start: Callable[[], object], runs: int = RUNS) -> float:
    """`start` has STAMP run in this folder."""

    def measure() -> float:
        stamp, began = Path("stamp"), time.time()
        start()
        # The first look is late enough not to take a core from what is timed.
        time.sleep(0.05)
        while not (stamp.exists() and (text := stamp.read_text()).endswith("\n")):
            time.sleep(0.01)
        stamp.unlink()
        return float(text) - began

    return median_ms(measure, runs)


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run(*command: str, input: str | None = None) -> str:
    return subprocess.run(command, input=input, check=True, stdout=subprocess.PIPE, text=True).stdout


def command_ms(*command: str) -> float:
    return median_ms(lambda: seconds_of(lambda: run(*command)), RUNS)


def trials_per_second(run_them: Callable[[], object], rounds: int = ROUNDS) -> float:
    return round(TRIALS / statistics.median(seconds_of(run_them) for _ in range(rounds)), 1)


def ms_per_trial(seconds: float) -> float:
    """Spreads the time of all rounds over their trials."""
    return round(1000 * seconds / (ROUNDS * TRIALS), 2)


def submissions_per_second(connect: Callable[[int], Callable[[], object]], each: int = SUBMISSIONS) -> float:
    """Each client is a process, which gets its way to submit from `connect`, and waits for every answer."""
    context = multiprocessing.get_context("fork")
    together = context.Barrier(CLIENTS + 1, timeout=300)

    def client(number: int) -> None:
        submit = connect(number)
        together.wait()
        for _ in range(each):
            submit()
        together.wait()

    clients = [context.Process(target=client, args=[number]) for number in range(CLIENTS)]
    for process in clients:
        process.start()
    together.wait()
    seconds = seconds_of(together.wait)
    for process in clients:
        process.join()
    return round(CLIENTS * each / seconds, 1)
