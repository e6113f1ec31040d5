"""Who is asking, what they may do, and the record of what they did."""

import hashlib
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row

from rota.errors import Forbidden, Unauthorized
from rota.lifecycle.model import Job
from rota.store import audit, people
from rota.store.projects import Project
from rota.store.queries import Sight
from rota.wire import QueueRole

_LONGEST_DETAIL = 2000


class Permission(StrEnum):
    PUBLIC = "public"
    SIGNED_IN = "signed-in"
    SUBMIT = "submit"
    READ_JOB = "read-job"
    CHANGE_JOB = "change-job"
    ENTER_JOB = "enter-job"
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
    """They hold the server's own token, or one made with it."""
    organisation: str | None = None
    unix_user: str | None = None
    roles: Mapping[str, set[QueueRole]] = field(default_factory=dict)
    token: Row[Any] | None = None
    credential: str = ""
    """The hash of their token."""
    valid_until: float = math.inf
    """When their token expires, or the identity provider's last confirmation of them does."""

    @property
    def sight(self) -> Sight | None:
        return None if self.is_admin else Sight(self.name, list(self.roles))

    def sees(self, job: Row[Any] | Job) -> bool:
        return self.sight is None or self.sight.covers(job)

    def queues_for(self, permission: Permission) -> list[str]:
        """Those in which their roles give it."""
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
        """Of a job that they can see."""
        is_own = permission is Permission.CHANGE_JOB and job.owner == self.name
        if permission is Permission.ENTER_JOB:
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

    def did(
        self,
        connection: Connection,
        action: str,
        target: str | Iterable[str],
        detail: str = "",
        *,
        allowed: bool = True,
    ) -> None:
        """Call in the transaction that does it."""
        audit.append(connection, self.entries(action, target, detail, allowed=allowed))

    def entries(
        self, action: str, target: str | Iterable[str], detail: str = "", *, allowed: bool = True
    ) -> list[dict[str, object]]:
        row = {
            "at": time.time(),
            "actor": self.name,
            "action": action,
            "allowed": allowed,
            "address": self.address,
        }
        row["detail"] = detail[:_LONGEST_DETAIL]
        targets = [target] if isinstance(target, str) else target
        return [row | {"target": each[:_LONGEST_DETAIL]} for each in targets]


def hash_of(token: str) -> str:
    """A token is random and long, so a fast hash hides it."""
    return hashlib.sha256(token.encode()).hexdigest()


def identify(connection: Connection, credential: str, owner: str, address: str) -> Caller:
    if (stored := people.token(connection, credential)) is None:
        raise Unauthorized("the token is wrong or has been revoked; sign in with `rota login`")
    if stored.expires_at <= time.time():
        raise Unauthorized("the token has expired; sign in again with `rota login`")
    if stored.owner == owner:
        return Caller(
            owner, address, True, True, token=stored, credential=credential, valid_until=stored.expires_at
        )
    if (user := people.user(connection, stored.owner)) is None or user.is_disabled:
        raise Unauthorized(f"the user {stored.owner} is disabled; ask an administrator")
    until = min(stored.expires_at, require_confirmed(user))
    roles = people.roles_of(connection, user.name, user.organisation)
    is_admin = user.is_admin or user.is_admin_by_group
    return Caller(
        user.name,
        address,
        is_admin,
        False,
        user.organisation,
        user.unix_user,
        roles,
        stored,
        credential,
        until,
    )


def require_confirmed(user: Row[Any]) -> float:
    """Returns until when the identity provider's last answer lets the user in."""
    until: float = math.inf if user.subject is None else user.confirmed_until or 0
    if until > time.time():
        return until
    last = f"the identity provider's last confirmation of {user.name} has run out"
    advice = f"{user.name} signs in there with `rota login`, on any machine"
    if user.refresh_token:
        last += f" ({user.sso_trouble})" if user.sso_trouble else ""
        advice = f"it answers, or {advice}"
    elif user.sso_trouble:
        last = f"the identity provider no longer confirms {user.name} ({user.sso_trouble})"
    raise Unauthorized(f"{last}; their tokens work again once {advice}")
