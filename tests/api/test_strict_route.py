"""What a route would otherwise pass over is refused."""

import re

import pytest

import rota
from rota.client.exec_session import ExecSession
from tests.support.http import request

CALLBACK = "/api/v1/login/sso/callback"


def test_every_route_but_the_callback_refuses_an_unknown_query_parameter(local):
    paths = request(local, "GET", "/openapi.json")[1]["paths"]
    lenient = set()
    for path, method in [(each, method) for each in paths for method in paths[each]]:
        status, answer = request(local, method.upper(), re.sub(r"{\w+}", "none", path) + "?code=c&iss=i")
        if status != 422 or not answer["message"].startswith("unknown query parameter"):
            lenient.add((path, status))
    assert lenient == {(path, 200) for path in (CALLBACK, "/healthz", "/readyz", "/metrics")}


@pytest.mark.parametrize(
    ("target", "body", "words"),
    [
        ("/jobs?stat=failed", None, "unknown query parameter 'stat'; did you mean 'state'?"),
        ("/jobs?state=failed&state=queued&owner=a&owner=b", None, "'owner' takes one value"),
        ("/jobs", b'{"spec": {"command": "true", "env": {"A": 1, "A": 2}}}', "duplicate key 'A'"),
        ("/jobs", {"spec": {"command": "true"}, "git": {"commit": "c", "dirt": True}}, "git.dirt"),
        (
            "/tokens",
            {"name": "brief", "expire_in": 60},
            "unknown key 'expire_in'; did you mean 'expires_in'?",
        ),
        ("/batches", {"jobs": [{"idempotency_key": "a"}], "idempotency_key": "b"}, "not to both"),
        ("/nodes/none/drain", {"why": "repairs"}, "unknown key 'why'"),
    ],
)
def test_a_slip_is_named(local, target, body, words):
    status, error = request(local, "POST" if body else "GET", f"/api/v1{target}", body)
    assert (status, words in error["message"]) == (422, True), error


def test_a_websocket_takes_no_query(local):
    with pytest.raises(rota.InvalidInput, match="no query parameters"):
        ExecSession(local.client._transport, "/jobs/none/exec?task=main-1", {})
