"""A task's ports: forwarded, at a path for programs, and at a host of their own for browsers."""

import hashlib
import http.client
import json
import os
from contextlib import closing, contextmanager, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import rota
from tests.conftest import MACHINE
from tests.support.cluster import kubectl
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.services import serve, settles
from tests.support.site import Site, finished, reaches
from tests.support.visits import WEB_APP, serving
from tests.support.waiting import eventually


def ask(site, job, path, method="GET", body=None, task="main-0", **headers):
    connection = http.client.HTTPConnection(site.address.url.removeprefix("http://"), timeout=60)
    headers = {"Authorization": f"Bearer {site.token}"} | headers
    connection.request(method, f"/api/v1/ports/{job.id}/{task}/web{path}", body, headers)
    return connection.getresponse()


def websocket_url(site, path):
    return f"{site.address.url.replace('http', 'ws')}/api/v1{path}"


def call_service(site, path, method="GET"):
    connection = http.client.HTTPConnection(site.address.url.removeprefix("http://"), timeout=60)
    connection.request(method, f"/api/v1/services/app{path}", None, {"Authorization": f"Bearer {site.token}"})
    return connection.getresponse()


@contextmanager
def shell_in(site, job, person):
    address, protocols = websocket_url(site, f"/jobs/{job.id}/exec"), ["rota", f"rota.token.{person.token}"]
    with connect(address, subprotocols=protocols, origin=site.address.url, proxy=None) as shell:
        shell.send(json.dumps({"command": ["cat"]}))
        shell.send(b"typed")
        assert (json.loads(shell.recv()), shell.recv()) == ({"task": "main-0"}, b"\x01typed")
        yield shell


def test_requests_streams_and_websockets_pass_through(site):
    job, data = serving(site, replicas=2, ports={"web": {"token": True}}), os.urandom(3_000_000)
    for body in (data, iter([data[:5], data[5:]])):
        answer = ask(site, job, "/a%2Fb?x=1%202", "POST", body, "main-1", Cookie="console=1")
        seen = json.load(answer)
        assert (seen["index"], seen["path"], seen["body"]) == (
            "1",
            "/a%2Fb?x=1%202",
            hashlib.sha256(data).hexdigest(),
        )
    assert (site.token in json.dumps(seen), "cookie" in seen["headers"], seen["has_token"]) == (
        False,
        False,
        True,
    )
    assert (answer.getheader("Set-Cookie"), answer.getheader("Content-Security-Policy")) == (None, "sandbox")
    assert ask(site, job, "/", "HEAD").getheader("Content-Length") == "7"
    assert ask(site, job, "/odd").read() == b"ends by closing"
    with pytest.raises(http.client.IncompleteRead):
        ask(site, job, "/cut").read()

    with closing(ask(site, job, "/zeros/4000")), closing(ask(site, job, "/events")) as events:
        assert events.readline() == b"first\n"
        assert len(ask(site, job, "/zeros/20").read()) == 20 * 2**20
        ask(site, job, "/release", "POST").read()
        assert events.read() == b"last\n"
    address = websocket_url(site, f"/ports/{job.id}/main-0/web/")
    with connect(address, subprotocols=[f"rota.token.{site.token}"], proxy=None) as websocket:
        websocket.send("hello")
        assert websocket.recv() == "HELLO"
        with pytest.raises(ConnectionClosed, match="received 4001"):
            websocket.recv()


