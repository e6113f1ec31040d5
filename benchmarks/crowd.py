"""Times the API while 1,000 tasks run and 100 clients follow their logs.

python -m benchmarks.crowd [--tasks N] [--followers N] [--seconds N]
"""

import argparse
import base64
import random
import statistics
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import psutil

from benchmarks.calling import Caller, p95_ms
from benchmarks.harness import report, server

# With bash alone, so that the tasks do not take the cores from the server. Each line is the time.
_PRINT = 'exec 3<> <(:); while true; do echo "$EPOCHREALTIME"; read -t {} -u 3; done'


def _follow(caller: Caller, job: str, stop: threading.Event) -> list[float]:
    """How long after it was printed each line arrived."""
    page, delays = caller.send("GET", f"/jobs/{job}/logs?tail=0"), []
    while not stop.is_set():
        page = caller.send("GET", f"/jobs/{job}/logs?wait=5&cursor={quote(page['cursor'])}")
        for chunk in page["chunks"]:
            delays += [time.time() - float(line) for line in base64.b64decode(chunk["data"]).split()]
    return delays


def _ask(caller: Caller, ids: list[str], seconds: float) -> dict[str, list[float]]:
    times, deadline = defaultdict(list), time.monotonic() + seconds
    while time.monotonic() < deadline:
        for path in ("/jobs", "/counts", "/queues", "/jobs/{}", "/jobs/{}/logs?tail=10"):
            times[path].append(caller.time("GET", path.format(random.choice(ids))))
            time.sleep(0.02)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--followers", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    with server({"local": {"cpu": options.tasks}}) as (client, home):
        client.counts()
        address, token = home.address(), home.token.read_text()
        caller, process = Caller(address.url, token), psutil.Process(address.pid)
        pauses = [1 if at < options.followers else 10 for at in range(options.tasks)]
        batch = [{"spec": {"command": ["bash", "-c", _PRINT.format(pause)]}} for pause in pauses]
        ids = [receipt["job"]["id"] for receipt in caller.send("POST", "/batches", {"jobs": batch})]
        stop = threading.Event()
        with ThreadPoolExecutor(options.followers) as pool:
            try:
                while (counts := client.counts()) != {"running": options.tasks}:
                    assert "failed" not in counts, counts
                    time.sleep(0.5)
                following = [
                    pool.submit(_follow, Caller(address.url, token), id, stop)
                    for id in ids[: options.followers]
                ]
                time.sleep(2)
                process.cpu_percent()
                times = _ask(caller, ids, options.seconds)
                busy, memory = process.cpu_percent(), process.memory_info().rss / 2**20
                stop.set()
                delays = [delay for each in following for delay in each.result()]
            finally:
                stop.set()
                for id in ids:
                    caller.send("POST", f"/jobs/{id}/cancel")
                while set(client.counts()) - {"cancelled", "failed"}:
                    time.sleep(0.5)
    rows = [
        (
            f"`GET {path}`, p95",
            f"{p95_ms(each)} ms",
            f"median {statistics.median(each) * 1000:.1f} ms",
            "100 ms",
            p95_ms(each) < 100,
        )
        for path, each in times.items()
    ]
    report([*rows, ("Server's RSS", f"{memory:.0f} MiB", f"{busy:.0f}% of a core", "400 MiB", memory < 400)])
    print(f"{len(delays):,} lines arrived, p95 {p95_ms(delays)} ms after they were printed")


if __name__ == "__main__":
    main()
