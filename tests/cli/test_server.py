"""The personal server's life."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.site import is_alive
from tests.support.waiting import eventually


@pytest.mark.slow
def test_it_starts_on_first_use_once_however_many_ask(fresh):
    assert '"running": false' in fresh.cli("server", "status", "--json", exits=3).stdout
    clients = [fresh.start_cli("run", "--", "true") for _ in range(4)]
    assert [client.communicate() and client.returncode for client in clients] == [0] * 4
    status = fresh.json("server", "status")
    assert status["url"].startswith("http://127.0.0.1:")
    assert fresh.home.server_log.read_text().count(" at http://") == 1
    fresh.cli("server", "stop")
    eventually(lambda: not is_alive(status["pid"]))


def test_a_second_server_is_refused(local):
    assert "already running" in local.cli("server", "start", "--foreground", exits=3).stderr


def test_check_needs_no_server(fresh):
    (fresh.folder / "job.yaml").write_text("command: python train.py")
    assert fresh.json("check", "job.yaml")["roles"]["main"]["resources"]["cpu"] == 1
    assert not fresh.home.is_served()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "words"), [("locall: {}", "did you mean 'local'"), ("\nlocal: {cpu: many}", "config.yaml:2")]
)
def test_bad_settings_are_named(fresh, text, words):
    fresh.home.config.write_text(text)
    assert words in fresh.cli("ls", exits=2).stderr


def test_settings_saved_on_windows_apply(fresh):
    fresh.home.config.write_bytes(
        "backend: Local\r\nlocal:\r\n  cpu: 3\r\n  memory: 4GB\r\n".encode("utf-8-sig")
    )
    (node,) = fresh.client.status()["nodes"]
    assert (node["cpu"], node["memory"]) == (3, 4 * 10**9)


@pytest.mark.slow
def test_rota_url_reaches_another_server(local, fresh):
    job = local.run("true")
    remote = {"ROTA_URL": local.address.url, "ROTA_TOKEN": local.cli("token").stdout}
    assert job.id in fresh.cli("ls", env=remote).stdout
    assert "token" in fresh.cli("ls", env=remote | {"ROTA_TOKEN": "wrong"}, exits=1).stderr
    assert not fresh.home.is_served()


def test_commands_do_not_load_the_servers_libraries(local):
    script = "import sys; from rota.cli.main import main; main(); print(*sys.modules, file=sys.stderr)"
    env = os.environ | {"ROTA_HOME": str(local.home.path)}
    result = subprocess.run(
        [sys.executable, "-c", script, "run", "-d", "--", "true"], env=env, capture_output=True
    )
    assert b"rota.client.transport" in result.stderr.split()
    unwanted = {b"pydantic", b"sqlalchemy", b"fastapi", b"ruamel.yaml", b"rota.formats"}
    assert unwanted.isdisjoint(result.stderr.split())


@pytest.mark.slow
def test_it_deletes_nothing_that_was_in_its_home(fresh):
    (fresh.home.path / "scratch").mkdir()
    (fresh.home.path / "scratch/mine").touch()
    fresh.cli("ls")
    assert (fresh.home.path / "scratch/mine").exists()


@pytest.mark.slow
def test_a_dry_run_and_the_doctor_work_here_too(fresh):
    assert "- echo" in fresh.cli("run", "--dry-run", "--", "echo").stdout
    assert fresh.json("ls") == []
    assert {check["name"]: check["result"] for check in fresh.json("doctor")} == dict.fromkeys(
        ["database", "storage", "home", "secret key", "environment", "threads", "machine", "start at boot"],
        "ok",
    )
    assert "not deployed on Kubernetes" in fresh.cli("admin", "image", exits=2).stderr


@pytest.mark.slow
def test_settings_that_disagree_with_what_is_stored_are_refused(fresh, tmp_path):
    job = fresh.submit("sleep 600")
    eventually(lambda: job.state == "running")
    (tmp_path / "key").write_text("another key, long enough")
    for key, value, words in [
        ("storage", str(tmp_path / "elsewhere"), "copy blobs, jobs and site-"),
        ("secret_key_file", str(tmp_path / "key"), "another secret key"),
        ("backend", "kubernetes", f"job {job.id} still runs on the local backend"),
        ("database", "mysql://x", "postgresql://"),
    ]:
        fresh.configure(**{key: value})
        assert words in fresh.cli("ls", exits=2).stderr
        fresh.configure(**{key: None})


@pytest.mark.slow
def test_its_log_can_be_json(fresh):
    fresh.configure(log_format="json")
    fresh.cli("ls")
    assert json.loads(fresh.home.server_log.read_text().splitlines()[0])["logger"] == "rota.server.serving"
