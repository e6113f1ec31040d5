"""Stopping a task: under a supervisor, and under the pods' script in each shell that images have."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from rota.backends.kubernetes.render.scripts import WRAPPER
from tests.support import needs
from tests.support.site import REPOSITORY, finished, is_alive, output, printed
from tests.support.waiting import PATIENCE, eventually

pytestmark = pytest.mark.slow

SCRIPT = shlex.quote(str(REPOSITORY / "tests/backends/local/trainer.py"))
TRAINER = f"{shlex.quote(sys.executable)} {SCRIPT}"
TRAIN = f"{TRAINER} train"
SAVED = "saved after 1\n"
ENDLESS = 3600
"""A test fails by its patience if a task takes all of this grace."""


class Supervised:
    def __init__(self, site):
        self._site = site

    def stop(self, command, grace=ENDLESS):
        """What the command prints, if it is stopped once each of its programs is ready."""
        job = self._site.submit(command, grace=grace)
        printed(job, "ready\n" * max(command.count(" train &"), 1 + ("torchrun" in command)))
        job.cancel()
        finished(job, "cancelled")
        return output(job).replace("ready\n", "")


class Wrapped:
    """Runs the pods' script here, with its folder moved."""

    def __init__(self, shell, folder):
        self._shell, self._folder = shell, folder / "rota"
        self._folder.mkdir()

    def stop(self, command, grace=ENDLESS):
        script = WRAPPER.replace("/rota/", f"{self._folder}/").replace("/dev/termination-log", "/dev/null")
        arguments = ["-c", script, "rota", str(grace), "1", "0", "100000", "", "shell", command]
        log = self._folder / "log"
        ready = "ready\n" * max(command.count(" train &"), 1 + ("torchrun" in command))
        with subprocess.Popen([*self._shell, *arguments], stdout=subprocess.DEVNULL, process_group=0) as pod:
            try:
                eventually(lambda: log.exists() and ready in log.read_text(), "the command to be ready")
                first = psutil.Process(pod.pid)
                (first.children()[0] if first.name() == "unshare" else first).terminate()
                assert pod.wait(PATIENCE) == 143
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(pod.pid, signal.SIGKILL)
        return log.read_text().replace("ready\n", "")


@pytest.fixture(params=["supervisor", "dash", "busybox", "bash"])
def runner(request, tmp_path):
    if request.param == "supervisor":
        return Supervised(request.getfixturevalue("local"))
    shell = [needs.program(request.param), *(["sh"] if request.param == "busybox" else [])]
    # Bash stands for a pod that shares its processes. The others are process 1 where that is allowed.
    alone = ["unshare", "--pid", "--fork", "--mount-proc"]
    if request.param != "bash" and subprocess.run([*alone, "true"], capture_output=True).returncode == 0:
        shell = [*alone, *shell]
    return Wrapped(shell, tmp_path)


CASES = {
    "pool behind tee": (f"cd . && {TRAINER} with_pool 2>&1 | cat | tee log; echo went on", SAVED),
    "substituted tee": (f"exec > >(tee log); timeout 600 {TRAINER} with_pool; echo went on", SAVED),
    "script that forwards": (
        f"trap 'kill $pid 2>/dev/null; wait; echo trapped; exit' TERM; {TRAIN} & pid=$!; wait",
        f"{SAVED}trapped\n",
    ),
    "script that tidies": (f"trap 'echo tidied' EXIT; {TRAIN}; echo went on", f"{SAVED}tidied\n"),
    "script that saves behind tee": (
        """sh -c 'trap "sleep 0.2 && echo saved; exit" TERM; sleep 600 & echo ready; wait' | tee log""",
        "saved\n",
    ),
    "two at once": (f"sleep 600 & {TRAIN} & {TRAIN} & wait; echo went on", SAVED * 2),
    "parent with no handler": (f"{TRAINER} in_a_child", SAVED),
    "parent that forwards": (f"{TRAINER} under_a_forwarding_parent", SAVED),
    "no handler": ("true | (echo ready; sleep 600; echo went on) | cat; echo went on", ""),
}


@pytest.mark.parametrize("case", CASES)
def test_a_trainer_gets_one_sigterm_and_its_helpers_outlive_it(runner, case):
    command, expected = CASES[case]
    assert runner.stop(command) == expected


def test_children_get_the_sigterm_that_their_parent_keeps_to_itself(runner):
    assert runner.stop(f"{TRAINER} under_a_deaf_parent", grace=4) == SAVED


@pytest.mark.parametrize("runner", ["supervisor", "dash"], indirect=True)
def test_ranks_with_data_workers_save_under_torchrun(runner):
    needs.module("torch")
    command = f"torchrun --standalone --nproc-per-node 2 {SCRIPT} as_rank | tee log"
    said = runner.stop(f"echo waits $TORCH_ELASTIC_SHUTDOWN_TIMEOUT; {command}")
    assert (said.count(SAVED), f"waits {ENDLESS}\n" in said) == (2, True), said


def test_the_grace_holds_with_no_subreaper(fresh, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from rota.backends.local import processes\nprocesses.adopt_orphans = lambda: False\n"
    )
    with fresh.start_cli("server", "start", "--foreground", env={"PYTHONPATH": str(tmp_path)}) as server:
        try:
            eventually(fresh.home.address)
            assert Supervised(fresh).stop(f"({TRAIN} &); sleep 600") == SAVED
            daemon = """setsid sh -c 'trap "" TERM; sleep 600 & echo $!'; echo ready; sleep 600"""
            assert not is_alive(int(Supervised(fresh).stop(daemon, grace=0.2)))
        finally:
            server.terminate()
