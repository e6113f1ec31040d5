"""`rota exec`, `rota ssh` and held failures, on every backend."""

import os
import subprocess

import pytest

from tests.support import needs
from tests.support.site import finished, printed, reaches, reaches_reason
from tests.support.visits import Terminal
from tests.support.waiting import eventually

IDLE = "echo up; sleep 600"


def has_process(site, job, words):
    return (
        words in site.cli("exec", job.id, "--", "sh", "-c", "cat /proc/[0-9]*/cmdline | tr '\\0' ' '").stdout
    )


@pytest.mark.slow
def test_a_terminal_resizes_interrupts_and_gives_the_exit_code(site):
    job = reaches(site.submit(IDLE), "running")
    with Terminal(site, "exec", job.id) as terminal:
        terminal.type("stty size; echo $ROTA_ROLE-$((6 * 7))\n")
        terminal.expect("30 100")
        terminal.expect("main-42")
        terminal.resize(40, 120)
        # `sh -c` could swallow a Ctrl-C that comes between its two commands.
        terminal.type(
            "until [ \"$(stty size)\" = '40 120' ]; do sleep 0.1; done; (echo re''sized; exec sleep 500)\n"
        )
        terminal.expect("resized")
        terminal.type("\x03")
        terminal.expect("^C")
        terminal.type("echo code=$?; exit 7\n")
        terminal.expect("code=130")
        assert (terminal.process.wait(60), terminal.is_as_before()) == (7, True)
    assert job.state == "running"


