"""Only the time that a task really ran counts, whatever the machine and its clock do."""

import os
import signal
import struct
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.site import REPOSITORY, finished, output, pid_of, printed, reaches
from tests.support.waiting import eventually

HOUR = 3600


@pytest.fixture
def shift(fresh):
    """Starts the server, and moves its wall clock and its supervisors' as a suspend does."""
    (clock := fresh.folder / "clock").write_bytes(bytes(8))
    env = {"FAULT_RUN": str(fresh.folder), "PYTHONPATH": str(REPOSITORY / "tests/faults/startup")}
    env["ROTA_HOME"] = str(fresh.home.path)

    def shift(seconds):
        with clock.open("r+b") as file:
            file.write(struct.pack("d", seconds))
        if not fresh.home.is_served():
            subprocess.run(
                [sys.executable, "-m", "rota.server", "--detach"], env=os.environ | env, check=True
            )

    shift(0)
    return shift


def gpu_seconds(site):
    return sum(row["gpu_hours"] for row in site.json("usage")) * HOUR


def lines_of(job):
    return output(job).count("\n")


@pytest.mark.slow
def test_a_suspend_and_a_reboot_are_neither_charged_nor_held_against_limits(fresh, shift):
    command = "while [ $ROTA_ATTEMPT = 1 ]; do echo up; sleep 0.2; done"
    limits = {"timeout": "30m", "stall_timeout": "10m", "idle_timeout": "10m"}
    job = reaches(fresh.submit(command, replicas=2, resources={"gpu": 1}, **limits), "running")
    shift(HOUR)
    eventually(lambda: any(event["kind"] == "clock" for event in job.info()["events"]))
    info = job.info()
    assert (info["state"], info["attempt"]) == ("running", 1)
    assert [event["message"] for event in info["events"] if event["kind"] == "clock"] == [
        "1h in which it did not run are not counted"
    ]
    assert max(info["duration"], gpu_seconds(fresh)) < HOUR / 4

    supervisors = [psutil.Process(pid_of(job, task)).parent() for task in (0, 1)]
    fresh.kill_server()
    for supervisor in supervisors:
        (leader,) = supervisor.children()
        supervisor.kill()
        os.killpg(leader.pid, signal.SIGKILL)
    shift(3 * HOUR)
    info = finished(job)
    assert (info["attempt"], [task["state"] for task in info["tasks"][:2]]) == (2, ["failed"] * 2)
    assert max(info["duration"], *(task["duration"] for task in info["tasks"])) < HOUR / 4
    assert 0 < gpu_seconds(fresh) < HOUR / 2


@pytest.mark.slow
def test_a_step_back_puts_no_limit_off(fresh, shift):
    fresh.configure(monitoring={"every": 1})
    shift(0)
    gate, unused = fresh.gate(), fresh.submit("sleep 600", idle_timeout=4)
    late = reaches(fresh.submit("sleep 600", timeout=5), "running")
    silent = fresh.submit(f"[ $ROTA_ATTEMPT = 2 ] || {{ echo up; {gate.wait}; }}", stall_timeout=4, backoff=0)
    printed(silent, "up")
    shift(-HOUR)
    assert finished(late, "failed")["duration"] >= 4
    assert finished(silent)["attempt"] == 2
    assert finished(unused, "cancelled")["reason_code"] == "idle"


@pytest.mark.slow
def test_a_freeze_is_no_stall(fresh):
    job = fresh.submit("while :; do echo up; sleep 0.2; done", stall_timeout=4)
    printed(job, "up")
    leader = psutil.Process(pid_of(job))
    frozen = [psutil.Process(fresh.address.pid), leader.parent(), leader]
    for each in frozen:
        each.suspend()
    try:
        frozen_at = time.monotonic()
        eventually(lambda: time.monotonic() > frozen_at + 5, "the freeze to outlast the limit")
        # The server wakes first, and finds an old log.
        frozen[0].resume()
        fresh.run("true")
    finally:
        for each in frozen:
            each.resume()
    before = lines_of(job)
    eventually(lambda: lines_of(job) > before + 5)
    assert not any("stalled" in event["message"] for event in job.info()["events"])