def test_forward_and_what_is_not_there(site):
    job = serving(site, ports=["web", "unused"])
    forwarder = site.start_cli("forward", job.id, "0:web")
    try:
        address = forwarder.stdout.readline().decode().strip()
        for _ in range(2):
            with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
                connection.request("GET", "/zeros/8")
                assert len(connection.getresponse().read()) == 8 * 2**20
        for arguments, words in [
            (("forward", job.id, "wbe"), "did you mean 'web'"),
            (("forward", job.id, f"{address.partition(':')[2]}:web"), "Address already in use"),
            (("url", job.id), "name one of web, unused"),
            (("url", job.id, "6006"), "use `rota forward"),
            (("url", job.id, "web", "--task", "main-3"), "has no task 'main-3'"),
        ]:
            assert words in site.cli(*arguments, exits=2).stderr
        status, answer = request(site, "GET", f"/api/v1/ports/{job.id}/main-0/unused/")
        assert (status, "nothing answers at main-0, port unused" in answer["message"]) == (503, True)
        job.cancel()
        assert forwarder.wait(60) == 0
    finally:
        forwarder.kill()


def test_a_redirect_takes_the_callers_token_to_none_of_rotas_routes(local):
    job = serving(local)
    own = f"/api/v1/ports/{job.id}/main-0/web"
    for given, expected in {
        "next?page=2": f"{own}/a/next?page=2",
        "/api/v1/jobs": f"{own}/api/v1/jobs",
        "../../../../../../jobs": f"{own}/jobs",
        f"{local.address.url}/api/v1/jobs": f"{own}/api/v1/jobs",
        "/%2e%2e/%2E%2e/jobs": None,
        "//localhost/api/v1/jobs": None,
        "http://[": None,
    }.items():
        answer = ask(local, job, "/a/b", **{"Redirect-To": given})
        withheld = None if expected else given
        assert (answer.headers["Location"], answer.headers["Rota-Withheld-Location"]) == (expected, withheld)


@pytest.mark.slow
def test_a_tasks_page_can_neither_read_nor_use_the_visitors_rights(local, browser):
    one, other = serving(local), serving(local)
    links = [local.cli("url", job.id).stdout.strip() for job in (one, other)]
    page, origins = browser.new_page(), [link.partition("/?")[0] for link in links]
    assert page.goto(origins[0]).status == 401
    assert page.goto(f"{origins[0]}/?{links[1].partition('/?')[2]}").status == 401
    page.goto(links[1])
    page.goto(links[0])
    page.goto(f"{origins[0]}/usurp")
    seen = page.goto(origins[0]).json()
    assert (seen["headers"]["cookie"], page.evaluate("document.cookie"), page.url) == (
        "own=1",
        "own=1",
        f"{origins[0]}/",
    )
    assert "rota-pass" not in json.dumps(seen)

    opens = """url => new Promise(done => {
        const socket = new WebSocket(url.replace("http", "ws"));
        socket.onopen = () => done(true);
        socket.onerror = () => done(false);
    })"""
    assert [page.evaluate(opens, origin) for origin in origins] == [True, False]
    options = "{method: 'POST', mode: 'no-cors', credentials: 'include'}"
    for target in (f"{origins[1]}/release", f"{local.address.url}/api/v1/jobs/{other.id}/cancel"):
        with page.expect_response(target) as refusal:
            page.evaluate(f"fetch('{target}', {options}).catch(() => null); 0")
        assert refusal.value.status in (401, 403)
    own_api = page.evaluate("fetch('/api/v1/jobs').then(answer => answer.json())")
    assert (own_api["path"], other.state) == ("/api/v1/jobs", "running")


