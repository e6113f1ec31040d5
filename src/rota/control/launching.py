"""Begins the attempts that the scheduler has placed, and renders what the backend is to start."""

import logging
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from rota.backends.protocol import KEY_WAS_LOST, Backend, Launch, Runner
from rota.errors import Conflict, RotaError, Unavailable
from rota.lifecycle import attempts, endings, reviews, setbacks
from rota.lifecycle.model import Job, Placement
from rota.lifecycle.reasons import Reason, could_not_start
from rota.spec.models import PORT_TOKEN
from rota.store import people, vault
from rota.store.jobs import Changes, load_renderings
from rota.store.stores import Stores

_log = logging.getLogger(__name__)
_LONGEST_PAUSE = 30.0
_TRIES = 3


class Doors(Protocol):
    """Opens and closes a federated job's tunnel ports."""

    def open_doors(self, job: Job) -> None: ...

    def shut_doors(self, job: Job) -> None: ...


@dataclass
class Retry:
    """Spaces out the tries of a step that has failed."""

    tries: int = 0
    due: float = 0

    def failed(self, now: float) -> None:
        self.due = now + min(2.0 ** min(self.tries, 10), _LONGEST_PAUSE)
        self.tries += 1


class Launches:
    def __init__(self, stores: Stores, backend: Backend, runner: Runner, doors: Callable[[], Doors]) -> None:
        self._stores, self._backend, self._runner, self._doors = stores, backend, runner, doors
        self._fresh: dict[str, Launch] = {}
        self._begun = 0
        self._put_off: dict[str, tuple[Retry, int]] = {}
        """Each has the count of attempts that had begun when it was first put off."""

    def begin(self, changes: Changes, job: Job, placements: list[Placement], now: float) -> None:
        """The job is then starting, has failed, or is as it was and will be tried again."""
        before = vars(job) | {"accord": job.accord and copy(job.accord), "new_events": job.new_events[:]}
        attempts.begin(job, placements, now)
        try:
            launch = self._render(changes.connection, job)
            changes.add_rendering(job, launch.rendering)
        except SQLAlchemyError:
            raise
        except Exception as error:
            if final := self._final_cause(job, error):
                endings.abandon(job, final, now)
            else:
                vars(job).update(before)
                self._try_later(job, error, now)
            return
        if launch.secrets:
            self._stores.vault.pin(changes.connection, job.seq, launch.secrets)
        self._fresh[job.id] = launch
        self._put_off.pop(job.id, None)
        self._begun += 1

    def of(self, job: Job) -> Launch:
        if job.id in self._fresh:
            return self._fresh[job.id]
        with self._stores.database.read() as connection:
            rendering = load_renderings(connection, job.seq, job.attempt)[job.attempt]
            if rendering.get(KEY_WAS_LOST):
                return Launch(rendering, None, {})
            return Launch(
                rendering, self._inherited(connection, job), self._stores.vault.pinned(connection, job.seq)
            )

    def done_with(self, job: Job) -> float | None:
        """Call once the backend has been told of the job. Returns when to try its reservation again."""
        self._fresh.pop(job.id, None)
        if job.id not in self._put_off:
            return None
        if job.is_ending:
            del self._put_off[job.id]
        return self._put_off[job.id][0].due if job.reservation and job.obstacle else None

    def roll_back(self) -> None:
        self._fresh = {}

    def release_secrets(self, connection: Connection, closed: list[Job]) -> None:
        vault.unpin(connection, [job.seq for job in closed if _has_secrets(job)])

    def _render(self, connection: Connection, job: Job) -> Launch:
        reviews.check(job)
        self._require_account(connection, job)
        if job.accord:
            self._doors().open_doors(job)
        secrets = self._stores.vault.secrets(connection, job.keeper, job.spec.secret_names)
        if job.has_own_values:
            secrets |= self._stores.vault.variables(connection, job.seq, job.owner)
        rendering, made = self._runner.render(job)
        made |= {PORT_TOKEN: self._stores.vault.port_token(job.id)} if job.spec.has_port_token else {}
        return Launch(rendering, self._inherited(connection, job), secrets | made)

    def _final_cause(self, job: Job, error: Exception) -> Reason | None:
        if isinstance(error, Unavailable | OSError):
            return None
        if isinstance(error, RotaError):
            return could_not_start(str(error))
        _log.error("cannot render job %s", job.id, exc_info=error, extra={"job": job.id})
        # An error that every job meets, as after a botched upgrade, must not empty the queue.
        retry, begun = self._put_off.get(job.id, (Retry(), self._begun))
        is_its_own = retry.tries + 1 >= _TRIES and self._begun > begun
        return setbacks.internal_error(error) if is_its_own else None

    def _try_later(self, job: Job, error: Exception, now: float) -> None:
        retry, _ = self._put_off.setdefault(job.id, (Retry(), self._begun))
        retry.failed(now)
        if isinstance(error, Unavailable | OSError):
            cause = Reason("unavailable", f"cannot start yet: {getattr(error, 'strerror', None) or error}")
        else:
            cause = setbacks.internal_error(error)
        setbacks.put_off(job, cause, retry.due, now, is_first=retry.tries == 1)

    def _require_account(self, connection: Connection, job: Job) -> None:
        # Only the server's owner, who has no account, hands down an environment.
        user = None if job.environment else people.user(connection, job.owner)
        if user and self._backend.unix_user(user.name, user.unix_user) not in (None, job.unix_user):
            raise Conflict(f"the tasks of {user.name} now run as another Unix user; submit it again")

    def _inherited(self, connection: Connection, job: Job) -> dict[str, str] | None:
        return self._stores.vault.environment(connection, job.environment) if job.environment else None


def _has_secrets(job: Job) -> bool:
    return bool(job.spec.secret_names or job.spec.ssh or job.secret_variables)
