"""Checks what a request demands before it writes: that a name is free or taken, and that it acts only once.

Each check belongs in the transaction that makes the change. The idempotency keys of jobs are stored with
their jobs instead.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from rota.errors import Conflict, NotFound
from rota.store import request_keys


@dataclass
class Conditions:
    user: str
    must_exist: bool | None
    """True demands that the thing exists, and False that it does not. None allows either."""
    key: str | None
    """This digest covers the idempotency key, the caller's token, the method and the path."""
    fingerprint: str
    """This digest of the body is keyed by the server's secret key, so it reveals no password or secret."""
    earlier: Row[Any] | None = None
    """The record of an earlier try with the same key, once `is_repeat` has looked for one."""

    def is_repeat(self, connection: Connection) -> bool:
        """Returns whether this very request has been carried out already."""
        if self.key:
            self.earlier = request_keys.find(connection, self.user, self.key)
        return self.earlier is not None and self.earlier.fingerprint == self.fingerprint

    def record(self, connection: Connection, made: Any = None) -> None:
        """Notes that the request is carried out. `made` names what it made, and is never a secret."""
        if self.key:
            request_keys.add(connection, self.user, self.key, self.fingerprint, made)

    def claim(self, connection: Connection) -> bool:
        """Records the request and returns True, unless it is a repeat."""
        if self.is_repeat(connection):
            return False
        self.record(connection)
        return True

    def made_earlier(self, connection: Connection) -> Any:
        """Returns what an earlier try made. A retry replaces something that is shown only once."""
        self.is_repeat(connection)
        return self.earlier and self.earlier.made

    def check(self, noun: str, name: str, *, exists: bool) -> None:
        if exists and self.must_exist is False:
            raise self.taken(noun, name)
        if not exists and self.must_exist:
            raise NotFound(f"the {noun} {name} no longer exists, so nothing was saved")

    def taken(
        self, noun: str, name: str, advice: str = "; change that one, or choose another name"
    ) -> Conflict:
        if self.earlier:
            return Conflict(f"an earlier try made the {noun} {name}, with other values; change it instead")
        return Conflict(f"there is {'an' if noun[0] in 'aeio' else 'a'} {noun} {name} already{advice}")
