import hashlib
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row

from rota.errors import Forbidden, Unauthorized
from rota.lifecycle.model import Job
from rota.store import audit
from rota.store.federation.projects import Project
from rota.store.jobs.queries import Visibility
from rota.wire import QueueRole

_MAX_DETAIL_CHARS = 2000


class Permission(StrEnum):
    PUBLIC = "public"
    SIGNED_IN = "signed-in"
    SUBMIT = "submit"
    READ_JOB = "read-job"
    CHANGE_JOB = "change-job"
    EXEC_IN_JOB = "exec-in-job"
    REVIEW_JOB = "review-job"
    MANAGE_QUEUE = "manage-queue"
    ADMINISTER = "administer"


_GRANTED_BY: dict[Permission, tuple[set[QueueRole], str]] = {
    Permission.SUBMIT: ({"member", "admin"}, "a member"),
    Permission.CHANGE_JOB: ({"admin"}, "the job's owner or an administrator"),
    Permission.REVIEW_JOB: ({"reviewer", "admin"}, "a reviewer"),
    Permission.MANAGE_QUEUE: ({"admin"}, "an administrator"),
}


@dataclass(frozen=True)
class Caller:
    name: str
    address: str = ""
    is_admin: bool = False
    is_owner: bool = False
    """The caller holds the server's own token, or one made with it."""
    organisation: str | None = None
    unix_user: str | None = None
    roles: Mapping[str, set[QueueRole]] = field(default_factory=dict)
    token: Row[Any] | None = None
    credential: str = ""
    """The credential is the hash of the caller's token."""

    @property
    def visibility(self) -> Visibility | None:
        return None if self.is_admin else Visibility(self.name, list(self.roles))

    def sees(self, job: Row[Any] | Job) -> bool:
        return self.visibility is None or self.visibility.covers(job)

    def queues_for(self, permission: Permission) -> list[str]:
        return sorted(queue for queue, roles in self.roles.items() if roles & _GRANTED_BY[permission][0])

    def require(self, permission: Permission, queue: str) -> None:
        if not (self.is_admin or queue in self.queues_for(permission)):
            who = _GRANTED_BY[permission][1]
            raise Forbidden(f"that takes {who} of the queue {queue}, which {self.name} is not")

    def require_anywhere(self, permission: Permission) -> None:
        if permission is Permission.ADMINISTER:
            self.require_admin()
        elif permission in _GRANTED_BY and not (self.is_admin or self.queues_for(permission)):
            who = _GRANTED_BY[permission][1]
            raise Forbidden(f"that takes {who} of a queue, which {self.name} is not; ask an administrator")

    def require_on_job(self, permission: Permission, job: Row[Any] | Job) -> None:
        """Checks a permission on a job that the caller is already known to see."""
        is_own = permission is Permission.CHANGE_JOB and job.owner == self.name
        if permission is Permission.EXEC_IN_JOB:
            # A task holds its owner's secrets, so no role in its queue is enough.
            if not (self.is_admin or job.owner == self.name):
                raise Forbidden(f"that takes the job's owner or an administrator, which {self.name} is not")
        elif permission is not Permission.READ_JOB and not is_own:
            self.require(permission, job.queue)

    def require_member(self, project: Project) -> None:
        if not (self.is_admin or self.name in project.members):
            raise Forbidden(f"that takes a member of the project {project.name}, which {self.name} is not")

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Forbidden(f"that takes an administrator, which {self.name} is not")

    def audit(
        self,
        connection: Connection,
        action: str,
        target: str | Iterable[str],
        detail: str = "",
        *,
        allowed: bool = True,
    ) -> None:
        """Writes an audit entry. Call it in the transaction that makes the change."""
        audit.append(connection, self.entries(action, target, detail, allowed=allowed))

    def entries(
        self, action: str, target: str | Iterable[str], detail: str = "", *, allowed: bool = True
    ) -> list[dict[str, object]]:
        who = {"actor": self.name, "address": self.address, "allowed": allowed}
        row = who | {"at": time.time(), "action": action, "detail": detail[:_MAX_DETAIL_CHARS]}
        targets = [target] if isinstance(target, str) else target
        return [row | {"target": each[:_MAX_DETAIL_CHARS]} for each in targets]


def hash_of(token: str) -> str:
    """A token is random and long, so a fast hash hides it."""
    return hashlib.sha256(token.encode()).hexdigest()


def require_confirmed(user: Row[Any]) -> None:
    """Refuses a user whom the identity provider has not confirmed recently enough."""
    if user.subject is None or (user.confirmed_until or 0) > time.time():
        return
    last = f"the identity provider's last confirmation of {user.name} has run out"
    advice = f"{user.name} signs in there with `rota login`, on any machine"
    if user.refresh_token:
        last += f" ({user.sso_error})" if user.sso_error else ""
        advice = f"it answers, or {advice}"
    elif user.sso_error:
        last = f"the identity provider no longer confirms {user.name} ({user.sso_error})"
    raise Unauthorized(f"{last}; their tokens work again once {advice}")