@pytest.mark.slow
def test_a_command_has_the_tasks_environment_folder_and_own_streams(site, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/note").write_text("here\n")
    site.client.set_secret("VISITED", "a secret")
    roles = {
        "aid": {"command": IDLE, "helper": True},
        "work": {"command": IDLE, "code": "code", "replicas": 2},
    }
    job = reaches(site.submit(roles=roles, secrets=["VISITED"], env={"A": "it's $(x)"}), "running")
    script = 'cat note; echo "$ROTA_ROLE-$ROTA_INDEX $A $VISITED $1"; echo oops >&2; exit 3'
    result = site.cli("exec", job.id, "--", "sh", "-c", script, "sh", "$HOME -x", exits=3)
    assert (result.stdout, result.stderr) == ("here\nwork-0 it's $(x) a secret $HOME -x\n", "oops\n")
    data = os.urandom(5_000_000)
    assert site.cli("exec", job.id, "--task", "work-1", "--", "cat", input=data).raw == data
    entry = site.json("audit", "--limit", 1)[0]
    assert (entry["action"], entry["target"], entry["detail"]) == ("job.exec", job.id, "work-1: cat")

    assert "nvtop: command not found; " in site.cli("exec", job.id, "--", "nvtop", exits=127).stderr
    assert "did you mean 'work-1'" in site.cli("exec", job.id, "--task", "wor-1", exits=2).stderr
    job.cancel()
    finished(job, "cancelled")
    assert f"has ended; see `rota logs {job.id}`" in site.cli("exec", job.id, exits=2).stderr


@pytest.mark.slow
def test_what_it_starts_ends_with_the_visitor_or_else_with_the_task(site):
    gate, beat = site.gate(), site.shared / f"beat-{os.urandom(4).hex()}"
    job = reaches(site.submit(gate.wait, grace=600), "running")
    visitor = site.start_cli(
        "exec", job.id, "--", "sh", "-c", "echo in; sleep 54321; :", stdin=subprocess.PIPE
    )
    assert visitor.stdout.readline() == b"in\n"
    visitor.kill()
    eventually(lambda: not has_process(site, job, "sleep 54321"), "the command to end")

    daemon = (
        f"setsid flock {beat} sleep 600 </dev/null >/dev/null 2>&1 & until ! flock -n {beat} true; do :; done"
    )
    site.cli("exec", job.id, "--", "sh", "-c", daemon)
    assert subprocess.run(["flock", "-n", beat, "true"]).returncode == 1
    with Terminal(site, "exec", job.id) as terminal:
        terminal.type("echo $((6 * 7))\n")
        terminal.expect("42")
        gate.open()
        finished(job)
        assert terminal.process.wait(60) != 0
    assert subprocess.run(["flock", "-n", beat, "true"]).returncode == 0


@pytest.mark.slow
def test_a_failed_task_is_held_for_a_shell(site, tmp_path):
    (tmp_path / "code").mkdir()
    job = site.submit("echo clue >left; exit 3", code="code", debug={"hold": "30m"})
    reaches_reason(job, "main-0: exited with code 3, and is held for 30m; enter it with `rota exec`")
    assert site.cli("exec", job.id, "--", "cat", "left").stdout == "clue\n"
    job.cancel()
    assert finished(job, "cancelled")["tasks"][0]["exit_code"] == 3
    assert finished(site.submit("exit 4", debug={"hold": 1}), "failed")["exit_code"] == 4
    finished(site.submit("true", debug={"hold": "30m"}))


def test_a_program_that_is_missing_can_be_looked_for(local):
    job = local.submit(["no-such-program"], debug={"hold": "30m"})
    reaches_reason(job, "exited with code 127, and is held")
    assert local.cli("exec", job.id, "--", "printenv", "ROTA_JOB_ID").stdout == f"{job.id}\n"


@pytest.mark.slow
def test_a_shell_works_after_the_server_restarts(fresh):
    job = fresh.submit(IDLE)
    printed(job, "up")
    fresh.kill_server()
    assert fresh.cli("exec", job.id, "--", "echo", "back").stdout == "back\n"


@pytest.mark.slow
def test_ssh_scp_and_rsync_use_the_owners_key(site, tmp_path):
    ssh = needs.program("ssh")
    needs.program("sshd", "/usr/sbin")
    for name in ("own", "other"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    (tmp_path / "code").mkdir()
    job = reaches(site.submit(IDLE, ssh=True, code="code", env={"A": "it's"}), "running")
    own = ("-i", tmp_path / "own")
    said = site.cli("ssh", job.id, *own, "--", 'echo "$ROTA_JOB_ID $A" | tee made; exit 5', exits=5)
    assert said.stdout == f"{job.id} it's\n"

    (tmp_path / "config").write_text(entry := site.cli("ssh", job.id, *own, "--config").stdout)
    host, config = f"rota-{job.id}", ["-F", tmp_path / "config", "-o", "BatchMode=yes"]
    subprocess.run(["scp", "-q", *config, f"{host}:made", "copied"], check=True)
    assert (tmp_path / "copied").read_text() == said.stdout
    if not site.job_defaults:
        shell = f"{ssh} -F {tmp_path}/config"
        subprocess.run([needs.program("rsync"), "-e", shell, "copied", f"{host}:synced"], check=True)
        assert site.cli("exec", job.id, "--", "cat", "synced").stdout == said.stdout
    (tmp_path / "config").write_text(entry.replace(f'"{tmp_path}/own"', f"{tmp_path}/other"))
    assert (
        "Permission denied"
        in subprocess.run([ssh, *config, host, "true"], capture_output=True, text=True).stderr
    )
    assert site.json("audit", "--limit", 1)[0]["action"] == "job.ssh"


@pytest.mark.parametrize(("keys", "words"), [({}, "without `ssh: true`"), ({"ssh": True}, "no public key")])
def test_ssh_says_what_it_lacks(local, tmp_path, keys, words):
    if not keys:
        (tmp_path / "key.pub").write_text("ssh-ed25519 AAAA\n")
    job = reaches(local.submit(IDLE, **keys), "running")
    for flags in ((), ("--stdio",)):
        assert words in local.cli("ssh", job.id, "-i", tmp_path / "key", *flags, exits=2).stderr
