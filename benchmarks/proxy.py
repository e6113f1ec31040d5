"""A task's port through the server, beside the same port reached directly: `python -m benchmarks.proxy`."""

import http.client
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

import rota
from benchmarks.harness import Row, report, server
from rota.client import personal
from rota.home import Home

APP = Path(__file__).parents[1] / "tests/support/web_app.py"
REQUESTS, MEBIBYTES, STALLED, MIB = 2000, 1024, 20, 2**20


class Way:
    def __init__(self, address: str, prefix: str = "", token: str = "") -> None:
        self._address, self._prefix, self._headers = address, prefix, {"Authorization": f"Bearer {token}"}
        self._kept = self.connect()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self._address)

    def get(
        self, path: str, connection: http.client.HTTPConnection | None = None
    ) -> http.client.HTTPResponse:
        (connection := connection or self._kept).request("GET", self._prefix + path, headers=self._headers)
        answer = connection.getresponse()
        assert answer.status == 200, answer.read()
        return answer

    def seconds(self) -> float:
        began = time.perf_counter()
        self.get("/").read()
        return time.perf_counter() - began

    def download(self, watched: psutil.Process) -> tuple[float, int]:
        """MB a second, and the most memory that the server had meanwhile."""
        began, answer, most = time.perf_counter(), self.get(f"/zeros/{MEBIBYTES}"), 0
        while answer.read(16 * MIB):
            most = max(most, watched.memory_info().rss)
        return MEBIBYTES * MIB / 1e6 / (time.perf_counter() - began), most


def medians_ms(*ways: Way) -> list[float]:
    """In turn, so that each meets the same load."""
    rounds = [[way.seconds() for way in ways] for _ in range(REQUESTS)]
    return [statistics.median(each) * 1000 for each in zip(*rounds, strict=True)]


def port_rows(client: rota.Client, home: Home, bind: str, host_of: Callable[[rota.Job], str]) -> list[Row]:
    """The job's one task listens on `bind`, and `host_of` says where it can be reached directly."""
    with ExitStack() as stack:
        command = ["python3", "-c", APP.read_text()]
        job = client.submit({"command": command, "env": {"HOST": bind}, "ports": ["web"]})
        stack.callback(lambda: (job.cancel(), job.wait()))
        next(job.logs(follow=True))
        address = personal.ensure_running(home)
        port = job.record()["attempts"][0]["rendering"]["named_ports"][0]["web"]
        direct, watched = Way(f"{host_of(job)}:{port}"), psutil.Process(address.pid)
        proxied = Way(
            address.url.removeprefix("http://"), f"/api/v1/ports/{job.id}/main-0/web", home.token.read_text()
        )

        near, far = medians_ms(direct, proxied)
        before = watched.memory_info().rss
        (plain, _), (rate, most) = direct.download(watched), proxied.download(watched)
        for _ in range(STALLED):
            stack.enter_context(closing(proxied.get(f"/zeros/{MEBIBYTES}", proxied.connect())))
        near_stalled, far_stalled = medians_ms(direct, proxied)
        grown, held = (most - before) / MIB, (watched.memory_info().rss - before) / MIB
    return [
        (
            "A small request, median",
            f"{far:.2f} ms",
            f"direct {near:.2f} ms",
            "adds at most 3 ms",
            far - near <= 3,
        ),
        (
            "A 1 GiB answer",
            f"{rate:.0f} MB/s, {grown:+.1f} MiB",
            f"direct {plain:.0f} MB/s",
            "flat memory",
            grown < 16,
        ),
        (
            f"A small request beside {STALLED} stalled downloads",
            f"{far_stalled:.2f} ms, {held:+.1f} MiB",
            f"direct {near_stalled:.2f} ms",
            "adds at most 3 ms",
            far_stalled - near_stalled <= 3,
        ),
    ]


def main() -> None:
    with server({}) as (client, home):
        report(port_rows(client, home, "127.0.0.1", lambda _: "127.0.0.1"))


if __name__ == "__main__":
    main()
