"""What the tunnel lets through for each running job, and the count of what went."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from rota.backends.protocol import Backend
from rota.errors import Conflict, RotaError
from rota.federation.link import Refusal
from rota.federation.tunnel import Doorways, Knock, Passage
from rota.lifecycle.federated.letters import parts_of, taking_part
from rota.lifecycle.federated.model import Door
from rota.lifecycle.model import Job
from rota.store import peers, record
from rota.store.database import Database

_RECORD_EVERY = 60.0

_Counts = dict[tuple[str, str], list[int]]
"""Bytes sent and received, by job and peer."""


def open_doors(doorways: Doorways, backend: Backend, job: Job) -> None:
    """For the attempt that begins."""
    pact, accord = parts_of(job)
    wanted = [
        (site, name, replica, port, count)
        for name, role in pact.terms.roles.items()
        for site in role.sites
        if site != pact.here and site in accord.order.sites
        for replica in range(role.replicas)
        for port, count in role.ports.items()
    ]
    if pact.terms.port_count and pact.terms.can_spare_a_site:
        # A cluster with no address for the tunnel can still run a part that is only called.
        with suppress(Conflict):
            backend.tunnel_address()
            wanted.append((pact.here, "", 0, "sites", 1))
    bind, accord.host = backend.tunnel_address() if wanted else ("", "127.0.0.1")
    accord.doors = [
        Door(site=site, role=role, replica=replica, name=port, port=doorways.take(job.id, bind, count))
        for site, role, replica, port, count in wanted
    ]


def passage_of(backend: Backend, job: Job, ports: Sequence[Mapping[str, int]]) -> Passage:
    """`ports` are those of each of its own tasks."""
    pact, accord = parts_of(job)
    gone = {site for site, report in accord.reports.items() if report.stage == "out"}
    # The order may be the next round's already, or the last, and name no sites.
    sites = set(accord.started_with) - gone - {pact.here}
    doors = {
        door.port + offset: (door, offset)
        for door in accord.doors
        for offset in range(pact.terms.width_of(door))
    }

    def is_its_own(address: str) -> bool:
        return any(address in backend.addresses(job, task) for task in job.tasks)

    bind = backend.tunnel_address()[0] if doors else ""
    target, admits = partial(_target, backend, job, ports), partial(backend.is_from_a_task, job)
    return Passage(
        accord.round,
        sites,
        bind,
        doors,
        target,
        is_its_own,
        admits,
        backend.private_network(job),
        taking_part(job),
    )


def _target(
    backend: Backend, job: Job, ports: Sequence[Mapping[str, int]], knock: Knock
) -> tuple[str, int] | None:
    roles = parts_of(job)[0].terms.roles
    task = next(
        (task for task in job.tasks if (task.role, task.replica) == (knock.role, knock.replica)), None
    )
    if task is None or not 0 <= knock.offset < roles[task.role].ports.get(knock.name, 0):
        raise Refusal("no_such_port", f"it knocked at a port that job {job.id} does not declare")
    if not task.is_live:
        raise ConnectionRefusedError
    addresses = backend.addresses(job, task) if task.state == "running" else ()
    return (addresses[0], ports[task.position][knock.name] + knock.offset) if addresses else None


class Meter:
    """The job's count is stored each second. The record gets a line each minute, and at the job's end."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unstored: _Counts = defaultdict(lambda: [0, 0])
        self._unrecorded: _Counts = defaultdict(lambda: [0, 0])
        self._has_news = asyncio.Event()
        self._storing = asyncio.Lock()
        self._record_at = 0.0

    def count(self, job_id: str, peer: str, sent: int, received: int) -> None:
        for counts in (self._unstored[job_id, peer], self._unrecorded[job_id, peer]):
            counts[0] += sent
            counts[1] += received
        self._has_news.set()

    def hurry(self) -> None:
        self._record_at = 0
        self._has_news.set()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_news.wait(), _RECORD_EVERY if self._unrecorded else None)
            self._has_news.clear()
            await self.store()
            await asyncio.sleep(1)

    async def store(self) -> None:
        async with self._storing:
            await self._store()

    async def _store(self) -> None:
        is_due = time.monotonic() >= self._record_at
        stored, recorded = (
            {key: list(each) for key, each in counts.items()}
            for counts in (self._unstored, self._unrecorded if is_due else {})
        )
        if not (stored or recorded):
            return
        self._record_at = time.monotonic() + _RECORD_EVERY if is_due else self._record_at
        with suppress(RotaError):
            await asyncio.to_thread(self._write, stored, recorded)
            for counts, written in ((self._unstored, stored), (self._unrecorded, recorded)):
                for key, (sent, received) in written.items():
                    counts[key] = [counts[key][0] - sent, counts[key][1] - received]
                    if not any(counts[key]):
                        del counts[key]

    def _write(self, stored: _Counts, recorded: _Counts) -> None:
        with self._database.write() as connection:
            for (job_id, peer), (sent, received) in stored.items():
                peers.add_traffic(connection, job_id, peer, sent, received)
            entries = [
                record.Entry("tunnelled", peer, job_id, f"{sent} bytes left, {received} came")
                for (job_id, peer), (sent, received) in recorded.items()
            ]
            record.append(connection, entries)
