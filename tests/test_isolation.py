"""No test touches a cluster that it was not given."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import needs
from tests.support.site import REPOSITORY, Site

pytestmark = pytest.mark.slow


@pytest.fixture
def users_cluster(tmp_path):
    """Gives the variables of a user whose every way to a cluster leads to a mock, and the mock's requests."""
    requests = []

    class Mock(BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return super().parse_request()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        config = {
            "current-context": "mock",
            "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock"}}],
            "clusters": [{"name": "mock", "cluster": {"server": url}}],
            "users": [{"name": "mock", "user": {}}],
        }
        (tmp_path / ".kube").mkdir()
        (path := tmp_path / ".kube" / "config").write_text(json.dumps(config))
        env = {name: value for name, value in os.environ.items() if not re.match("CI$|ROTA_|PYTEST_", name)}
        env |= {
            "HOME": str(tmp_path),
            "KUBECONFIG": str(path),
            "HELM_KUBEAPISERVER": url,
            "KUBERNETES_MASTER": url,
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(server.server_port),
        }
        yield env, requests
        server.shutdown()


def test_an_unmarked_test_finds_no_cluster(tmp_path):
    needs.module("kubernetes")
    for command in (["kubectl", "get", "nodes"], ["helm", "list"]):
        if shutil.which(command[0]):
            refusal = subprocess.run(command, capture_output=True, text=True).stderr
            assert "this-test-was-given-no-cluster" in refusal
    site = Site(tmp_path, {"backend": "kubernetes"})
    try:
        assert "cannot read the cluster's credentials" in site.cli("ls", exits=2).stderr
    finally:
        site.cli("server", "stop")


def test_the_users_cluster_gets_no_request_and_every_cluster_test_skips(users_cluster, tmp_path):
    env, requests = users_cluster

    def summary(*arguments):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
        command.append(f"--basetemp={tmp_path}/inner")
        result = subprocess.run(command, env=env, cwd=REPOSITORY, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
        return result.stdout.splitlines()[-1]

    kubectl = needs.program("kubectl")
    assert re.match(r"\d+ skipped, \d+ deselected", summary("-m", "cluster"))
    assert summary(f"{__file__}::test_an_unmarked_test_finds_no_cluster").startswith("1 passed")
    assert requests == []
    subprocess.run([kubectl, "get", "--raw", "/version"], env=env, capture_output=True)
    assert requests, "the mock would not have noticed a request"
