"""What keeping a job's files costs: `python -m benchmarks.files`.

`--baseline PYTHON` names an interpreter with another version of Rota, to time trivial jobs against.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import psutil

from benchmarks.harness import Row, report, server

_JOBS, _ROUNDS = 500, 11
_MANY = """
import os, sys
for n in range(int(sys.argv[1])):
    os.makedirs(f"out/{n // 1000}", exist_ok=True)
    open(f"out/{n // 1000}/sample-{n}.txt", "w").write(str(n))
"""


def _trivial_jobs() -> dict[str, float]:
    """Milliseconds for each job of a sweep, and for one job alone."""
    figures = {}
    with server({"local": {"cpu": 16}}) as (client, _):
        Path("code").mkdir()
        Path("code/train.py").write_text("pass\n")
        for name, keys in (("no code", {}), ("code", {"code": "code"})):
            client.submit({"command": ["true"], **keys}).wait()
            sweep = {"params": {"n": list(range(_JOBS))}, "parallel": _JOBS}
            began = time.perf_counter()
            job = client.submit({"command": ["true", "${{ params.n }}"], "sweep": sweep, **keys}).wait()
            figures[f"A trial of `true`, {name}"] = (time.perf_counter() - began) / _JOBS * 1000
            assert client.counts(within=job.id) == {"succeeded": _JOBS}
            alone = []
            for _ in range(21):
                began = time.perf_counter()
                assert client.submit({"command": ["true"], **keys}).wait().state == "succeeded"
                alone.append(time.perf_counter() - began)
            figures[f"A job of `true` from submission to end, {name}"] = statistics.median(alone) * 1000
    return figures


def _beside_the_baseline(baseline: str) -> list[Row]:
    rounds: dict[str, list[dict[str, float]]] = {sys.executable: [], baseline: []}
    for _ in range(_ROUNDS):
        for python, results in rounds.items():
            ran = subprocess.run([python, "-m", __spec__.name, "--trivial"], capture_output=True, check=True)
            results.append(json.loads(ran.stdout))
    rows = []
    for name in rounds[baseline][0]:
        now, before = (statistics.median(each[name] for each in results) for results in rounds.values())
        rows.append(
            (name, f"{now:.2f} ms", f"baseline {before:.2f} ms", "at most 10% more", now <= 1.1 * before)
        )
    return rows


def _peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _saving(command: list[str]) -> tuple[float, float, float]:
    """Returns the server's growth in MiB, the seconds that saving took, and the disk's growth in MiB."""
    with server({}) as (client, home):
        Path("code").mkdir()
        client.submit({"code": "code", "command": "echo >warm"}).wait()
        before, job = _peak_mib(home.address().pid), client.submit({"code": "code", "command": command})
        while job.state in ("queued", "starting", "running"):
            time.sleep(0.05)
        began, used = time.perf_counter(), [psutil.disk_usage(".").used]
        while job.state == "stopping":
            used.append(psutil.disk_usage(".").used)
            time.sleep(0.2)
        assert job.state == "succeeded", job.reason
        seconds = time.perf_counter() - began
        return max(_peak_mib(home.address().pid) - before, 0), seconds, (max(used) - used[0]) / 2**20


def _plain_list_mib(count: int) -> float:
    """A tuple for each file, with its path, size, time and digest."""
    tracemalloc.start()
    rows = [
        (f"out/{n // 1000}/sample-{n}.txt", n, time.time_ns(), os.urandom(32).hex()) for n in range(count)
    ]
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del rows
    return size / 2**20


def _large(gigabytes: int) -> list[Row]:
    write = f"for n in $(seq {gigabytes}); do yes $n | head -c 1000000000 >part-$n; done"
    grown, seconds, disk = _saving(["sh", "-c", write])
    small = _saving(["sh", "-c", "yes | head -c 10000000 >part"])[0]
    name = f"Saving {gigabytes} GB, in {seconds:.0f} s"
    return [
        (
            f"{name}: the server's growth",
            f"{grown:.0f} MiB",
            f"for 10 MB: {small:.0f} MiB",
            "flat",
            grown < small + 10,
        ),
        (f"{name}: more disk", f"{disk:.0f} MiB", "", "no copy", disk < 100),
    ]


def _many(count: int) -> Row:
    (grown, seconds, _), plain = _saving([sys.executable, "-c", _MANY, str(count)]), _plain_list_mib(count)
    name = f"Saving {count:,} files, in {seconds:.0f} s: the server's growth"
    return (
        name,
        f"{grown:.0f} MiB",
        f"a plain list of them: {plain:.0f} MiB",
        "within twice the list",
        grown < 2 * plain,
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--baseline")
    parser.add_argument("--gigabytes", type=int, default=20)
    parser.add_argument("--files", type=int, default=500_000)
    parser.add_argument("--trivial", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.trivial:
        print(json.dumps(_trivial_jobs()))
        return
    rows = _beside_the_baseline(options.baseline) if options.baseline else []
    rows += _large(options.gigabytes) if options.gigabytes else []
    report(rows + ([_many(options.files)] if options.files else []))


if __name__ == "__main__":
    main()