@pytest.mark.slow
def test_only_the_owner_and_administrators_enter_and_not_after_a_review(tmp_path):
    site = Site(
        tmp_path, {"local": MACHINE | {"trusted_users": True}, "port_urls": "https://*.apps.example.org"}
    )
    try:
        set_queue(site, "lab")
        ada, bob = Person(site, "ada", lab="member"), Person(site, "bob", lab="admin")
        job = serving(ada)
        assert ada.cli("url", job.id).stdout.startswith(f"https://{job.id}-0-0.apps.example.org/?")
        for command in (("exec", job.id, "--", "true"), ("url", job.id), ("forward", job.id)):
            assert "the job's owner or an administrator" in bob.cli(*command, exits=2).stderr
        assert (ask(bob, job, "/").status, ask(ada, job, "/").status, ask(site, job, "/").status) == (
            403,
            200,
            200,
        )
        entries = site.json("audit", "--user", "bob")
        assert [(each["target"], each["allowed"]) for each in entries] == [(job.id, False)] * 4

        cy = Person(site, "cy", {"is_admin": True}, lab="member")
        dee = Person(site, "dee", lab="member")
        settles(serve(bob), 1)
        with shell_in(site, job, ada) as adas, shell_in(site, job, cy) as cys:
            kept = ask(site, job, "/events"), call_service(bob, "/events")
            cut = ask(ada, job, "/events"), ask(cy, job, "/events"), call_service(dee, "/events")
            assert {stream.readline() for stream in (*kept, *cut)} == {b"first\n"}
            call(site, "PATCH", "/users/ada", {"is_disabled": True})
            call(site, "PATCH", "/users/cy", {"is_admin": False})
            call(site, "DELETE", "/queues/lab/members/dee")
            for stream in cut:
                with pytest.raises(http.client.IncompleteRead):
                    stream.read()
            for shell in (adas, cys):
                with pytest.raises(ConnectionClosed):
                    shell.recv(60)
        ask(site, job, "/release", "POST").read()
        call_service(bob, "/release", "POST").read()
        assert [stream.read() for stream in kept] == [b"last\n"] * 2
        assert ask(ada, job, "/").status == 401

        set_queue(site, "lab", review="always")
        reviewed = bob.submit(WEB_APP, ports=["web"])
        site.client.job(reviewed.id).approve()
        eventually(lambda: ask(bob, reviewed, "/").status == 200)
        for who, command in (
            (bob, ("exec", reviewed.id)),
            (site, ("exec", reviewed.id)),
            (bob, ("forward", reviewed.id, 22)),
        ):
            assert "shells_after_review=true" in who.cli(*command, exits=2).stderr
        site.cli("queues", "set", "lab", "shells_after_review=true")
        bob.cli("exec", reviewed.id, "--", "true")
    finally:
        site.close()


@pytest.mark.slow
def test_a_job_ends_once_it_is_unused_and_idle(fresh):
    fresh.configure(monitoring={"every": 0.3})
    fresh.client.status()
    used, busy = serving(fresh, idle_timeout=5), fresh.submit("while :; do :; done", idle_timeout=5)
    direct = serving(fresh, idle_timeout=5)
    port = fresh.client._transport.call("GET", f"/jobs/{direct.id}/record")["attempts"][0]["rendering"]
    port = port["named_ports"][0]["web"]
    polled = serving(fresh, idle_timeout=5)

    def use_them():
        ask(fresh, used, "/").read()
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/")
            connection.getresponse().read()
        return ask(fresh, polled, "/", **{"Sec-Fetch-Dest": "empty"}).status == 409

    eventually(use_them)
    assert (finished(polled, "cancelled")["reason"], used.state, busy.state) == (
        "unused for 5s",
        "running",
        "running",
    )
    assert direct.state == "running"
    finished(used, "cancelled")
    finished(direct, "cancelled")


@pytest.mark.cluster
def test_a_node_port_needs_the_administrators_permission(own):
    number = 30_000 + os.getpid() % 2000
    keys = {"ports": {"web": {"node_port": number}}, "env": {"HOST": "0.0.0.0"}}
    with pytest.raises(rota.InvalidInput, match=r"kubernetes\.allow\.node_ports"):
        own.submit("true", **keys)
    own.set(allow={"node_ports": True})
    reaches(serving(own, **keys), "running")
    node = kubectl("get", "nodes", "-o", "jsonpath={.items[0].status.addresses[0].address}")

    def answers():
        with suppress(OSError), closing(http.client.HTTPConnection(node, number, timeout=2)) as connection:
            connection.request("GET", "/")
            return json.load(connection.getresponse())["index"] == "0"

    eventually(answers)
