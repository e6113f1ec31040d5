"""The Kubernetes backend beside a bare pod: `python -m benchmarks.kubernetes IMAGE [--database URL]`.

It uses KUBECONFIG and a namespace of its own. The nodes' clocks must agree with this machine's, which must
have a route to the pods. IMAGE needs `python3`.
"""

import argparse
import os
import signal
import statistics
import time
import urllib.request
from pathlib import Path

from kubernetes import client as kubernetes
from kubernetes import config

import rota
from benchmarks.harness import report, server
from benchmarks.proxy import port_rows
from rota.client import personal
from rota.home import Home

RUNS = 11
RUNNING_JOBS = 20
QUIET_SECONDS = 30
STAMP = ["date", "+%s.%N"]


def bare_pod(api: kubernetes.CoreV1Api, namespace: str, image: str) -> float:
    name = f"bare-{os.urandom(4).hex()}"
    container = {"name": "c", "image": image, "imagePullPolicy": "IfNotPresent", "command": STAMP}
    spec = {"restartPolicy": "Never", "automountServiceAccountToken": False, "containers": [container]}
    began = time.time()
    api.create_namespaced_pod(namespace, {"metadata": {"name": name}, "spec": spec})
    while api.read_namespaced_pod(name, namespace).status.phase != "Succeeded":
        time.sleep(0.5)
    stamp = float(api.read_namespaced_pod_log(name, namespace, _preload_content=False).read())
    api.delete_namespaced_pod(name, namespace)
    return stamp - began


def pod_address(api: kubernetes.CoreV1Api, namespace: str, job: rota.Job) -> str:
    return api.read_namespaced_pod(job.info()["tasks"][0]["pod"], namespace).status.pod_ip


def rota_job(client: rota.Client, **keys: object) -> float:
    began = time.time()
    job = client.submit({"command": STAMP, **keys}).wait()
    return float(b"".join(chunk.data for chunk in job.logs())) - began


def requests_while_quiet(client: rota.Client, home: Home, jobs: int) -> float:
    def count() -> float:
        headers = {"Authorization": f"Bearer {home.token.read_text()}"}
        lines = urllib.request.urlopen(
            urllib.request.Request(f"{home.address().url}/metrics", headers=headers)
        )
        return sum(
            float(line.split()[1]) for line in lines if line.startswith(b"rota_kubernetes_requests_total")
        )

    running = client.submit_many(
        [{"command": "while :; do date; sleep 1; done", "resources": {"cpu": 0.05}}] * jobs
    )
    for job in running:
        next(job.logs(follow=True))
    # Each pod first gets one request, which then waits for it to write event files.
    time.sleep(5)
    before = count()
    time.sleep(QUIET_SECONDS)
    made = count() - before
    for job in running:
        job.cancel()
    for job in running:
        job.wait()
    return made


def takeover_seconds(settings: dict) -> float:
    """From a kill of the leader until the other replica has admitted a job."""
    with server(settings) as (first, home):
        while not first.status()["leads"]:
            time.sleep(0.1)
        shared = {"storage": str(home.path), "secret_key_file": str(home.secret_key)}
        with server(settings | shared) as (second, _):
            second.status()
            os.kill(personal.ensure_running(home).pid, signal.SIGKILL)
            began = time.perf_counter()
            job = second.submit({"command": ["true"]})
            while job.state == "queued":
                time.sleep(0.02)
            elapsed = time.perf_counter() - began
            job.wait()
            return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--database", help="an empty PostgreSQL database, to measure a takeover with")
    options = parser.parse_args()
    config.load_kube_config()
    api, namespace = kubernetes.CoreV1Api(), f"rota-benchmark-{os.urandom(3).hex()}"
    api.create_namespace({"metadata": {"name": namespace}})
    settings = {"backend": "kubernetes", "kubernetes": {"namespace": namespace, "image": options.image}}
    try:
        with server(settings) as (client, home):
            Path("code").mkdir()
            for number in range(100):
                Path(f"code/{number}.py").write_bytes(os.urandom(10_000))
            rota_job(client, code="code")
            measures = [
                lambda: bare_pod(api, namespace, options.image),
                lambda: rota_job(client),
                lambda: rota_job(client, code="code"),
            ]
            # Taken in turn, each after the kubelet has cleared the last pod away.
            rounds = [[time.sleep(3) or measure() for measure in measures] for _ in range(RUNS)]
            bare, plain, with_code = map(statistics.median, zip(*rounds, strict=True))
            one, many = (requests_while_quiet(client, home, jobs) for jobs in (1, RUNNING_JOBS))
            of_port = port_rows(client, home, "0.0.0.0", lambda job: pod_address(api, namespace, job))
        takeover = takeover_seconds(settings | {"database": options.database}) if options.database else None
    finally:
        api.delete_namespace(namespace)

    beside = f"bare pod {bare:.2f} s"
    quiet = f"API requests in {QUIET_SECONDS} s with {RUNNING_JOBS} jobs printing"
    rows = [
        ("Submission to first instruction", f"{plain:.2f} s", beside, "within 0.5 s", plain - bare <= 0.5),
        ("The same with 1 MB of code", f"{with_code:.2f} s", beside, "within 2.5 s", with_code - bare <= 2.5),
        (quiet, f"{many:g}", f"with 1 job {one:g}", "two watches and a sample", many <= 3),
        *of_port,
    ]
    report(
        rows
        + ([("Takeover after a kill", f"{takeover:.1f} s", "", "15 s", takeover <= 15)] if takeover else [])
    )


if __name__ == "__main__":
    main()
