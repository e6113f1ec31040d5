"""10,000 pods on 1,000 nodes, beside a bare client that creates the same pods.

unshare -n sh -c 'ip link set lo up; python -m benchmarks.pods'

Each run gets an etcd and a kube-apiserver of its own, from the PATH. Nodes exist only as objects, and
nothing binds or runs the pods.
"""

import argparse
import asyncio
import json
import os
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import aiohttp
import psutil

from benchmarks.harness import server
from rota.client.submission import Draft, Submission, variation

_AT_ONCE = 32
_PODS = "/api/v1/namespaces/default/pods"
_PATIENCE = 900


class ApiServer:
    def __init__(self, url: str, token: str, certificate: Path) -> None:
        self.url, self.headers = url, {"Authorization": f"Bearer {token}"}
        self.tls = ssl.create_default_context(cafile=certificate)

    def get(self, path: str) -> bytes:
        request = urllib.request.Request(self.url + path, headers=self.headers)
        with urllib.request.urlopen(request, context=self.tls) as response:
            return response.read()

    def count_pods(self) -> int:
        page = json.loads(self.get(f"{_PODS}?limit=1"))
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    async def create(self, path: str, manifests: list[dict]) -> None:
        left = iter(manifests)

        async def work(session: aiohttp.ClientSession) -> None:
            for manifest in left:
                async with session.post(self.url + path, json=manifest, ssl=self.tls) as response:
                    body = await response.read()
                    assert response.status == 201, body

        async with aiohttp.ClientSession(headers=self.headers) as session:
            await asyncio.gather(*(work(session) for _ in range(_AT_ONCE)))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(log: Path, *command: str) -> Iterator[None]:
    with log.open("a") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield
        finally:
            process.kill()


def _node(number: int) -> dict:
    has = {"cpu": "32", "memory": "256Gi", "pods": "110"}
    return {
        "metadata": {"name": f"node-{number}", "labels": {"kubernetes.io/hostname": f"node-{number}"}},
        "status": {"capacity": has, "allocatable": has, "conditions": [{"type": "Ready", "status": "True"}]},
    }


@contextmanager
def _cluster(nodes: int) -> Iterator[ApiServer]:
    """KUBECONFIG names it."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rota-benchmark-")))
        key, certificate, log, token = folder / "key", folder / "crt", folder / "log", os.urandom(16).hex()
        names = ["-subj", "/CN=benchmark", "-addext", "subjectAltName=IP:127.0.0.1"]
        openssl = ["openssl", "req", "-x509", "-nodes", *names, "-keyout", key, "-out", certificate]
        subprocess.run(openssl, check=True, capture_output=True)
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters")
        etcd, peer, port = (f"http://127.0.0.1:{_free_port()}" for _ in range(3))
        store = {"data-dir": folder / "etcd", "listen-peer-urls": peer}
        store |= {"listen-client-urls": etcd, "advertise-client-urls": etcd}
        api = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "192.0.2.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port.rpartition(":")[2],
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "token-auth-file": folder / "tokens",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "https://kubernetes.default.svc",
            # These wait for controllers, and none runs.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            "service-cluster-ip-range": "10.96.0.0/16",
        }
        for program, flags in (("etcd", store), ("kube-apiserver", api)):
            stack.enter_context(_running(log, program, *(f"--{name}={flags[name]}" for name in flags)))
        cluster = ApiServer(port.replace("http", "https"), token, certificate)
        config = {
            "clusters": [
                {"name": "c", "cluster": {"server": cluster.url, "certificate-authority": str(certificate)}}
            ],
            "users": [{"name": "c", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "current-context": "c",
        }
        (folder / "config").write_text(json.dumps(config))
        os.environ["KUBECONFIG"] = str(folder / "config")
        for _ in range(300):
            with suppress(OSError):
                cluster.get("/api/v1/namespaces/default")
                break
            time.sleep(0.2)
        else:
            raise SystemExit(log.read_text()[-2000:])
        asyncio.run(cluster.create("/api/v1/nodes", [_node(number) for number in range(nodes)]))
        yield cluster


def _through_rota(nodes: int, jobs: int, replicas: int) -> tuple[float, str, list[dict]]:
    """Its rate, what the server used, and one job's pods."""
    settings = {"backend": "kubernetes", "kubernetes": {"namespace": "default", "image": "example.org/task"}}
    job = {"command": ["sleep", "600"], "replicas": replicas, "resources": {"cpu": 1, "memory": "1Gi"}}
    with _cluster(nodes) as cluster, server(settings) as (client, home):
        while len(client.nodes()) < nodes:
            time.sleep(0.2)
        pods = Submission(client._transport, [Draft.of(job, variation())]).preview()["rendering"]["pods"]
        process = psutil.Process(home.address().pid)
        began, used = time.perf_counter(), sum(process.cpu_times()[:2])
        client.submit_many([job] * jobs)
        while cluster.count_pods() < jobs * replicas:
            assert time.perf_counter() < began + _PATIENCE, client.jobs(limit=1)
            time.sleep(0.5)
        rate = jobs * replicas / (time.perf_counter() - began)
        use = f"{sum(process.cpu_times()[:2]) - used:.0f} s, {process.memory_info().rss / 2**20:.0f} MiB"
        return rate, use, pods


def _bare(nodes: int, jobs: int, pods: list[dict]) -> float:
    manifests = [
        pod | {"metadata": pod["metadata"] | {"name": f"bare-{job}-{at}"}}
        for job in range(jobs)
        for at, pod in enumerate(pods)
    ]
    with _cluster(nodes) as cluster:
        began = time.perf_counter()
        asyncio.run(cluster.create(_PODS, manifests))
        return len(manifests) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--replicas", type=int, nargs="+", default=[20, 1], help="of each job")
    options = parser.parse_args()
    print("| Jobs | Rota | A bare client | Ratio | The server's CPU and RSS |\n|---|---|---|---|---|")
    for replicas in options.replicas:
        jobs = options.pods // replicas
        rate, use, pods = _through_rota(options.nodes, jobs, replicas)
        bare = _bare(options.nodes, jobs, pods)
        print(
            f"| {jobs:,} of {replicas} | {rate:.0f}/s | {bare:.0f}/s | {rate / bare:.0%} | {use} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
