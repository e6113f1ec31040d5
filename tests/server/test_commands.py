"""Commands that run inside a task, beside a frozen server, or with a home in an odd place."""

import os
import signal

import psutil
import pytest

import rota
from rota.client import server_check
from rota.client.inputs import Input
from rota.home import Home
from rota.snapshot.folder import CodeFolder
from tests.support.site import BIN, finished, output, pid_of, printed
from tests.support.waiting import eventually


@pytest.mark.slow
def test_a_server_that_a_task_starts_is_no_part_of_that_task(fresh):
    down, done = fresh.gate(), fresh.gate()
    call = f"env -i ROTA_HOME={fresh.home.path} {BIN}/rota ls"
    (data := fresh.folder / "data").mkdir()
    script = f"echo began; {down.wait}; {call} && echo called; {done.wait}"
    job = fresh.submit(script, inputs={"data": str(data)})
    printed(job, "began")
    supervisor = psutil.Process(pid_of(job)).parent()
    fresh.kill_server()
    down.open()
    server = psutil.Process(eventually(fresh.home.address).pid)
    assert supervisor not in server.parents()
    printed(job, "called")
    done.open()
    assert finished(job)["attempt"] == 1
    assert fresh.address.pid == server.pid
    # Under root, that input was read-only in the supervisor's mounts.
    fresh.run(f"touch {data}/file")


def test_a_frozen_server_is_named(fresh, monkeypatch):
    monkeypatch.setattr(server_check, "_WARN_AFTER", 0.2)
    fresh.client.status()
    os.kill(pid := fresh.address.pid, signal.SIGSTOP)
    try:
        with pytest.raises(rota.Unavailable, match=f"frozen.*kill -CONT {pid}"):
            rota.Client(home=fresh.home.path).status()
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_task_gets_a_relative_home_as_a_whole_path(local, monkeypatch):
    monkeypatch.chdir(local.folder)
    monkeypatch.setenv("ROTA_HOME", "home")
    assert output(local.run("echo $ROTA_HOME")) == f"{local.home.path}\n"


def test_no_homes_keys_are_stored_as_code_or_input(tmp_path):
    for name in ("other/token", "other/secret.key", "other/rota.db", "lexer/token"):
        (path := tmp_path / "code" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    (tmp_path / "code/link").symlink_to(tmp_path / "code/other/token")
    own = Home(tmp_path / "own")
    code, given = CodeFolder(tmp_path / "code", own.path), Input(tmp_path / "code", "inputs", own)
    for entries in (code.entries, given._entries):
        assert [each.path for each in entries if each.is_file] == ["lexer/token"]
    assert "is a Rota home" in code.warnings[0]
