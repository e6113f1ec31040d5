"""The personal server answers only its owner."""

import subprocess

import psutil
import pytest

from tests.support import needs
from tests.support.http import request


@pytest.mark.parametrize("headers", [{"Origin": "http://pages.example"}, {"Host": "rebound.example:80"}])
@pytest.mark.parametrize("path", ["/api/v1/jobs", "/openapi.json"])
def test_web_pages_get_nothing_even_with_the_token(local, path, headers):
    assert request(local, "GET", path, **headers)[0] == 401


def test_it_listens_on_loopback_only(local):
    sockets = psutil.Process(local.address.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.slow
def test_another_unix_user_cannot_read_the_home(fresh):
    needs.root()
    fresh.run("echo private")
    (fresh.folder / "public").write_text("public")
    fresh.folder.chmod(0o755)

    def read_as_nobody(path):
        return subprocess.run(
            ["cat", path], cwd=fresh.folder, user=65534, group=65534, capture_output=True
        ).stdout

    assert read_as_nobody("public") == b"public"
    assert read_as_nobody("home/token") == read_as_nobody("home/rota.db") == b""


@pytest.mark.parametrize("path", ["/api/v1/jobs", "/api/v1/code"])
def test_an_oversized_body_is_refused_before_it_is_sent(local, path):
    status, error = request(local, "POST", path, Content_Length=str(10 * 1024**3))
    assert (status, error["code"]) == (413, "too_large")


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[" * 100_000,
        b"\xff",
        [],
        {},
        {"spec": {"command": "\0"}},
        {"spec": {"command": "\ud800"}},
        {"x": 1},
    ],
)
def test_a_bad_body_gets_a_message(local, body):
    status, error = request(local, "POST", "/api/v1/jobs", body)
    assert status in (400, 422)
    assert (error["code"], bool(error["message"])) == ("invalid_input", True)


@pytest.mark.parametrize(
    "path", ["/jobs/%00", "/jobs/%ff", "/jobs?name=%00", "/jobs?label=%00=%00", "/jobs/%25"]
)
def test_odd_names_find_nothing(local, path):
    status, body = request(local, "GET", f"/api/v1{path}")
    assert status in (404, 422) or body["jobs"] == []


@pytest.mark.slow
def test_a_slash_in_a_name_stays_a_slash(fresh, postgres):
    fresh.configure(database=postgres.new_database())
    status, error = request(fresh, "GET", "/api/v1/templates/a%2Fb")
    assert (status, "'a/b'" in error["message"]) == (404, True)


@pytest.mark.slow
def test_metrics_count_jobs_and_room(fresh):
    fresh.run("false", "failed")
    lines = request(fresh, "GET", "/metrics")[1].splitlines()
    assert {'rota_jobs{state="failed"} 1.0', 'rota_free{resource="gpu"} 4.0', "rota_leader 1.0"} <= set(lines)
