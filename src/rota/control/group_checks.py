"""Keeps asking the identity provider about its users, so that their access follows their accounts there.

Only the leader asks, since a provider may revoke a refresh token that is used twice.
"""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row

from rota.control.access import Caller
from rota.control.identity_provider import Provider, Refused
from rota.control.settings import OidcSettings
from rota.control.worker import Worker
from rota.errors import Unauthorized, Unavailable
from rota.lifecycle.model import Job
from rota.store import people
from rota.store.lease import Term
from rota.store.stores import Stores
from rota.store.vault import Vault

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 30
_LAST_CHECK_SECONDS = 2
_ROTA = Caller("rota")


class GroupChecker(Worker):
    def __init__(self, stores: Stores, term: Term, settings: OidcSettings, lasts: float) -> None:
        """`lasts` is how long an answer holds if no later one comes."""
        super().__init__()
        self._stores, self._term, self._settings, self._lasts = stores, term, settings, lasts
        self._asking = threading.Lock()
        self.inbox.touch(["users"])

    def close(self) -> None:
        """Waits for the check in hand, since losing a renewed refresh token would cost its user a sign-in."""
        super().close()
        if self._asking.acquire(timeout=_LAST_CHECK_SECONDS):
            self._asking.release()

    def notice(self, jobs: Sequence[Job]) -> None:
        """No job's change matters to it."""

    def work_on(self, key: str) -> float | None:
        every = min(self._settings.check_every, self._lasts / 2)
        with self._stores.database.read() as connection:
            users = people.with_refresh_tokens(connection, time.time())
        if not users:
            return time.time() + every
        try:
            provider = Provider(self._settings)
        except Unavailable as error:
            self._note_trouble(users, error)
            return time.time() + min(every, _RETRY_SECONDS)
        for user in users:
            try:
                with self._asking:
                    if self._is_closed or not self._term.is_current():
                        break
                    self._check(provider, user.name)
            except (Unauthorized, Unavailable) as error:
                self._note_trouble([user], error)
        return time.time() + every

    def _check(self, provider: Provider, name: str) -> None:
        database, vault, wanted = self._stores.database, self._stores.vault, self._settings.groups_claim
        with database.read() as connection:
            user = people.user(connection, name)
        if user is None or (stored := user.refresh_token) is None:
            return
        issuer, _, subject = user.subject.partition(" ")
        # One provider's token must not be sent to another.
        token = vault.unwrap(stored, user.subject) if issuer == provider.metadata["issuer"] else None
        if token is None:
            self._change(name, stored, refresh_token=None, sso_trouble=None)
            return
        try:
            granted = provider.redeem({"grant_type": "refresh_token", "refresh_token": token})
        except Refused as refusal:
            self._suspend(name, stored, str(refusal))
            return
        if granted.get("refresh_token") not in (None, token):
            # The old one is spent, so the new one is stored before anything else can fail.
            renewed = sealed_token(vault, user.subject, granted)
            self._change(name, stored, refresh_token=renewed)
            stored = renewed
        claims = provider.verified(granted, sub=subject) if "id_token" in granted else {"sub": subject}
        claims = provider.completed(granted, claims, wanted)
        if "id_token" not in granted and wanted not in claims:
            raise Unavailable(f"the identity provider tells `{wanted}` only at a sign-in")
        with database.write() as connection:
            if _still_has(connection, name, stored):
                follow_groups(connection, self._settings, name, claims, self._lasts)

    def _change(self, name: str, stored: str, **values: object) -> None:
        with self._stores.database.write() as connection:
            if _still_has(connection, name, stored):
                people.change_user(connection, name, values)

    def _suspend(self, name: str, stored: str, why: str) -> None:
        """A deleted account and an expired refresh token look alike, so the user's tokens are only held."""
        with self._stores.database.write() as connection:
            if _still_has(connection, name, stored):
                follow_groups(connection, self._settings, name, {}, 0)
                people.change_user(connection, name, {"refresh_token": None, "sso_trouble": why})
                _ROTA.did(connection, "user.suspend", name, f"the identity provider answered {why}")

    def _note_trouble(self, users: Sequence[Row[Any]], error: Exception) -> None:
        if news := [user for user in users if user.sso_trouble != str(error)]:
            _log.warning("cannot check the groups of %s: %s", ", ".join(u.name for u in news[:5]), error)
            with self._stores.database.write() as connection:
                for user in news:
                    if (now := people.user(connection, user.name)) and now.refresh_token:
                        people.change_user(connection, user.name, {"sso_trouble": str(error)})


def sealed_token(vault: Vault, subject: str, granted: Mapping[str, Any]) -> str | None:
    return vault.wrap(token, subject) if (token := granted.get("refresh_token")) else None


def roles_in(settings: OidcSettings, claims: Mapping[str, Any]) -> tuple[bool, set[tuple[str, Any]]]:
    """Returns whether the groups make an administrator, and each queue and role that they give."""
    listed = claims.get(settings.groups_claim) or []
    groups = set(map(str, listed if isinstance(listed, list) else [listed]))
    return not groups.isdisjoint(settings.administrators), {
        (queue, role)
        for group in groups & settings.groups.keys()
        for queue, roles in settings.groups[group].items()
        for role in roles
    }


def follow_groups(
    connection: Connection, settings: OidcSettings, name: str, claims: Mapping[str, Any], lasts: float
) -> None:
    """Gives the user the roles of their groups in place of the earlier ones, for `lasts` seconds."""
    (is_admin, grants), user = roles_in(settings, claims), people.user(connection, name)
    before = people.roles_by_group(connection, name)
    changes = [
        f"{verb} {role} in {queue}"
        for verb, roles in (("loses", before - grants), ("gains", grants - before))
        for queue, role in sorted(roles)
    ]
    if changes:
        people.revoke(connection, name=name, from_sign_in=True)
        for queue, role in grants:
            people.grant(connection, queue, name, role, from_sign_in=True)
    if user and user.is_admin_by_group != is_admin:
        changes.append(f"{'gains' if is_admin else 'loses'} administrator")
    if changes:
        _ROTA.did(connection, "user.groups", name, ", ".join(changes))
    values = {"is_admin_by_group": is_admin, "confirmed_until": time.time() + lasts, "sso_trouble": None}
    people.change_user(connection, name, values)


def _still_has(connection: Connection, name: str, stored: str | None) -> bool:
    """A sign-in or an administrator may have replaced the refresh token while the provider was asked."""
    user = people.user(connection, name)
    return user is not None and user.refresh_token == stored
