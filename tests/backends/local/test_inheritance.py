"""What a task gets from its submitter, and what it does not get from whoever started the server."""

import json
import os
import resource
import subprocess
import sys

import psutil
import pytest

import rota
from rota.client.environment import not_inherited
from tests.support import needs
from tests.support.site import BIN, finished, output, printed

PROBE = """
import os, resource, signal
limits = [resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))[0] for name in ("FSIZE", "AS", "STACK")]
print(os.nice(0), os.sched_getaffinity(0), limits, os.umask(0))
print(signal.pthread_sigmask(0, []), signal.getsignal(signal.SIGUSR2))
"""
ODD_START = """
import os, resource, signal, sys
os.nice(7)
os.umask(0o277)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
resource.setrlimit(resource.RLIMIT_FSIZE, (10**9, 10**9))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
signal.signal(signal.SIGUSR2, signal.SIG_IGN)
os.execvp(sys.argv[1], sys.argv[1:])
"""
ROTA = str(BIN / "rota")


def shell(site, *command, **variables):
    """Runs a command as a user who cannot lower niceness or raise a hard limit."""
    if os.geteuid() == 0:
        command = (needs.program("setpriv"), "--bounding-set=-sys_nice,-sys_resource", *command)
    env = os.environ | {"ROTA_HOME": str(site.home.path)} | variables
    return subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True
    ).stdout


def variables_of_the_server(site):
    return psutil.Process(site.home.address().pid).environ()


@pytest.mark.slow
def test_the_command_that_starts_the_server_shapes_neither_it_nor_later_jobs(fresh, tmp_path):
    fresh.configure(local={"gpu": 0})
    (tmp_path / "uvicorn.py").write_text("raise SystemExit('this is the wrong uvicorn')")
    odd = {"PYTHONPATH": str(tmp_path), "TMPDIR": "/gone", "CUDA_VISIBLE_DEVICES": "7"}
    shell(fresh, sys.executable, "-c", ODD_START, ROTA, "ls", **odd, AWS_PROFILE="lab")
    first = fresh.home.address()
    assert odd.keys().isdisjoint(variables_of_the_server(fresh))
    assert "a lower limit on file size" in not_inherited(fresh.home)[-1]

    probe = (sys.executable, "-c", PROBE)
    assert shell(fresh, ROTA, "run", "--", *probe) == shell(fresh, *probe)
    second = fresh.home.address()
    assert (second.pid != first.pid, variables_of_the_server(fresh)["AWS_PROFILE"]) == (True, "lab")
    (node,) = json.loads(shell(fresh, "nice", ROTA, "server", "status", "--json"))["nodes"]
    assert (node["cpu"], fresh.home.address()) == (len(os.sched_getaffinity(1)), second)


@pytest.mark.slow
def test_what_a_start_on_purpose_was_given_lasts_until_the_next_one(fresh):
    shell(fresh, ROTA, "server", "start", PATH=f"/opt/ours:{os.environ['PATH']}", CUDA_VISIBLE_DEVICES="2")
    fresh.kill_server()
    shell(fresh, ROTA, "ls", CUDA_VISIBLE_DEVICES="3")
    assert variables_of_the_server(fresh)["CUDA_VISIBLE_DEVICES"] == "2"
    with rota.Client(fresh.address.url, fresh.token) as client:
        assert output(client.submit({"command": "echo $PATH"}).wait()).startswith("/opt/ours:")
    shell(fresh, "env", "-u", "CUDA_VISIBLE_DEVICES", ROTA, "server", "restart")
    assert "CUDA_VISIBLE_DEVICES" not in variables_of_the_server(fresh)


@pytest.mark.parametrize("before", ["ulimit -S -f 9000 -s 4096;", "ulimit -Sv 90000000; nice taskset -c 0"])
def test_a_task_has_its_submitters_conditions_and_the_next_has_its_own(local, before):
    probe = (sys.executable, "-c", PROBE)
    odd = ("bash", "-c", f'{before} "$@"', "-")
    assert shell(local, *odd, ROTA, "run", "--", *probe) == shell(local, *odd, *probe)
    assert output(local.run(list(probe))).encode() == shell(local, *probe)


def test_odd_variables_arrive_or_are_warned_of(local, monkeypatch):
    odd = {b"LATIN": b"caf\xe9", b"N\xff": b"1", b"a.b-c": b"=\n", b"ROTA_MINE": b"1", b"BIG": b"x" * 131_000}
    function = {b"BASH_FUNC_module%%": b"() { echo loaded $1; }"}
    for name, value in (odd | function | {b"HUGE": b"x" * 200_000, b"ROTA_INPUT_DIR": b"/in"}).items():
        monkeypatch.setitem(os.environb, name, value)
    huge, replaced = not_inherited(local.home)
    assert ("'HUGE'" in huge, "your ROTA_INPUT_DIR" in replaced) == (True, True)
    job = local.run("module cuda; env -0 >seen")
    with open("seen", "rb") as file:
        seen = dict(each.split(b"=", 1) for each in file.read().split(b"\0")[:-1])
    assert (output(job), odd.items() <= seen.items()) == ("loaded cuda\n", True)
    assert seen.keys().isdisjoint([b"HUGE", b"ROTA_INPUT_DIR", b"ROTA_BYTES", b"ROTA_CONDITIONS"])


@pytest.mark.slow
def test_a_gang_starts_within_few_open_files_and_says_when_there_are_none(fresh):
    shell(fresh, "sh", "-c", 'ulimit -n 64; exec "$@"', "-", ROTA, "ls")
    # This client names the server, so that it does not replace it.
    with rota.Client(fresh.home.address().url, fresh.home.token.read_text()) as client:
        gang = {"command": "echo up; exec sleep 600", "resources": {"cpu": 0.1}}
        printed(job := client.submit(gang | {"replicas": 70}), "up\n", task="main-69")
        job.cancel()
        finished(job, "cancelled")
        (launcher,) = psutil.Process(fresh.home.address().pid).children()
        launcher.rlimit(resource.RLIMIT_NOFILE, (6, 64))
        info = finished(client.submit(gang | {"replicas": 20}), "failed")
    assert "could not start: Rota reached its limit on open files (ulimit -n)" in info["reason"]
