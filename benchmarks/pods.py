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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp
import psutil

from benchmarks.harness import server
from rota.client.draft import Draft, variation
from rota.client.submission import Submission

_AT_ONCE = 32
_PODS = "/api/v1/namespaces/default/pods"
_TIMEOUT = 900
_ABOVE_ANY_RATE = 1000


class Run(NamedTuple):
    """The pods created each second, and what each pod cost."""

    rate: float
    client_ms: float
    cluster_ms: float
    creates: float

    def __str__(self) -> str:
        return f"{self.rate:.0f}/s | {self.client_ms:.1f} ms | {self.cluster_ms:.1f} ms | {self.creates:.2f}"


class ApiServer:
    def __init__(self, url: str, token: str, certificate: Path, processes: list[psutil.Process]) -> None:
        self._processes = processes
        self.url, self.headers = url, {"Authorization": f"Bearer {token}"}
        self.tls = ssl.create_default_context(cafile=certificate)

    def get(self, path: str) -> bytes:
        request = urllib.request.Request(self.url + path, headers=self.headers)
        with urllib.request.urlopen(request, context=self.tls) as response:
            return response.read()

    def count_pods(self) -> int:
        page = json.loads(self.get(f"{_PODS}?limit=1"))
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    def measure(self, client: psutil.Process, pods: int, create: Callable[[], object]) -> Run:
        def costs() -> tuple[float, float]:
            return 1000 * _cpu_seconds(client), 1000 * sum(map(_cpu_seconds, self._processes))

        creates, before, began = self._count_creates(), costs(), time.perf_counter()
        create()
        rate = pods / (time.perf_counter() - began)
        client_ms, cluster_ms = ((now - then) / pods for now, then in zip(costs(), before, strict=True))
        return Run(rate, client_ms, cluster_ms, (self._count_creates() - creates) / pods)

    def _count_creates(self) -> float:
        lines = self.get("/metrics").decode().splitlines()
        counters = (line for line in lines if line.startswith("apiserver_request_total{"))
        return sum(float(line.rpartition(" ")[2]) for line in counters if 'verb="POST"' in line)

    async def create(self, path: str, manifests: list[dict]) -> None:
        left = iter(manifests)

        async def work(session: aiohttp.ClientSession) -> None:
            for manifest in left:
                async with session.post(self.url + path, json=manifest, ssl=self.tls) as response:
                    body = await response.read()
                    assert response.status == 201, body

        async with aiohttp.ClientSession(headers=self.headers) as session:
            await asyncio.gather(*(work(session) for _ in range(_AT_ONCE)))


def _cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(log: Path, *command: str) -> Iterator[psutil.Process]:
    with log.open("a") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield psutil.Process(process.pid)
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
    """Starts a cluster, and points KUBECONFIG at it."""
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
        processes = [
            stack.enter_context(_running(log, program, *(f"--{name}={flags[name]}" for name in flags)))
            for program, flags in (("etcd", store), ("kube-apiserver", api))
        ]
        cluster = ApiServer(port.replace("http", "https"), token, certificate, processes)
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


def _through_rota(nodes: int, jobs: int, replicas: int) -> tuple[Run, int, list[dict]]:
    """Also returns the server's resident bytes, and one job's pods."""
    settings = {"backend": "kubernetes", "kubernetes": {"namespace": "default", "image": "example.org/task"}}
    job = {"command": ["sleep", "600"], "replicas": replicas, "resources": {"cpu": 1, "memory": "1Gi"}}
    with _cluster(nodes) as cluster, server(settings) as (client, home):
        while len(client.nodes()) < nodes:
            time.sleep(0.2)
        pods = Submission(client._transport, [Draft.of(job, variation())]).preview()["rendering"]["pods"]

        def create() -> None:
            deadline = time.monotonic() + _TIMEOUT
            client.submit_many([job] * jobs)
            while (left := jobs * replicas - cluster.count_pods()) > 0:
                assert time.monotonic() < deadline, client.jobs(limit=1)
                # Counting loads the API server, and the bare client needs none.
                time.sleep(max(left / _ABOVE_ANY_RATE, 0.1))

        process = psutil.Process(home.address().pid)
        return cluster.measure(process, jobs * replicas, create), process.memory_info().rss, pods


def _bare(nodes: int, jobs: int, pods: list[dict]) -> Run:
    manifests = [
        pod | {"metadata": pod["metadata"] | {"name": f"bare-{job}-{at}"}}
        for job in range(jobs)
        for at, pod in enumerate(pods)
    ]
    with _cluster(nodes) as cluster:
        return cluster.measure(
            psutil.Process(), len(manifests), lambda: asyncio.run(cluster.create(_PODS, manifests))
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--replicas", type=int, nargs="+", default=[20, 1], help="of each job")
    options = parser.parse_args()
    print("| Jobs | Client | Pods | Its CPU a pod | The cluster's CPU a pod | Creates a pod | Ratio | RSS |")
    print("|---" * 8 + "|")
    for replicas in options.replicas:
        jobs = options.pods // replicas
        rota, rss, pods = _through_rota(options.nodes, jobs, replicas)
        bare = _bare(options.nodes, jobs, pods)
        print(f"| {jobs:,} of {replicas} | Rota | {rota} | {rota.rate / bare.rate:.0%} | {rss >> 20} MiB |")
        print(f"| | bare | {bare} | | |", flush=True)


if __name__ == "__main__":
    main()
