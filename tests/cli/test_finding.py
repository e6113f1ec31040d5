"""Listing, naming and removing jobs, and the commands that help with the others."""

import subprocess

import click
import pytest

from rota.cli.main import cli
from tests.support import needs
from tests.support.waiting import eventually


@pytest.mark.slow
def test_ls_filters_pages_and_counts(fresh):
    ok = [fresh.run("true", name=f"ok_{n}", labels={"team": "ab"[n % 2]}).id for n in range(3)]
    bad = fresh.run("false", "failed", name="ok-bad").id

    def listed(*flags):
        return [job["id"] for job in fresh.json("ls", *flags)]

    assert listed() == [bad, *reversed(ok)]
    assert listed("--state", "FAILED") == [bad]
    assert listed("--name", "ok_*", "--limit", 2) == [ok[2], ok[1]]
    assert listed("--label", "team=b") == [ok[1]]
    assert listed("--owner", "somebody-else") == []
    assert fresh.json("ls", "--counts") == {"succeeded": 3, "failed": 1}
    assert "the newest 1 of 4" in fresh.cli("ls", "-n", 1).stderr
    first = fresh.client.jobs(limit=3)
    second = fresh.client.jobs(limit=3, cursor=first["next"])
    assert (first["total"], [job["id"] for job in second["jobs"]], second["next"]) == (4, [ok[0]], None)


def test_a_job_goes_by_a_unique_prefix_or_name(local):
    job = local.run("true", name="only one")
    assert local.json("show", job.id[:7])["id"] == local.json("show", "only one")["id"] == job.id
    twin = local.run("true", name="only one")
    message = local.cli("show", "only one", exits=2).stderr
    assert job.id in message
    assert twin.id in message


def test_a_failed_job_shows_its_last_lines_as_plain_text(local):
    job = local.run(r"printf '\033[2Jboom\n'; exit 1", "failed")
    for command in ("show", "why"):
        shown = local.cli(command, job.id).stdout
        assert "main-0 exited with code 1" in shown
        assert "  boom\n" in shown
        assert "\033" not in shown


def test_rm_hides_at_once_and_restore_brings_back(local):
    job = local.submit("sleep 600")
    assert "--force" in local.cli("rm", job.id, exits=2).stderr
    local.cli("rm", "--force", job.id)
    assert job.id not in local.cli("ls").stdout
    assert "rota restore" in local.cli("logs", job.id, exits=2).stderr
    local.cli("restore", job.id)
    assert job.wait().state == "cancelled"


def test_a_purge_takes_the_jobs_own_files_and_leaves_shared_ones(fresh, tmp_path):
    fresh.configure(retention=0)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/a").write_text("shared code")
    gone = fresh.run('echo own-output | tee "$ROTA_OUTPUT_DIR/f" "$ROTA_CHECKPOINT_DIR/f"', code="code")
    kept = fresh.run("true", code="code")

    def stored():
        files = [*fresh.home.path.glob("blobs/*/*"), *fresh.home.path.glob("jobs/**/*")]
        return [path.read_bytes() for path in files if path.is_file()]

    gone.remove()
    eventually(
        lambda: (
            subprocess.run(["grep", "-rqs", "own-output", "blobs", "jobs"], cwd=fresh.home.path).returncode
            == 1
        )
    )
    assert b"shared code" in stored()
    assert fresh.json("ls", "--removed") == []
    assert kept.clone().wait().state == "succeeded"


def commands(group=cli, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield pytest.param(command, id=" ".join((*path, name)))
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


@pytest.mark.parametrize("command", list(commands()))
def test_every_help_has_an_example(command):
    assert "Example" in command.help


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--help"], 0, "rota run -- python train.py"),
        (["--version"], 0, "rota, version"),
        (["lss"], 2, "did you mean 'ls'"),
        (["run"], 2, "give one job file"),
        (["run", "train.py"], 2, "rota run -- python train.py"),
        (["run", "absent.yaml"], 2, "absent.yaml"),
        (["ls", "--state", "runing"], 2, "did you mean 'running'"),
    ],
)
def test_help_and_slips(local, arguments, code, words):
    result = local.cli(*arguments, exits=code)
    assert words in (result.stderr if code else result.stdout)


def test_bash_completes_commands_and_ids(local):
    job = local.run("true")
    script = """
        eval "$(rota completion bash)"
        COMP_WORDS=(rota "$@"); COMP_CWORD=$#; _rota_completion rota; echo "${COMPREPLY[@]}"
    """

    def complete(*words):
        command = ["env", f"ROTA_HOME={local.home.path}", needs.program("bash"), "-c", script, "bash", *words]
        return subprocess.check_output(command, text=True).split()

    assert complete("res") == ["resume", "restore"]
    assert complete("logs", job.id[:6]) == [job.id]
