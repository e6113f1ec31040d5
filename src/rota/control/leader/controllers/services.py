"""Asks each replica of a service whether it is ready, and stores what follows from that."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from rota.awake import Awake
from rota.backends.capabilities import Exec, RemoteApi
from rota.backends.registry import Backends
from rota.control.leader.controllers.base import Controller
from rota.control.leader.worker import Worker
from rota.errors import Unavailable
from rota.http_connection import HttpConnection
from rota.lifecycle import services
from rota.lifecycle.model import Job
from rota.store.db.lease import LeaseTerm
from rota.store.jobs import children, inputs, queries
from rota.store.jobs.renderings import first_port
from rota.store.jobs.unit_of_work import Submission, UnitOfWork, job_snapshot, job_transaction
from rota.store.stores import Stores

_KEY = "services"
_WHILE_CHANGING, _WHILE_STEADY = 0.25, 2.0
_CHECK_TIMEOUT = 2.0
_LONGEST_GAP = 15.0
_MISSES = 3
"""A ready replica stops counting as ready after this many failed checks in a row."""


class ServiceController(Worker, Controller):
    def __init__(
        self, stores: Stores, backends: Backends, term: LeaseTerm, on_change: Callable[[list[str]], None]
    ) -> None:
        super().__init__()
        self._stores, self._backends, self._term, self._on_change = stores, backends, term, on_change
        self._misses: Counter[str] = Counter()
        self._awake = Awake(_LONGEST_GAP)

    def notice(self, jobs: Sequence[Job]) -> None:
        if any(job.kind in ("service", "replica") for job in jobs):
            self.work_queue.enqueue([_KEY])

    def work_on(self, key: str) -> float | None:
        with job_snapshot(self._stores.database) as rehearsal:
            # These changes are never flushed. They only show whether a write is needed at all.
            versions = _replica_sets(rehearsal)
            asked = [
                (replica, version.service, _port_of(rehearsal, replica, version.service))
                for version in versions
                for replica in version.in_service
                if replica.state == "running"
            ]
        findings = self._findings(asked) if asked else {}
        self._awake.tick()
        if _step(versions, findings, self._awake) or rehearsal.has_changed:
            with job_transaction(self._stores.database) as changes:
                self._term.fence(changes.connection)
                made = _step(_replica_sets(changes), findings, self._awake)
                changes.add([(each, _submission_of(each)) for each in made])
                inputs.hand_down(changes.connection, made)
            self._on_change(changes.changed)
        running = [each for each in versions if each.service.state in ("running", "stopping")]
        is_steady = all(len(each.ready) == len(each.replicas) == each.wanted for each in running)
        return time.time() + (_WHILE_STEADY if is_steady else _WHILE_CHANGING) if running else None

    def _findings(self, asked: Sequence[tuple[Job, Job, int]]) -> dict[str, bool]:
        async def ask_all() -> list[bool | None]:
            return await asyncio.gather(*(self._is_ready(*each) for each in asked))

        answers = {each[0].id: answer for each, answer in zip(asked, asyncio.run(ask_all()), strict=True)}
        missed = (id for id, answer in answers.items() if answer is False)
        self._misses = Counter({id: self._misses[id] + 1 for id in missed})
        return {id: bool(answer) for id, answer in answers.items() if answer or self._misses[id] >= _MISSES}

    async def _is_ready(self, replica: Job, service: Job, port: int) -> bool | None:
        """Returns None if the cluster cannot be asked, which says nothing of the replica."""
        path = service.spec.service.ready if service.spec.service else None
        headers = [(b"host", b"localhost"), (b"connection", b"close")]
        if replica.spec.has_port_token:
            headers.append((b"authorization", f"token {self._stores.vault.port_token(replica.id)}".encode()))
        is_connected = False
        try:
            # A program that listens and never accepts would leave this waiting for minutes.
            connecting = self._backends.of(replica, Exec).connect(replica, replica.tasks[0], port)
            with await asyncio.wait_for(connecting, _CHECK_TIMEOUT) as sock:
                is_connected, connection = True, HttpConnection(sock)
                async with asyncio.timeout(_CHECK_TIMEOUT):
                    await connection.send_head(b"GET", (path or "/").encode(), headers)
                    status, _ = await connection.read_head()
                # Hanging up on the replica's answer would put an error in its log.
                with suppress(OSError):
                    async with asyncio.timeout(0.2):
                        while await connection.read_body():
                            pass
        except Unavailable:
            return None
        except TimeoutError:
            # On a cluster it is the API server that accepts the connection.
            is_remote = isinstance(self._backends.find(replica), RemoteApi)
            return None if is_remote and not is_connected else False
        except OSError:
            return False
        return path is None or status < 400


def _port_of(changes: UnitOfWork, replica: Job, service: Job) -> int:
    return first_port(changes.connection, replica, replica.tasks[0], services.port_of(service))


def _submission_of(replica: Job) -> Submission:
    return Submission(f"service {replica.parent}", replica.spec.model_dump_json(exclude_defaults=True))


def _replica_sets(changes: UnitOfWork) -> list[services.ReplicaSet]:
    replica_sets = []
    for service in changes.load(row.id for row in queries.open_services(changes.connection)):
        replicas = changes.load(children.uncounted(changes.connection, service.id))
        replica_sets.append(services.ReplicaSet(service, sorted(replicas, key=lambda each: each.seq)))
    return replica_sets


def _step(replica_sets: Sequence[services.ReplicaSet], findings: dict[str, bool], awake: Awake) -> list[Job]:
    """Returns the new replicas."""
    named: dict[str, list[services.ReplicaSet]] = {}
    for replica_set in replica_sets:
        named.setdefault(replica_set.service.name, []).append(replica_set)
    for versions in named.values():
        services.step(versions, findings, time.time(), awake.since)
    return [replica for each in replica_sets for replica in each.made]
