"""What an input costs: the time that a local one adds, and the bytes sent again after a small change.

Run it as `python -m benchmarks.inputs`. It needs 6 GB of free disk.
"""

import os
import subprocess
import time
from pathlib import Path

import psutil

import rota
from benchmarks.harness import ROTA, Row, median_ms, report, server
from rota.client import personal
from rota.client.connection import Streamed
from rota.home import Home
from rota.text import format_bytes

LOCAL_FILES, SENT_FILES, FILE_BYTES = 1000, 100, 5 * 10**6
RUNS = 7


def fill(folder: Path, files: int) -> None:
    folder.mkdir()
    block = os.urandom(FILE_BYTES - 8)
    for number in range(files):
        (folder / f"{number}.bin").write_bytes(os.urandom(8) + block)


def size_of(folder: Path) -> int:
    return sum(os.lstat(Path(top, name)).st_size for top, _, names in os.walk(folder) for name in names)


def seconds_to_run(*flags: str) -> float:
    start = time.perf_counter()
    command = [ROTA, "run", *flags, "--", "true"]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - start


def in_place(home: Home) -> list[Row]:
    fill(Path("large"), LOCAL_FILES)
    os.sync()
    without = median_ms(seconds_to_run, RUNS)
    before = size_of(home.path)
    took = median_ms(lambda: seconds_to_run("--input", "data=large"), RUNS)
    grown = size_of(home.path) - before
    return [
        (
            "A job with a local input of 5 GB",
            f"{took} ms",
            f"{without} ms with none",
            "adds under 1 s",
            took - without < 1000,
        ),
        (
            f"The home's growth in {RUNS + 1} such jobs",
            format_bytes(grown),
            "",
            "no copy",
            grown < FILE_BYTES,
        ),
    ]


def by_content(home: Home) -> list[Row]:
    """A client that is given a URL uploads its inputs, as it does to a team's server."""
    address = personal.ensure_running(home)
    client, sent = rota.Client(address.url, home.token.read_text()), list[int]()

    def counting(path: str, body: Streamed, send=client._transport.send, **query: object) -> object:
        sent.append(body.size)
        return send(path, body, **query)

    def submit(keys: dict) -> tuple[int, float]:
        sent.clear()
        start = time.perf_counter()
        job = client.submit({"command": "true", **keys})
        took = time.perf_counter() - start
        job.wait().remove()
        return sum(sent), took

    client._transport.send = counting
    rows, process = [], psutil.Process(address.pid)
    before = process.memory_info().rss
    for kind, keys in {"input": {"inputs": {"data": "input"}}, "code": {"code": "code"}}.items():
        fill(Path(kind), SENT_FILES)
        # The hash of a file that has only just been written is not remembered.
        time.sleep(4)
        first, first_took = submit(keys)
        same, same_took = submit(keys)
        Path(kind, "0.bin").write_bytes(os.urandom(FILE_BYTES))
        changed, changed_took = submit(keys)
        at_first = f"{format_bytes(first)} in {first_took:.2f} s at first"
        rows += [
            (
                f"500 MB of {kind}, unchanged",
                f"{format_bytes(same)} in {same_took:.2f} s",
                at_first,
                "no file",
                same == 0,
            ),
            (
                f"500 MB of {kind}, with one file of 5 MB changed",
                f"{format_bytes(changed)} in {changed_took:.2f} s",
                at_first,
                "that file and the list",
                changed < FILE_BYTES * 1.01,
            ),
        ]
    grown = process.memory_info().rss - before
    return [
        *rows,
        ("The server's growth in memory", format_bytes(max(grown, 0)), "", "flat", grown < 50 * 10**6),
    ]


def main() -> None:
    with server({}) as (_, home):
        rows = in_place(home)
    with server({}) as (_, home):
        report(rows + by_content(home))


if __name__ == "__main__":
    main()
