"""`rota run`, and the commands that follow a job."""

import json
import os
import pty
import signal
import subprocess
import zipfile

import pytest

from tests.support.site import finished, output, reaches


def test_a_bare_command_prints_only_its_output(local):
    result = local.cli("run", "--", "echo", "a  b", "--gpu")
    assert result.stdout == "a  b --gpu\n"
    assert "succeeded" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--", "sh", "-c", "exit 7"], 7),
        (["--", "sh", "-c", "kill -9 $$"], 137),
        (["--timeout", "0.2s", "--", "sleep", "600"], 124),
        (["--", "no-such-program"], 127),
    ],
)
def test_run_exits_as_the_job_did(local, arguments, code):
    assert "failed" in local.cli("run", *arguments, exits=code).stderr


def test_run_exits_130_if_the_job_is_cancelled(local):
    follower = local.start_cli("run", "--", "sh", "-c", "echo $ROTA_JOB_ID; sleep 600")
    local.cli("cancel", follower.stdout.readline().decode().strip())
    follower.communicate()
    assert follower.returncode == 130


def test_ctrl_c_detaches(local):
    follower = local.start_cli("run", "--", "sh", "-c", "echo $ROTA_JOB_ID; sleep 600")
    id = follower.stdout.readline().decode().strip()
    follower.send_signal(signal.SIGINT)
    assert f"rota logs -f {id}" in follower.communicate()[1].decode()
    reaches(local.client.job(id), "running")


def test_several_tasks_are_told_apart(local):
    lines = local.cli("run", "--replicas", 2, "--", "printenv", "RANK").stdout.splitlines()
    assert sorted(lines) == ["[main-0] 0", "[main-1] 1"]


def test_detach_prints_only_the_id_and_wait_reports(local):
    good, bad = (
        local.cli("run", "-d", "--", program).stdout.removesuffix("\n") for program in ("true", "false")
    )
    local.cli("wait", good)
    assert bad in local.cli("wait", good, bad, exits=1).stderr
    local.cli("wait", local.submit("sleep 600").id, "--timeout", "0.1s", exits=124)


def test_a_windows_file_runs_like_a_clean_one(local, tmp_path):
    text = "params: {word: hi}\nsetup: |\n  A=1\n  B=2\ncommand: |\n  echo $A$B\n  echo ${{ params.word }}\n"
    (tmp_path / "job.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert local.cli("run", tmp_path / "job.yaml", "--param", "word=no").stdout == "12\nno\n"


def test_params_have_one_type_through_every_door(local, tmp_path):
    expected = {"lr": 1e-5, "country": "no", "version": "1.10"}
    command = "echo " + " ".join(f"${{{{ params.{name} }}}}" for name in expected)
    (tmp_path / "a.yaml").write_text(
        f'command: {command}\nparams: {{lr: 1e-5, country: no, version: "1.10"}}'
    )
    (tmp_path / "b.json").write_text(json.dumps({"command": command, "params": expected}))
    (tmp_path / "c.yaml").write_text(f"command: {command}")
    flags = ["-p", "lr=1e-5", "-p", "country=no", "-p", "version=1.10"]
    ids = [
        local.cli("run", "-d", tmp_path / file, *rest).stdout.strip()
        for file, *rest in (["a.yaml"], ["b.json"], ["c.yaml", *flags])
    ]
    ids.append(local.submit(command, params=expected).id)
    assert [local.json("show", id)["params"] for id in ids] == [expected] * 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("command: true\nretrys: 2", ["job.yaml:2", "did you mean 'retries'"]),
        ("command: true\nresources:\n  memory: 4 gigs", ["job.yaml:3", "4Gi"]),
        ("command: true\ncommand: false", ["job.yaml:2", "line 1"]),
        ("command: true\ncode: sorce", ["job.yaml:2", "did you mean 'source'"]),
        ("command: true\ncode: evil.zip", ["job.yaml:2", "../outside"]),
        ("command: true\nresources: {gpu: 9}", ["job.yaml:2", "9 GPUs, but this machine has 4 GPUs"]),
    ],
)
def test_bad_input_names_the_place_and_stores_nothing(local, tmp_path, text, words):
    (tmp_path / "job.yaml").write_text(text)
    (tmp_path / "source").mkdir()
    with zipfile.ZipFile(tmp_path / "evil.zip", "w") as archive:
        archive.writestr("fine", str(tmp_path))
        archive.writestr("../outside", "x")
    before = local.client.jobs()["total"], set(local.home.path.glob("blobs/*/*"))
    result = local.cli("run", "job.yaml", cwd=tmp_path, exits=2)
    assert [word for word in words if word not in result.stderr] == [], result.stderr
    assert (local.client.jobs()["total"], set(local.home.path.glob("blobs/*/*"))) == before


