"""The tunnel beside plain TLS, and a start at ten sites: `python -m benchmarks.federated [PART...]`."""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

import rota
from benchmarks.harness import ROTA, Row, keep_bytecode, report
from benchmarks.peers.of_rota import pss_mib, run_batch
from benchmarks.peers.timing import SLOTS, TRIALS
from rota.client import personal
from rota.home import Home

MEGABYTES, LONG_MEGABYTES = 1000, 4000
ROUNDS = 3
STALL_SECONDS = 5
SITES, STARTS = 10, 11
PATIENCE = 120
PUMP = [sys.executable, str(Path(__file__).with_name("pump.py"))]


class Site:
    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.folder, self.home = name, folder, Home(folder / name)
        self.home.create()
        self.home.config.write_text(f"local: {{cpu: {SLOTS}}}")
        self.client = rota.Client(home=self.home.path)

    @property
    def pid(self) -> int:
        return personal.ensure_running(self.home).pid

    def cli(self, *arguments: str) -> str:
        env = os.environ | {"ROTA_HOME": str(self.home.path)}
        done = subprocess.run([ROTA, *arguments], env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{self.name}: {done.stderr}")
        return done.stdout.strip()

    def listen(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.cli("site", "init", self.name, "--listen", f"127.0.0.1:{port}")

    def join(self, host: "Site") -> None:
        self.cli("site", "init", self.name)
        self.cli("site", "join", host.cli("site", "invite", self.name))

    def join_project(self) -> None:
        until(lambda: "study" in self.cli("project", "ls"))
        self.cli("project", "join", "study")

    def is_linked_to(self, count: int) -> bool:
        return self.cli("site", "ls", "--json").count('"linked"') == count

    def part_of(self, job: rota.Job) -> rota.Job:
        while True:
            with suppress(rota.NotFound):
                return self.client.job(job.id)
            if job.state in ("failed", "cancelled"):
                sys.exit(f"{job} never reached {self.name}: {job.reason}")
            time.sleep(0.02)

    def close(self) -> None:
        try:
            for each in self.client.jobs(state=["starting", "running", "stopping"])["jobs"]:
                job = self.client.job(each["id"])
                job.cancel()
                job.wait(PATIENCE)
        finally:
            self.client.close()
            personal.stop(self.home)


def until(is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


@contextmanager
def servers(count: int) -> Iterator[list[Site]]:
    with tempfile.TemporaryDirectory(prefix="rota-benchmark-") as folder, ExitStack() as stack:
        sites = [Site(Path(folder), f"site{number}") for number in range(count)]
        for site in sites:
            stack.callback(site.close)
        yield sites


@contextmanager
def project(count: int) -> Iterator[list[Site]]:
    """The first site listens, and relays between the others, which only dial out."""
    with servers(count) as sites, ThreadPoolExecutor(2) as pool:
        host, *guests = sites
        host.listen()
        list(pool.map(lambda guest: guest.join(host), guests))
        host.cli("project", "create", "study", "--site", ",".join(guest.name for guest in guests))
        list(pool.map(Site.join_project, guests))
        for site in sites:
            site.cli("project", "edit", "study", "--read", PUMP[1], "--write", str(site.folder))
            until(partial(site.is_linked_to, count - 1))
        yield sites


def submit(host: Site, spec: dict[str, Any], reviewers: list[Site]) -> rota.Job:
    job = host.client.submit({"project": "study"} | spec)
    for site in reviewers:
        part = site.part_of(job)
        until(lambda: part.state == "review")  # noqa: B023
        part.approve(standing=True)
    return job


def succeeded(job: rota.Job) -> rota.Job:
    if job.wait(10 * PATIENCE).state != "succeeded":
        sys.exit(f"{job} did not succeed: {job.reason}")
    return job


class Transfers:
    """Each begins when it is let go, so that what is measured beside it is the transfer and no start."""

    def __init__(self, sites: list[Site]) -> None:
        self._sites, self._gate = sites, sites[0].folder / "gate"
        self._certificate = sites[0].folder / "plain.pem"
        self._certificate.write_bytes(self_signed())

    @contextmanager
    def tunnel(self, sender: Site, receiver: Site, megabytes: int) -> Iterator[Callable[[], float]]:
        """Yields, once connected, what lets the receiver read and returns the MB/s."""
        host, pump = self._sites[0], f"{' '.join(PUMP)} {megabytes}"
        roles = {
            "to": {
                "sites": receiver.name,
                "command": f"{pump} --port $ROTA_PORT_IN --gate {self._gate}",
                "ports": ["in"],
            },
            "from": {"sites": sender.name, "command": f"{pump} --to $ROTA_PEER_TO_IN"},
        }
        # A name of its own, so that no standing approval gets ahead of the reviewers.
        spec = {"name": f"pump-{time.time_ns()}", "roles": roles}
        part = receiver.part_of(submit(host, spec, [site for site in (sender, receiver) if site is not host]))
        until(lambda: any(b"connected" in chunk.data for chunk in part.logs()))
        yield partial(self._let_go, lambda: float(succeeded(part).info()["values"]["rate"]))

    @contextmanager
    def plain_tls(self, megabytes: int) -> Iterator[Callable[[], float]]:
        pump = [*PUMP, str(megabytes), "--certificate", str(self._certificate)]
        with ExitStack() as stack:

            def start(*arguments: str) -> Callable[[], str]:
                process = stack.enter_context(
                    subprocess.Popen([*pump, *arguments], stdout=subprocess.PIPE, text=True)
                )
                stack.callback(process.kill)
                assert process.stdout
                return process.stdout.readline

            hear = start("--gate", str(self._gate))
            start("--to", f"127.0.0.1:{int(hear())}")
            hear()
            yield partial(self._let_go, lambda: float(hear().partition("=")[2]))

    def _let_go(self, rate: Callable[[], float]) -> float:
        self._gate.touch()
        try:
            return rate()
        finally:
            self._gate.unlink()


def self_signed() -> bytes:
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=localhost")
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, None).public_bytes(pem) + private


def watch(sites: list[Site], during: Callable[[], object]) -> tuple[list[float], list[float]]:
    """The first site's latencies in ms, and each server's highest RSS in MiB, while `during` runs."""
    processes = [psutil.Process(site.pid) for site in sites]
    latencies, peaks = list[float](), [0.0] * len(sites)
    with ThreadPoolExecutor(1) as pool, rota.Client(home=sites[0].home.path) as client:
        work: Future[object] = pool.submit(during)
        while not work.done():
            began = time.perf_counter()
            client.jobs()
            latencies.append((time.perf_counter() - began) * 1000)
            peaks = [
                max(peak, each.memory_info().rss / 2**20) for peak, each in zip(peaks, processes, strict=True)
            ]
            time.sleep(0.02)
        work.result()
    return latencies, peaks


def spread(latencies: list[float]) -> str:
    return f"{statistics.median(latencies):.1f} ms, p95 {statistics.quantiles(latencies, n=20)[-1]:.1f} ms"


def tunnel() -> Iterator[Row]:
    with project(3) as sites:
        (host, one, other), transfers = sites, Transfers(sites)
        ways: dict[str, Callable[[int], AbstractContextManager[Callable[[], float]]]] = {
            "plain": transfers.plain_tls,
            "direct": partial(transfers.tunnel, one, host),
            "relayed": partial(transfers.tunnel, one, other),
        }
        rates: dict[str, list[float]] = {way: [] for way in ways}
        for _ in range(ROUNDS):
            for way, transfer in ways.items():
                with transfer(MEGABYTES) as go:
                    rates[way].append(go())
        plain = statistics.median(rates["plain"])
        for way in ("direct", "relayed"):
            rate = statistics.median(rates[way])
            yield (
                f"Task to task, {way}",
                f"{rate:,.0f} MB/s",
                f"plain TLS {plain:,.0f} MB/s",
                "100 MB/s, or half of plain TLS",
                rate >= min(100, plain / 2),
            )

        at_rest, before = watch(sites, partial(time.sleep, STALL_SECONDS))
        with transfers.plain_tls(LONG_MEGABYTES) as go:
            beside_plain, _ = watch(sites, go)
        for way in ("direct", "relayed"):
            with ways[way](LONG_MEGABYTES) as go:
                _, stalled = watch(sites, partial(time.sleep, STALL_SECONDS))
                latencies, flowing = watch(sites, go)
            for label, peaks in ((f"{LONG_MEGABYTES // 1000} GB", flowing), ("a stalled reader", stalled)):
                growth = max(peak - rest for peak, rest in zip(peaks, before, strict=True))
                yield (
                    f"Most that a server grows with {label}, {way}",
                    f"{growth:.1f} MiB",
                    f"at rest {max(before):.0f} MiB",
                    "16 MiB",
                    growth <= 16,
                )
            yield (
                f"Listing jobs meanwhile, {way}",
                spread(latencies),
                f"at rest {spread(at_rest)}; beside plain TLS {spread(beside_plain)}",
                "three times the median at rest",
                statistics.median(latencies) <= 3 * statistics.median(at_rest),
            )


def start() -> Iterator[Row]:
    with project(SITES) as sites:
        host, stamps = sites[0], [site.folder / f"{site.name}.stamp" for site in sites]
        spec = {"name": "stamp", "sites": "all", "command": f"date +%s.%N > {host.folder}/$ROTA_SITE.stamp"}
        seconds = []
        for run in range(STARTS + 1):
            began = time.time()
            job = succeeded(submit(host, spec, [] if run else sites[1:]))
            for site in sites:
                succeeded(site.part_of(job))
            seconds.append(max(float(stamp.read_text()) for stamp in stamps) - began)
            # The last news of that job settles.
            time.sleep(1.5)
        median, longest = statistics.median(seconds[1:]), max(seconds[1:])
        yield (
            f"Submission to first instruction at the last of {SITES} sites",
            f"{median:.2f} s, at most {longest:.2f} s",
            "",
            "2 s",
            longest <= 2,
        )


def idle() -> Iterator[Row]:
    for label, prepare in (("no site name", lambda _: None), ("a name and a peer port", Site.listen)):
        with servers(1) as (site,):
            prepare(site)
            for _ in range(ROUNDS):
                run_batch(site.client)
            time.sleep(20)
            used = pss_mib(site.home)
        yield (
            f"Idle memory after {ROUNDS * TRIALS:,} jobs, with {label}",
            f"{used:.1f} MiB",
            "",
            "120 MiB",
            used <= 120,
        )


def main() -> None:
    parts = {part.__name__: part for part in (tunnel, start, idle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    keep_bytecode()
    os.environ.pop("ROTA_URL", None)
    report([row for name in chosen for row in parts[name]()])


if __name__ == "__main__":
    main()
