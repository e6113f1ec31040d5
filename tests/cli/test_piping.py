"""What `rota run` does with its standard input."""

import os
import subprocess

import pytest

from tests.support.site import finished, output
from tests.support.waiting import PATIENCE

NOT_SENT = "standard input is not sent"


def shell(site, script):
    env = os.environ | {"ROTA_HOME": str(site.home.path)}
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": PATIENCE * 2}
    return subprocess.run(["bash", "-c", script], env=env, check=True, **options)


def test_piped_data_reaches_every_task_and_a_clone(local):
    result = shell(local, "(sleep 1; seq 3) | timeout 100 rota run --name counts --replicas 2 -- wc -l")
    assert sorted(result.stdout.splitlines()) == ["[main-0] 3", "[main-1] 3"]
    finished(again := local.client.job("counts").clone(overrides={"replicas": 1, "outputs": ["out"]}))
    assert output(again) == "3\n"


@pytest.mark.parametrize("loop", ["cat list | {}", "{} < list"])
def test_a_loop_keeps_its_lines(local, tmp_path, loop):
    (tmp_path / "list").write_text("a\nb\n")
    result = shell(local, loop.format('while read x; do rota run -- sh -c "echo $x; cat"; done'))
    assert (result.stdout, result.stderr.count(NOT_SENT)) == ("a\nb\n", 1)


def test_a_detached_job_gets_it_only_if_asked(local):
    assert NOT_SENT in local.cli("run", "-d", "--", "cat", input=b"data").stderr
    assert NOT_SENT not in local.cli("run", "-d", "--no-stdin", "--", "cat", input=b"data").stderr
    finished(job := local.client.job(local.cli("run", "-d", "--stdin", "--", "cat", input=b"data\n").stdout))
    assert output(job) == "data\n"


def test_an_idle_pipe_holds_nothing_up_and_late_data_is_told_of(local):
    gate = local.gate()
    with local.start_cli(
        "run", "--", "sh", "-c", f"echo began; {gate.wait}", stdin=subprocess.PIPE
    ) as follower:
        assert follower.stdout.readline() == b"began\n"
        os.write(follower.stdin.fileno(), b"late")
        gate.open()
        assert NOT_SENT in follower.stderr.read().decode()


def test_a_job_file_on_standard_input_is_not_also_its_data(local, tmp_path):
    (tmp_path / "job.yaml").write_text("command: wc -c")
    assert shell(local, "rota run /dev/stdin < job.yaml").stdout == "0\n"
