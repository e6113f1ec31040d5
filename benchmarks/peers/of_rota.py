"""Prints Rota's figures as JSON."""

import json
import sys
import time
from collections.abc import Callable

import psutil

import rota
from benchmarks.calling import Caller
from benchmarks.harness import ROTA, server
from benchmarks.peers import timing
from benchmarks.peers.timing import CLIENTS, SLOTS, STAMP, TRIALS
from rota.home import Home

_SETTINGS = {"local": {"cpu": SLOTS}}
_LONG = ["sleep", "600"]
_IDLE_SECONDS = 20


def _sweep(client: rota.Client) -> None:
    sweep = {"params": {"n": list(range(TRIALS))}, "parallel": TRIALS}
    job = client.submit({"command": ["true", "${{ params.n }}"], "sweep": sweep}).wait()
    assert client.counts(within=job.id) == {"succeeded": TRIALS}


def run_batch(client: rota.Client) -> None:
    client.submit_many([{"command": ["true"]}] * TRIALS)[-1].wait()
    while client.counts(state=["queued", "starting", "running", "stopping"]):
        time.sleep(0.005)
    assert set(client.counts()) == {"succeeded"}


def _processes(home: Home) -> list[psutil.Process]:
    """Returns the server, its launcher and its supervisors, but not the tasks."""
    launchers = (own := psutil.Process(home.address().pid)).children()
    return [own, *launchers, *(supervisor for each in launchers for supervisor in each.children())]


def pss_mib(home: Home) -> float:
    return sum(process.memory_full_info().pss for process in _processes(home)) / 2**20


def _idle_cpu_ms(home: Home) -> int:
    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in _processes(home))

    time.sleep(3)  # The supervisors that stand by exit meanwhile.
    before = used()
    time.sleep(_IDLE_SECONDS)
    return round((used() - before) * 1000)


def _cancel_all(client: rota.Client) -> None:
    for state in ("queued", ["starting", "running", "stopping"]):
        while waiting := client.jobs(state=state, limit=1000)["jobs"]:
            for job in waiting:
                client.job(job["id"]).cancel()


def _task_mib(client: rota.Client, home: Home) -> float:
    before = pss_mib(home)
    client.submit_many([{"command": _LONG}] * SLOTS)
    try:
        while client.counts().get("running") != SLOTS:
            time.sleep(0.05)
        return round((pss_mib(home) - before) / SLOTS, 1)
    finally:
        _cancel_all(client)


def _submissions(
    connect: Callable[[Home, int], Callable[[], object]], each: int = timing.SUBMISSIONS
) -> float:
    """The first jobs fill the slots, and the rest wait."""
    with server({"local": {"cpu": SLOTS, "trusted_users": True}}) as (client, home):
        client.status()
        try:
            rate = timing.submissions_per_second(lambda number: connect(home, number), each)
            assert sum(client.counts().values()) == CLIENTS * each
            return rate
        finally:
            _cancel_all(client)


def _through(client: rota.Client) -> Callable[[], object]:
    client.status()
    return lambda: client.submit({"command": _LONG})


def _as_a_user(home: Home, number: int) -> Callable[[], object]:
    url, name = home.address().url, f"user{number}"
    owner = Caller(url, home.token.read_text())
    owner.send("POST", f"/users/{name}", {})
    owner.send("PUT", f"/queues/default/members/{name}/member")
    return _through(rota.Client(url, owner.send("POST", "/tokens", {"name": "b", "user": name})["token"]))


def _cpu_seconds(home: Home) -> tuple[float, float]:
    """Returns the CPU time of the server, and that of the launcher with its supervisors and their tasks."""
    time.sleep(2)  # The supervisors that stand by count only once they have exited.
    (launcher,) = (own := psutil.Process(home.address().pid)).children()
    return sum(own.cpu_times()[:2]), sum(launcher.cpu_times()[:4])


def race() -> dict[str, float]:
    """Measures what HyperQueue is measured for too."""
    with server(_SETTINGS) as (client, home):
        latency = timing.first_instruction_ms(lambda: client.submit({"command": STAMP}))
        before = _cpu_seconds(home)
        rate = timing.trials_per_second(lambda: _sweep(client))
        own, tasks = (timing.ms_per_trial(b - a) for a, b in zip(before, _cpu_seconds(home), strict=True))
    return {"latency_ms": latency, "trials": rate, "server_cpu_ms": own, "tasks_cpu_ms": tasks}


def measure() -> dict[str, float]:
    with server(_SETTINGS) as (client, home):
        figures = {
            "cold_s": round(timing.seconds_of(lambda: timing.run(ROTA, "run", "--", "true")), 1),
            "cli_latency_ms": timing.first_instruction_ms(
                lambda: timing.run(ROTA, "run", "-d", "--", *STAMP)
            ),
            "list_ms": timing.command_ms(ROTA, "ls"),
            "python_ms": timing.command_ms(sys.executable, "-c", "pass"),
            "xargs": timing.trials_per_second(
                lambda: timing.run("xargs", f"-P{SLOTS}", "-n1", "true", input="x\n" * TRIALS)
            ),
            "batch": timing.trials_per_second(lambda: run_batch(client)),
            "idle_cpu_ms": _idle_cpu_ms(home),
            "idle_mib": round(pss_mib(home)),
            "task_mib": _task_mib(client, home),
        }
    return figures | {
        "submissions": _submissions(lambda *_: _through(rota.Client())),
        "submissions_of_users": _submissions(_as_a_user),
        "cli_submissions": _submissions(lambda *_: lambda: timing.run(ROTA, "run", "-d", "--", *_LONG), 5),
    }


if __name__ == "__main__":
    print(json.dumps(race() if "race" in sys.argv else measure()))
