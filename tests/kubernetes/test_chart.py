"""The chart is installed, runs a job, and rolls over to another image under it."""

import base64
import json
import os
import subprocess
from contextlib import suppress

import pytest

import rota
from tests.support import needs
from tests.support.certificates import make_certificate
from tests.support.cluster import NO_REQUESTS, WORKER, apart, kubectl, variable
from tests.support.images import image_with
from tests.support.servers import S3_KEYS
from tests.support.site import BIN, REPOSITORY, finished, output, printed
from tests.support.waiting import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.slow]


def helm(*arguments):
    result = subprocess.run([needs.program("helm"), *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr + kubectl(
        "logs", "-n", arguments[1], f"deployment/{arguments[1]}", check=False
    )


@pytest.fixture
def release(request, tmp_path, monkeypatch):
    variable("ROTA_TEST_HOST", "an address at which pods reach this machine")
    postgres, s3 = map(request.getfixturevalue, ("postgres", "s3"))
    name = f"rota-{os.urandom(3).hex()}"
    settings = s3.new_settings() | {"kubernetes": apart({"image": variable("ROTA_TEST_IMAGE", "an image")})}
    values = {
        "image": image_with(
            "rota", tmp_path / "layer", "rota[all]", imports=["rota.server.wiring", "kubernetes"]
        ),
        "envSecret": "env",
        "tlsSecret": "tls",
        "settings": settings,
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
        helm("install", name, REPOSITORY / "deploy/chart", "-n", name, "-f", tmp_path / "values")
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


def test_it_runs_a_job_through_a_change_of_its_own_image(release, tmp_path):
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

    (tmp_path / "code").mkdir()
    (tmp_path / "code/count").write_text(
        "trap 'id -u >$ROTA_OUTPUT_DIR/uid; exit' TERM; n=0; while :; do echo $((n += 1)); sleep 0.1; done"
    )
    with rota.Client(url, token) as client:
        job = client.submit(
            {"command": "exec sh count", "code": "code", "replicas": 2, "resources": {"cpu": 0.1}}
        )
        printed(job, "3\n")
        # The same image under a name that the nodes resolve to it, which is enough to roll the replicas.
        assert cli("admin", "image", "dev.local/rota").returncode == 0
        kubectl("-n", release, "rollout", "status", f"deployment/{release}", "--timeout=180s")
        eventually(lambda: image() == {"image": "dev.local/rota", "replicas": 2, "updated": 2})
        job.cancel()
        assert finished(job, "cancelled")["attempt"] == 1
        numbers = [line for line in output(job, task="main-1").split() if line.isdigit()]
        assert numbers == [str(number + 1) for number in range(len(numbers))]
        assert job.download(tmp_path / "out")[0].read_text() == "65532\n"
        finished(client.submit({"command": "true"}))
