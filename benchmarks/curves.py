"""Event files as metrics: `python -m benchmarks.curves [--image IMAGE]`. It needs tensorboard.

With an image, it runs on the cluster of KUBECONFIG, whose nodes' clocks must agree with this machine's.
"""

import argparse
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event

import rota
from benchmarks.harness import Row, report, server
from rota.client import personal
from rota.home import Home
from tests.support.event_files import event_file

POINTS, LIVE_POINTS, IMAGE_BYTES, GIGABYTE = 1_000_000, 12, 100_000, 10**9


def _count(job: rota.Job) -> int:
    return sum(series["count"] for series in job.metrics(points=5))


def _printed_times(job: rota.Job) -> list[float]:
    return list(map(float, b"".join(chunk.data for chunk in job.logs()).split()))


def _delay(client: rota.Client, aim: float) -> Row:
    """The points come at uneven times, so that they do not fall in step with the looks at the file."""
    Path("live").mkdir()
    for step in range(LIVE_POINTS):
        Path(f"live/{step}").write_bytes(event_file([("loss", step, 1)]))
    write = "sleep 2.$((n * 37 % 10)); run=$((n / 4)); mkdir -p runs/$run; date +%s.%N >>times"
    write += "; cat $n >>runs/$run/a.tfevents.$run"
    command = f"for n in $(seq 0 {LIVE_POINTS - 1}); do {write}; done; cat times; sleep 600"
    job = client.submit({"command": command, "code": "live"})
    seen: list[float] = []
    while len(seen) < LIVE_POINTS:
        seen += [time.time()] * (_count(job) - len(seen))
        time.sleep(0.05)
    while len(_printed_times(job)) < LIVE_POINTS:
        time.sleep(0.05)
    delays = [shown - written for shown, written in zip(seen, _printed_times(job), strict=True)]
    job.cancel()
    job.wait()
    figures = f"median {statistics.median(delays):.1f} s, at most {max(delays):.1f} s"
    return "From a point's writing to its showing", figures, "", f"{aim} s", max(delays) <= aim


def _peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _reading(client: rota.Client, home: Home, part: bytes, copies: int, points: int) -> str:
    """A task writes so many copies of `part`. The reader is its supervisor, or else the server."""
    (folder := Path(f"code-{copies}")).mkdir()
    (folder / "part").write_bytes(part)
    (folder / "last").write_bytes(event_file([("last", 0, 0)]))
    write = f"sleep 1; (for n in $(seq {copies}); do cat part; done; cat last) >whole; "
    write += "date +%s.%N; mv whole a.tfevents.1"
    job = client.submit({"command": f"{write}; sleep 600", "code": str(folder), "outputs": []})
    while job.state != "running":
        time.sleep(0.02)
    pid = job.info()["tasks"][0]["pid"]
    reader = psutil.Process(pid).parent() if pid else psutil.Process(personal.ensure_running(home).pid)
    Path(f"/proc/{reader.pid}/clear_refs").write_text("5")
    memory, read = _peak_mib(reader.pid), reader.io_counters().read_chars
    while not job.metrics("last"):
        time.sleep(0.1)
    seconds, growth = time.time() - _printed_times(job)[0], _peak_mib(reader.pid) - memory
    times_read = (reader.io_counters().read_chars - read) / (len(part) * copies)
    assert _count(job) == points
    job.cancel()
    job.wait()
    figures = f"{seconds:.1f} s; the reader grows by {growth:.0f} MiB"
    # The kernel does not count what comes from a pod's socket as read.
    return f"{figures}, and reads it {times_read:.2f} times" if pid else figures


def _tensorboard(content: bytes, copies: int) -> str:
    with open("peer.tfevents.1", "wb") as file:
        for _ in range(copies):
            file.write(content)
    began = time.perf_counter()
    EventAccumulator("peer.tfevents.1", {"scalars": 0}, purge_orphaned_data=False).Reload()
    os.unlink("peer.tfevents.1")
    return f"TensorBoard's EventAccumulator {time.perf_counter() - began:.0f} s"


def _large_files(client: rota.Client, home: Home) -> Iterator[Row]:
    scalars = event_file(("loss", step, 1 / (step + 1)) for step in range(POINTS - 1))
    yield f"{POINTS:,} points", _reading(client, home, scalars, 1, POINTS), _tensorboard(scalars, 1), "", True
    picture = {"tag": "picture", "image": {"encoded_image_string": os.urandom(IMAGE_BYTES)}}
    images = event_file([("loss", 0, 0)], [Event(summary={"value": [picture]})] * 100)
    copies = GIGABYTE // len(images) + 1
    figures = _reading(client, home, images, copies, copies + 1)
    yield "1 GB of images", figures, _tensorboard(images, copies), "", True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image")
    image, settings = parser.parse_args().image, {}
    with ExitStack() as stack:
        if image:
            from kubernetes import client as kubernetes
            from kubernetes import config

            config.load_kube_config()
            api, namespace = kubernetes.CoreV1Api(), f"rota-benchmark-{os.urandom(3).hex()}"
            api.create_namespace({"metadata": {"name": namespace}})
            stack.callback(api.delete_namespace, namespace)
            settings = {"backend": "kubernetes", "kubernetes": {"namespace": namespace, "image": image}}
        client, home = stack.enter_context(server(settings))
        report([_delay(client, 10 if image else 2), *_large_files(client, home)])


if __name__ == "__main__":
    main()
