"""A server refuses what passes its limits, with far less memory to spare than it is sent."""

import http.client
import json
import resource
import select
import socket
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest

import rota
from tests.support.people import Person
from tests.support.site import finished, output

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap another process's memory"),
]

SPARE = 128 * 1024**2
CHUNK = b"100000\r\n" + b" " * 0x100000 + b"\r\n"


def capped(site, **settings):
    site.configure(**settings)
    site.run("true")
    server = psutil.Process(site.address.pid)
    server.rlimit(resource.RLIMIT_DATA, (server.memory_info().data + SPARE,) * 2)
    return server


def answer_to_an_endless_body(site, path):
    address = urlsplit(site.address.url)
    head = f"POST {path} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {site.token}\r\n"
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(
            f"{head}Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
        )
        with suppress(ConnectionError):
            while not select.select([connection], [], [], 0)[0]:
                connection.sendall(CHUNK)
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            return response.status, json.load(response)["message"]


@pytest.mark.parametrize(("path", "limit"), [("/api/v1/jobs", "16 MiB"), ("/api/v1/code", "2.1 GiB")])
def test_a_body_that_never_ends(fresh, path, limit):
    server = capped(fresh)
    status, message = answer_to_an_endless_body(fresh, path)
    assert (status, f"limit of {limit}" in message) == (413, True)
    fresh.run("true")
    assert fresh.address.pid == server.pid


def test_submissions_past_the_rate(fresh):
    settings = {"local": {"cpu": 1, "trusted_users": True}, "access": {"submissions_per_minute": 1}}
    server, alice = capped(fresh, **settings), Person(fresh, "alice", default="member")
    job, refused = {"command": "true", "env": {f"V{number}": "x" * 90_000 for number in range(10)}}, 0
    for _ in range(250):
        try:
            alice.client.submit(job)
        except rota.RateLimited:
            refused += 1
    assert refused > 240
    assert fresh.address.pid == server.pid


@pytest.mark.parametrize(
    "source", ["yes $(printf %0999d)", "tr '\\0' x </dev/zero"], ids=["lines", "one line"]
)
def test_a_log_past_the_limit_ends_its_job_and_is_kept_whole(fresh, source):
    server = capped(fresh, monitoring={"every": "0.1s", "log_limit": "200Mi"})
    command = f"trap 'echo; echo last words; exit' TERM; {source} | head -c 250M; sleep 600 & wait"
    info = finished(job := fresh.submit(command, retries=3), "failed")
    assert (info["attempt"], info["exit_code"]) == (1, 1)
    assert info["reason"].startswith("the log of main-0 passed 200 MiB, the site's `monitoring.log_limit`")
    assert output(job, tail=1) == "last words\n"
    assert fresh.address.pid == server.pid


def test_the_limit_holds_while_another_task_keeps_the_job_from_starting(fresh):
    fresh.configure(monitoring={"every": "0.1s", "log_limit": "1M"})
    roles = {
        "loud": {"command": "yes ::metric loss=1 | head -c 2M; sleep 600"},
        "broken": {"command": ["/no/such/program"], "restarts": "unlimited"},
    }
    assert fresh.run(state="failed", roles=roles).reason.startswith("the log of loud-0 passed")
