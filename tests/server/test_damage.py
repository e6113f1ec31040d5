"""A home that has lost its database, its key or its Python."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import rota
from rota.client import personal
from rota.errors import InvalidInput, Unavailable
from tests.support.people import call
from tests.support.site import finished, is_alive, output, pid_of, printed, reaches
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def problems(site):
    checks = json.loads(site.cli("doctor", "--json", exits=1).stdout)
    return {check["name"]: check["message"] for check in checks if check["result"] == "problem"}


def put_in_place(site, content):
    personal.stop(site.home)
    for path in site.home.path.glob("rota.db*"):
        path.unlink()
    if content is not None:
        site.home.database.write_bytes(content)


def copy_of_the_database(site):
    with closing(sqlite3.connect(site.home.database)) as connection:
        return connection.serialize()


def test_no_other_database_starts_over_a_homes_files_and_tasks(fresh, local):
    fresh.client.status()
    older = copy_of_the_database(fresh)
    job = reaches(fresh.submit("sleep 600", resources={"gpu": 4}), "running")
    supervisor, latest = psutil.Process(pid_of(job)).ppid(), copy_of_the_database(fresh)
    fresh.home.database.unlink()
    with pytest.raises(Unavailable, match="deleted or replaced while the server ran"):
        fresh.submit("true")
    for content, words in [
        (None, "is missing"),
        (b"", "is empty"),
        (copy_of_the_database(local), r"is another site's.* rename site-\w+ there to site-\w+"),
        (older, f"does not know of still runs here .of {job.id}.*`kill {supervisor}`"),
    ]:
        put_in_place(fresh, content)
        with pytest.raises(InvalidInput, match=words):
            fresh.client.status()
        assert fresh.home.database.exists() == (content is not None)
    put_in_place(fresh, b"")
    assert "rota admin restore" in problems(fresh)["database"]

    put_in_place(fresh, latest)
    assert (job.state, job.info()["attempt"]) == ("running", 1)
    put_in_place(fresh, None)
    next(fresh.home.path.glob("site-*")).unlink()
    with pytest.raises(InvalidInput, match="does not know of"):
        fresh.client.status()
    os.kill(supervisor, signal.SIGTERM)
    eventually(lambda: not is_alive(supervisor))
    assert fresh.client.jobs()["jobs"] == []
    (history,) = [check for check in call(fresh, "GET", "/doctor") if check["name"] == "history"]
    assert job.id in history["message"]
    fresh.home.server_log.write_text("")


def test_the_doctor_finds_a_damaged_database_whether_or_not_the_server_starts(fresh):
    fresh.client.status()
    whole = copy_of_the_database(fresh)
    with closing(sqlite3.connect(fresh.home.database)) as connection:
        (page,) = connection.execute("select rootpage from sqlite_master where name = 'events'").fetchone()
    for start, has_a_server in (((page - 1) * 4096, True), (0, False)):
        put_in_place(fresh, whole[:start] + bytes(4096) + whole[start + 4096 :])
        found = problems(fresh)
        assert ("is damaged" in found["database"], "server" not in found) == (True, has_a_server)
    put_in_place(fresh, whole)


def test_jobs_and_logs_outlive_a_lost_key(fresh):
    call(fresh, "PUT", "/secrets/KEY", {"value": "very secret"})
    gate = fresh.gate()
    ended = fresh.run("echo done; touch $ROTA_OUTPUT_DIR/model")
    running = fresh.submit(f"echo began; {gate.wait}; echo $KEY", secrets=["KEY"])
    queued = fresh.submit("true", resources={"cpu": 16})
    printed(running, "began")
    key = fresh.home.secret_key.read_bytes()
    fresh.home.secret_key.unlink()
    assert "writes it back" in problems(fresh)["secret key"]
    assert "writes it back" in fresh.cli("admin", "backup", "b.tgz", exits=2).stderr
    personal.stop(fresh.home)
    assert fresh.home.secret_key.read_bytes() == key

    fresh.home.secret_key.unlink()
    assert "reset-key" in problems(fresh)["secret key"]
    assert not fresh.home.secret_key.exists()
    fresh.home.secret_key.write_text("not the key of this database")
    assert "another secret key" in fresh.cli("admin", "backup", "b.tgz", exits=2).stderr
    assert not (fresh.folder / "b.tgz").exists()
    assert "set 1 secret again: KEY" in fresh.cli("admin", "reset-key", "--yes").stderr
    assert (output(ended), [each["path"] for each in ended.files()]) == ("done\n", ["model"])
    gate.open()
    assert (finished(running)["attempt"], "very secret" in output(running)) == (1, False)
    assert "lost with the secret key" in finished(queued, "failed")["reason"]
    fresh.run("true")


def start_from_a_deleted_python(site, python, *flags):
    """The server deletes its Python first, so that it can never start the launcher."""
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    packages = [str(Path(rota.__file__).parents[1]), *filter(None, sys.path)]
    env = os.environ | {"ROTA_HOME": str(site.home.path), "PYTHONPATH": os.pathsep.join(packages)}
    code = (
        "import os, runpy, sys; os.unlink(sys.executable); runpy.run_module('rota.server', None, '__main__')"
    )
    return subprocess.Popen([python, "-c", code, *flags], env=env, stderr=subprocess.DEVNULL)


def test_a_server_whose_python_is_deleted_follows_its_tasks_and_says_why_none_starts(fresh, tmp_path):
    running = reaches(fresh.submit("sleep 600"), "running")
    personal.stop(fresh.home)
    with start_from_a_deleted_python(fresh, python := tmp_path / "old/python") as server:
        try:
            eventually(fresh.home.address)
            assert "was deleted" in problems(fresh)["environment"]
            running.cancel()
            finished(running, "cancelled")
            waiting = fresh.submit("true")
            eventually(lambda: waiting.info()["reason_code"] == "held_up")
            assert f"No such file or directory: '{python}'" in waiting.info()["reason"]
            python.symlink_to(sys.executable)
            assert finished(waiting)["attempt"] == 1
        finally:
            server.terminate()


def test_a_background_server_whose_python_is_deleted_is_replaced(fresh, tmp_path):
    start_from_a_deleted_python(fresh, tmp_path / "old/python", "--detach").wait()
    address = eventually(fresh.home.address)
    fresh.run("true")
    assert fresh.address.pid != address.pid
