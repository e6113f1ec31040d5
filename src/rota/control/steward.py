"""Looks after the services: asks each replica whether it is ready, and stores what follows from that."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from rota.awake import Awake
from rota.backends.protocol import Backend
from rota.control.worker import Worker
from rota.errors import Unavailable
from rota.lifecycle import services
from rota.lifecycle.model import Job
from rota.store import groups, inputs, queries
from rota.store.jobs import Changes, Submission, changing, first_port
from rota.store.lease import Term
from rota.store.stores import Stores

_KEY = "services"
_WHILE_CHANGING, _WHILE_STEADY = 0.25, 2.0
_PATIENCE = 2.0
_LONGEST_GAP = 15.0
_MISSES = 3
"""In a row, before a replica that was ready no longer counts as that."""
_STATUS = re.compile(rb"HTTP/1\.[01] ([0-9]{3})")


class Steward(Worker):
    def __init__(
        self, stores: Stores, backend: Backend, term: Term, on_change: Callable[[list[str]], None]
    ) -> None:
        super().__init__()
        self._stores, self._backend, self._term, self._on_change = stores, backend, term, on_change
        self._misses: Counter[str] = Counter()
        self._awake = Awake(_LONGEST_GAP)

    def notice(self, jobs: Sequence[Job]) -> None:
        if any(job.kind in ("service", "replica") for job in jobs):
            self.inbox.touch([_KEY])

    def work_on(self, key: str) -> float | None:
        with self._stores.database.read() as connection:
            # Changes that are never flushed, to see whether a write is needed at all.
            rehearsal = Changes(connection)
            fleets = _fleets(rehearsal)
            asked = [
                (
                    replica,
                    fleet.service,
                    first_port(connection, replica, replica.tasks[0], services.port_of(fleet.service)),
                )
                for fleet in fleets
                for replica in fleet.in_service
                if replica.state == "running"
            ]
        findings = self._findings(asked) if asked else {}
        self._awake.tick()
        _step(fleets, findings, self._awake)
        if rehearsal.has_changed or any(fleet.made for fleet in fleets):
            with changing(self._stores.database) as changes:
                self._term.fence(changes.connection)
                made = _step(_fleets(changes), findings, self._awake)
                changes.add(
                    [
                        (
                            each,
                            Submission(
                                f"service {each.parent}", each.spec.model_dump_json(exclude_defaults=True)
                            ),
                        )
                        for each in made
                    ]
                )
                inputs.hand_down(changes.connection, made)
            self._on_change(changes.changed)
        running = [fleet for fleet in fleets if fleet.service.state in ("running", "stopping")]
        is_steady = all(len(fleet.ready) == len(fleet.replicas) == fleet.wanted for fleet in running)
        return time.time() + (_WHILE_STEADY if is_steady else _WHILE_CHANGING) if running else None

    def _findings(self, asked: Sequence[tuple[Job, Job, int]]) -> dict[str, bool]:
        async def ask_all() -> list[bool | None]:
            return await asyncio.gather(*(self._is_ready(*each) for each in asked))

        answers = {each[0].id: answer for each, answer in zip(asked, asyncio.run(ask_all()), strict=True)}
        self._misses = Counter(
            {id: self._misses[id] + 1 for id, answer in answers.items() if answer is False}
        )
        return {id: bool(answer) for id, answer in answers.items() if answer or self._misses[id] >= _MISSES}

    async def _is_ready(self, replica: Job, service: Job, port: int) -> bool | None:
        """None if the cluster cannot be asked, which says nothing of the replica."""
        loop, path = asyncio.get_running_loop(), service.spec.service and service.spec.service.ready
        token = (
            f"Authorization: token {self._stores.vault.port_token(replica.id)}\r\n"
            * replica.spec.has_port_token
        )
        is_connected = False
        try:
            # A program that listens and never accepts would leave this waiting for minutes.
            connecting = self._backend.connect(replica, replica.tasks[0], port)
            with await asyncio.wait_for(connecting, _PATIENCE) as sock:
                is_connected = True
                async with asyncio.timeout(_PATIENCE):
                    request = (
                        f"GET {path or '/'} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{token}\r\n"
                    )
                    await loop.sock_sendall(sock, request.encode())
                    head = b""
                    while len(head) < 12 and (more := await loop.sock_recv(sock, 4096)):
                        head += more
                # Hanging up on its answer would put an error in its log.
                with suppress(OSError):
                    async with asyncio.timeout(0.2):
                        while await loop.sock_recv(sock, 65536):
                            pass
        except Unavailable:
            return None
        except TimeoutError:
            # On a cluster it is the API server that accepts the connection.
            return False if is_connected or self._backend.name == "local" else None
        except OSError:
            return False
        return bool((status := _STATUS.match(head)) and (path is None or int(status[1]) < 400))


def _fleets(changes: Changes) -> list[services.Fleet]:
    fleets = []
    for service in changes.load(row.id for row in queries.open_services(changes.connection)):
        replicas = changes.load(groups.uncounted(changes.connection, service.id))
        fleets.append(services.Fleet(service, sorted(replicas, key=lambda each: each.seq)))
    return fleets


def _step(fleets: Sequence[services.Fleet], findings: dict[str, bool], awake: Awake) -> list[Job]:
    """Returns the new replicas."""
    named: dict[str, list[services.Fleet]] = {}
    for fleet in fleets:
        named.setdefault(fleet.service.name, []).append(fleet)
    for versions in named.values():
        services.step(versions, findings, time.time(), awake.since)
    return [replica for versions in named.values() for fleet in versions for replica in fleet.made]
