"""Keeps asking the identity provider about its users, so that their access follows their accounts there.

Only the leader asks, since a provider may revoke a refresh token that is used twice.
"""

import logging
import threading
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from rota.control.identity import groups
from rota.control.identity.oidc_provider import Provider, Refused
from rota.control.leader.worker import Worker
from rota.control.settings import OidcSettings
from rota.errors import Unauthorized, Unavailable
from rota.store import users as stored_users
from rota.store.db.lease import LeaseTerm
from rota.store.stores import Stores

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 30
_CLOSE_TIMEOUT = 2


class GroupChecker(Worker):
    def __init__(self, stores: Stores, term: LeaseTerm, settings: OidcSettings, lasts: float) -> None:
        """The provider's answer about a user holds for `lasts` seconds, if no later one comes."""
        super().__init__()
        self._stores, self._term, self._settings, self._lasts = stores, term, settings, lasts
        self._checking = threading.Lock()
        self.work_queue.enqueue(["users"])

    def close(self) -> None:
        """Waits for the running check, since a lost refresh token would cost its user a sign-in."""
        super().close()
        if self._checking.acquire(timeout=_CLOSE_TIMEOUT):
            self._checking.release()

    def work_on(self, key: str) -> float | None:
        every = min(self._settings.check_every, self._lasts / 2)
        with self._stores.database.read() as connection:
            users = stored_users.with_refresh_tokens(connection, time.time())
        if not users:
            return time.time() + every
        try:
            provider = Provider(self._settings)
        except Unavailable as error:
            self._record_error(users, error)
            return time.time() + min(every, _RETRY_SECONDS)
        for user in users:
            try:
                with self._checking:
                    if self._is_closed or not self._term.is_current():
                        break
                    self._check(provider, user.name)
            except (Unauthorized, Unavailable) as error:
                self._record_error([user], error)
        return time.time() + every

    def _check(self, provider: Provider, name: str) -> None:
        database, vault, wanted = self._stores.database, self._stores.vault, self._settings.groups_claim
        with database.read() as connection:
            user = stored_users.user(connection, name)
        if user is None or (stored := user.refresh_token) is None:
            return
        issuer, _, subject = user.subject.partition(" ")
        # One provider's token must not be sent to another.
        token = vault.unwrap(stored, user.subject) if issuer == provider.metadata["issuer"] else None
        if token is None:
            self._change(name, stored, refresh_token=None, sso_error=None)
            return
        try:
            granted = provider.redeem(grant_type="refresh_token", refresh_token=token)
        except Refused as refusal:
            self._suspend(name, stored, str(refusal))
            return
        if granted.get("refresh_token") not in (None, token):
            # The old token is spent, so the new one is stored before anything else can fail.
            renewed = groups.encrypted_refresh_token(vault, user.subject, granted)
            self._change(name, stored, refresh_token=renewed)
            stored = renewed
        claims = provider.id_claims(granted, sub=subject) if "id_token" in granted else {"sub": subject}
        claims = provider.with_user_info(granted, claims, wanted)
        if "id_token" not in granted and wanted not in claims:
            raise Unavailable(f"the identity provider tells `{wanted}` only at a sign-in")
        with database.write() as connection:
            if _still_has(connection, name, stored):
                groups.follow_groups(connection, self._settings, name, claims, self._lasts)

    def _change(self, name: str, stored: str, **values: object) -> None:
        with self._stores.database.write() as connection:
            if _still_has(connection, name, stored):
                stored_users.change_user(connection, name, values)

    def _suspend(self, name: str, stored: str, why: str) -> None:
        """Suspends the user's tokens but keeps them, since the refresh token may only have expired."""
        with self._stores.database.write() as connection:
            if _still_has(connection, name, stored):
                groups.follow_groups(connection, self._settings, name, {}, 0)
                stored_users.change_user(connection, name, {"refresh_token": None, "sso_error": why})
                groups.SERVER.audit(connection, "user.suspend", name, f"the identity provider answered {why}")

    def _record_error(self, users: Sequence[Row[Any]], error: Exception) -> None:
        if affected := [user for user in users if user.sso_error != str(error)]:
            _log.warning("cannot check the groups of %s: %s", ", ".join(u.name for u in affected[:5]), error)
            with self._stores.database.write() as connection:
                for user in affected:
                    if (now := stored_users.user(connection, user.name)) and now.refresh_token:
                        stored_users.change_user(connection, user.name, {"sso_error": str(error)})


def _still_has(connection: Connection, name: str, stored: str | None) -> bool:
    """Returns false if a sign-in or an administrator replaced the refresh token during the check."""
    user = stored_users.user(connection, name)
    return user is not None and user.refresh_token == stored
