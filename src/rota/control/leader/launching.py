"""Renders the attempts that the scheduler has placed, outside any transaction, and then stores them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row
from sqlalchemy.exc import SQLAlchemyError

from rota.backends.capabilities import unix_user_on
from rota.backends.protocol import KEY_WAS_LOST, Backend, Launch, Runner
from rota.control.leader.backoff import Backoff
from rota.control.leader.controllers.base import Controller
from rota.errors import Conflict, RotaError, Unavailable
from rota.lifecycle import attempts, endings, reviews, setbacks
from rota.lifecycle.model import Job, Placement
from rota.lifecycle.reasons import Reason, could_not_start
from rota.spec.models import PORT_TOKEN
from rota.store import users, vault
from rota.store.jobs import renderings
from rota.store.jobs.unit_of_work import UnitOfWork
from rota.store.stores import Stores

_log = logging.getLogger(__name__)
_MAX_TRIES = 3


@dataclass
class Start:
    """A start is an attempt that has been placed, and is not stored yet."""

    job: Job
    """The attempt has begun on this copy of the stored job."""
    user: Row[Any] | None = None
    inherited: dict[str, str] | None = None
    secrets: dict[str, str] = field(default_factory=dict)
    launch: Launch | None = None
    packed: bytes = b""
    error: Exception | None = None


class Launches:
    def __init__(
        self, stores: Stores, backend: Backend, runner: Runner, controllers: Sequence[Controller]
    ) -> None:
        self._stores, self._backend, self._runner, self._controllers = stores, backend, runner, controllers
        self._begun = 0
        self._put_off: dict[str, tuple[Backoff, int]] = {}
        """Each job that could not be rendered maps to its back-off, and to `_begun` as it was then."""

    def render(self, placed: Sequence[tuple[Job, list[Placement], float | None]], now: float) -> list[Start]:
        """Takes jobs with their placements and the times of those, and changes none of them."""
        starts = [Start(job.copy()) for job, _, _ in placed]
        with self._stores.database.read() as connection:
            for start, (_, placements, placed_at) in zip(starts, placed, strict=True):
                with _keeping_errors(start):
                    start.job.placed_at = placed_at
                    attempts.record_cluster(start.job, self._backend.name, now)
                    attempts.begin(start.job, placements, now)
                    self._read(connection, start)
        for start in starts:
            if start.error is None:
                with _keeping_errors(start):
                    self._render(start)
        return starts

    def store(self, changes: UnitOfWork, job: Job, start: Start, now: float) -> None:
        """Leaves the job starting, failed, or as it was and due to be tried again."""
        cause = self._final_cause(job, start.error) if start.error else None
        if start.error and not cause:
            self._try_later(job, start.error, now)
            return
        vars(job).update(vars(start.job.copy()), new_events=start.job.new_events[:])
        if cause:
            endings.abandon(job, cause, now)
            return
        changes.add_rendering(job, start.packed)
        if start.secrets:
            self._stores.vault.pin(changes.connection, job.seq, start.secrets)
        self._put_off.pop(job.id, None)
        self._begun += 1

    def load(self, job: Job) -> Launch:
        with self._stores.database.read() as connection:
            rendering = renderings.load_renderings(connection, job.seq, job.attempt)[job.attempt]
            if rendering.get(KEY_WAS_LOST):
                return Launch(rendering, None, {})
            inherited = self._inherited(connection, job)
            return Launch(rendering, inherited, self._stores.vault.pinned(connection, job.seq))

    def retry_at(self, job: Job) -> float | None:
        """Returns when to render again for a job that holds a reservation. Others wait by `not_before`."""
        if job.is_ending:
            self._put_off.pop(job.id, None)
        is_due = job.id in self._put_off and job.reservation and job.blocked_by
        return self._put_off[job.id][0].due if is_due else None

    def release_secrets(self, connection: Connection, closed: list[Job]) -> None:
        with_secrets = (
            job for job in closed if job.spec.secret_names or job.spec.ssh or job.secret_variables
        )
        vault.unpin(connection, [job.seq for job in with_secrets])

    def _read(self, connection: Connection, start: Start) -> None:
        reviews.check(job := start.job)
        # Only the server's owner, who has no account, hands down an environment.
        start.user = None if job.environment else users.user(connection, job.owner)
        start.inherited = self._inherited(connection, job)
        start.secrets = self._stores.vault.secrets(connection, job.secrets_owner, job.spec.secret_names)
        if job.has_own_values:
            start.secrets |= self._stores.vault.variables(connection, job.seq, job.owner)

    def _render(self, start: Start) -> None:
        job, user = start.job, start.user
        if user and unix_user_on(self._backend, user.name, user.unix_user) not in (None, job.unix_user):
            raise Conflict(f"the tasks of {user.name} now run as another Unix user; submit it again")
        for controller in self._controllers:
            controller.before_render(job)
        rendering, made = self._runner.render(job)
        start.secrets |= made
        if job.spec.has_port_token:
            start.secrets[PORT_TOKEN] = self._stores.vault.port_token(job.id)
        start.packed = renderings.pack(rendering)
        start.launch = Launch(rendering, start.inherited, start.secrets)

    def _final_cause(self, job: Job, error: Exception) -> Reason | None:
        if isinstance(error, Unavailable | OSError):
            return None
        if isinstance(error, RotaError):
            return could_not_start(str(error))
        _log.error("cannot render job %s", job.id, exc_info=error, extra={"job": job.id})
        # An error that every job meets, as after a botched upgrade, must not empty the queue.
        backoff, begun = self._put_off.get(job.id, (Backoff(), self._begun))
        is_its_own = backoff.tries + 1 >= _MAX_TRIES and self._begun > begun
        return setbacks.internal_error(error) if is_its_own else None

    def _try_later(self, job: Job, error: Exception, now: float) -> None:
        backoff, _ = self._put_off.setdefault(job.id, (Backoff(), self._begun))
        backoff.failed(now)
        if isinstance(error, Unavailable | OSError):
            cause = Reason("unavailable", f"cannot start yet: {getattr(error, 'strerror', None) or error}")
        else:
            cause = setbacks.internal_error(error)
        setbacks.put_off(job, cause, backoff.due, now, is_first=backoff.tries == 1)

    def _inherited(self, connection: Connection, job: Job) -> dict[str, str] | None:
        return self._stores.vault.environment(connection, job.environment) if job.environment else None


@contextmanager
def _keeping_errors(start: Start) -> Iterator[None]:
    """Keeps an error with its job, unless it is the database's."""
    try:
        yield
    except SQLAlchemyError:
        raise
    except Exception as error:
        start.error = error
