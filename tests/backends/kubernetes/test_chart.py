"""The chart is installed, runs jobs, one with another site, and rolls over to another image under them."""

import base64
import http.client
import json
import os
import ssl
import subprocess
import time
from contextlib import closing, suppress

import pytest

import rota
from tests.support import needs
from tests.support.certificates import make_certificate
from tests.support.cluster import NO_REQUESTS, WORKER, apart, kubectl, variable
from tests.support.echoes import echoing, gets_through
from tests.support.images import server_image
from tests.support.people import call
from tests.support.servers import S3_KEYS
from tests.support.site import BIN, REPOSITORY, finished, output, printed
from tests.support.sites import PROJECT, approve, new_site, part_at, peer_of, project_of
from tests.support.waiting import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

OWN_PEER = {"podSelector": {"matchLabels": {"app": "dashboard"}}}


def helm(*arguments):
    result = subprocess.run([needs.program("helm"), *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr + kubectl(
        "logs", "-n", arguments[1], f"deployment/{arguments[1]}", check=False
    )
    return result.stdout


@pytest.fixture
def release(request, tmp_path, monkeypatch):
    variable("ROTA_TEST_HOST", "an address at which pods reach this machine")
    postgres, s3 = map(request.getfixturevalue, ("postgres", "s3"))
    name = f"rota-{os.urandom(3).hex()}"
    kubernetes = {
        "image": variable("ROTA_TEST_IMAGE", "an image"),
        "network_policy": {"allow_from": [OWN_PEER]},
    }
    settings = s3.new_settings() | {"kubernetes": apart(kubernetes)}
    values = {
        "image": server_image(tmp_path / "layer"),
        "envSecret": "env",
        "tlsSecret": "tls",
        "settings": settings,
        "peers": {
            "enabled": True,
            "service": {"type": "NodePort"},
            "ingress": {"host": f"{name}.example.org"},
        },
    } | ({"resources": NO_REQUESTS} if WORKER else {})
    (tmp_path / "values").write_text(json.dumps(values))
    env = S3_KEYS | {"ROTA_DATABASE": postgres.new_database()}
    kubectl("create", "namespace", name)
    try:
        kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        kubectl(
            "-n",
            name,
            "create",
            "secret",
            "generic",
            "env",
            *(f"--from-literal={k}={v}" for k, v in env.items()),
        )
        notes = helm("install", name, REPOSITORY / "deploy/chart", "-n", name, "-f", tmp_path / "values")
        assert f"rota site init NAME --listen 0.0.0.0:7447 --address {name}.example.org:443" in notes
        # The replicas wait for their certificate, which must name the Service's address.
        address = kubectl("-n", name, "get", "service", name, "-o", "jsonpath={.spec.clusterIP}")
        authority, certificate, key = make_certificate(tmp_path, f"IP:{address}")
        monkeypatch.setenv("ROTA_CA_FILE", authority)
        kubectl("-n", name, "create", "secret", "tls", "tls", "--cert", certificate, "--key", key)
        kubectl("-n", name, "rollout", "status", f"deployment/{name}", "--timeout=120s")
        yield name
    finally:
        subprocess.run(["helm", "uninstall", name, "-n", name], capture_output=True)
        kubectl("delete", "namespace", name, f"{name}-jobs", "--ignore-not-found", "--timeout=120s")


@pytest.fixture
def south(tmp_path):
    """Another site, which only dials out."""
    with closing(new_site(tmp_path, "south")) as site:
        yield site


def ask_a_replica(address, token, path):
    context = ssl.create_default_context(cafile=os.environ["ROTA_CA_FILE"])
    context.check_hostname = False  # The certificate names only the Service.
    with closing(http.client.HTTPSConnection(address, 8080, timeout=60, context=context)) as connection:
        connection.request("GET", f"/api/v1{path}", headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return json.load(response)


def test_it_runs_jobs_through_a_change_of_its_own_image(release, south, tmp_path):
    def read(kind, name, path):
        return kubectl("-n", release, "get", kind, name, "-o", f"jsonpath={{{path}}}")

    url = f"https://{read('service', release, '.spec.clusterIP')}"
    token = base64.b64decode(read("secret", f"{release}-keys", ".data.token")).decode()

    def cli(*arguments):
        env = os.environ | {"ROTA_URL": url, "ROTA_TOKEN": token}
        return subprocess.run([BIN / "rota", *arguments], env=env, capture_output=True, text=True)

    def image():
        with suppress(ValueError):
            return json.loads(cli("admin", "image", "--json").stdout)

    assert eventually(image) == {"image": "dev.local/rota:latest", "replicas": 2, "updated": 2}
    assert (doctor := cli("doctor")).returncode == 0, doctor.stdout
    account = f"--as=system:serviceaccount:{release}:{release}"
    for verb, kind, namespace in [
        ("get", "secrets", f"{release}-jobs"),
        ("create", "pods", release),
        ("create", "pods/exec", "default"),
    ]:
        assert kubectl("auth", "can-i", verb, kind, "-n", namespace, account, check=False).strip() == "no"

    def must(*arguments):
        result = cli(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    replicas = kubectl("-n", release, "get", "pods", "-o", "jsonpath={.items[*].status.podIP}").split()
    (follower,) = (each for each in replicas if not ask_a_replica(each, token, "/status")["leads"])
    listening = ("site", "init", "north", "--listen", "0.0.0.0:7447", "--address")
    must(*listening, f"{follower}:7447")
    call(south, "POST", "/peers", {"invitation": must("site", "invite").strip()})
    must("project", "create", PROJECT, "--site", "south")
    eventually(lambda: project_of(south), "the invitation to the project")
    call(south, "POST", f"/projects/{PROJECT}/join", {})
    node = kubectl("get", "nodes", "-o", "jsonpath={.items[0].status.addresses[0].address}")
    must(*listening, exposed := f"{node}:{read('service', f'{release}-peers', '.spec.ports[0].nodePort')}")
    eventually(lambda: exposed in json.dumps(peer_of(south, "north")), "south to hear of the new address")
    eventually(
        lambda: all(
            each["is_linked"] for each in ask_a_replica(follower, token, f"/projects/{PROJECT}")["sites"]
        )
    )

    (tmp_path / "code").mkdir()
    (tmp_path / "code/count").write_text(
        "trap 'id -u >$ROTA_OUTPUT_DIR/uid; exit' TERM; n=0; while :; do echo $((n += 1)); sleep 0.1; done"
    )
    with rota.Client(url, token) as client:
        job = client.submit(
            {"command": "exec sh count", "code": "code", "replicas": 2, "resources": {"cpu": 0.1}}
        )
        federated = approve(client.submit({"project": PROJECT, "roles": echoing("north", "south")}), south)
        printed(job, "3\n")
        gets_through(federated, "south", "south")
        gets_through(there := part_at(south, federated), "north")
        there.share("logs")
        assert ask_a_replica(follower, token, f"/jobs/{federated.id}/sites/south/logs")["chunks"]
        policies = kubectl("-n", f"{release}-jobs", "get", "networkpolicies", "-o", "json")
        _, own, server = json.loads(policies)["items"][0]["spec"]["ingress"][0]["from"]
        selector = json.loads(read("deployment", release, ".spec.selector"))
        assert (own, server["podSelector"]) == (OWN_PEER, selector)

        # The same image under a name that the nodes resolve to it, which is enough to roll the replicas.
        assert cli("admin", "image", "dev.local/rota").returncode == 0
        kubectl("-n", release, "rollout", "status", f"deployment/{release}", "--timeout=180s")
        eventually(lambda: image() == {"image": "dev.local/rota", "replicas": 2, "updated": 2})
        rolled_at = time.time()
        gets_through(federated, "south", "south", since=rolled_at)
        gets_through(there, "north", since=rolled_at)
        federated.cancel()
        job.cancel()
        assert [finished(each, "cancelled")["attempt"] for each in (federated, there)] == [1, 1]
        must("site", "record", "--verify")
        assert finished(job, "cancelled")["attempt"] == 1
        numbers = [line for line in output(job, task="main-1").split() if line.isdigit()]
        assert numbers == [str(number + 1) for number in range(len(numbers))]
        assert job.download(tmp_path / "out")[0].read_text() == "65532\n"
        finished(client.submit({"command": "true"}))