def test_a_zip_runs_as_code(local, tmp_path):
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("note", "zipped")
    assert local.cli("run", "--code", tmp_path / "code.zip", "--", "cat", "note").stdout == "zipped\n"


def test_the_spec_and_the_commit_are_kept(local, tmp_path):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    (tmp_path / "job.yaml").write_text("# a comment\ncommand: true\ncode: .\n")
    for step in (["init", "-qb", "trunk"], ["add", "."], ["commit", "-qm", "m"]):
        subprocess.run([*git, *step], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    id = local.cli("run", "-d", tmp_path / "job.yaml").stdout.strip()
    assert finished(local.client.job(id))["git"] == {"commit": commit, "branch": "trunk", "dirty": False}
    assert local.cli("show", id, "--spec").stdout == (tmp_path / "job.yaml").read_text()
    assert json.loads(local.cli("show", id, "--rendered").stdout)["attempts"][0]["rendering"]["tasks"]


def test_pause_clone_extend_and_why(local):
    job = reaches(local.submit("echo ${{ params.a }}; sleep 600", params={"a": 1}, timeout="1h"), "running")
    local.cli("extend", job.id, "3h")
    assert "times out in" in local.cli("why", job.id).stdout
    local.cli("pause", job.id)
    reaches(job, "paused")
    assert f"rota resume {job.id}" in local.cli("why", job.id).stdout
    local.cli("resume", job.id)
    clone = local.client.job(local.cli("clone", job.id, "-p", "a=2").stdout.strip())
    assert clone.info()["params"] == {"a": 2}
    assert "no job has the id" in local.cli("cancel", "nothing", job.id, exits=2).stderr
    finished(job, "cancelled")


def test_download_draws_a_bar_on_a_terminal(local, tmp_path):
    job = local.run('seq 1000 >"$ROTA_OUTPUT_DIR/f"')
    screen, terminal = pty.openpty()
    assert local.start_cli("download", job.id, tmp_path / "out", stderr=terminal, stdout=None).wait() == 0
    assert b"100%" in os.read(screen, 65536)
    assert (tmp_path / "out/f").read_text().endswith("1000\n")
    os.close(screen)
    os.close(terminal)


def test_secrets_are_set_listed_and_removed(local):
    local.cli("secret", "set", "FROM_CLI", input=b"typed-value\r\n")
    assert "FROM_CLI" in local.cli("secret", "ls").stdout
    assert output(local.run("echo ${#FROM_CLI}", secrets=["FROM_CLI"])) == "11\n"
    local.cli("secret", "rm", "FROM_CLI")
    local.cli("secret", "rm", "FROM_CLI", exits=2)


def test_a_command_that_asks_for_nothing_is_told_what_the_machine_has(local):
    told = local.cli("run", "-d", "--", "true")
    assert "one thread and no GPU" in told.stderr
    assert "`--cpu 16 --gpu 4`" in told.stderr
    assert len(told.stdout.split()) == 1
    assert "thread" not in local.cli("run", "--cpu", 1, "--", "true").stderr
