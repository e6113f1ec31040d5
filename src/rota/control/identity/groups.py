"""Gives users the roles that their groups at the identity provider stand for."""

import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from rota.control.identity.permissions import Caller
from rota.control.settings import OidcSettings
from rota.store import users as stored_users
from rota.store.vault import Vault

SERVER = Caller("rota")
"""The audit log names this caller for changes that the server makes by itself."""


def encrypted_refresh_token(vault: Vault, subject: str, granted: Mapping[str, Any]) -> str | None:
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
    (is_admin, grants), user = roles_in(settings, claims), stored_users.user(connection, name)
    before = stored_users.roles_by_group(connection, name)
    changes = [
        f"{verb} {role} in {queue}"
        for verb, roles in (("loses", before - grants), ("gains", grants - before))
        for queue, role in sorted(roles)
    ]
    if changes:
        stored_users.revoke(connection, name=name, from_sign_in=True)
        for queue, role in grants:
            stored_users.grant(connection, queue, name, role, from_sign_in=True)
    if user and user.is_admin_by_group != is_admin:
        changes.append(f"{'gains' if is_admin else 'loses'} administrator")
    if changes:
        SERVER.audit(connection, "user.groups", name, ", ".join(changes))
    values = {"is_admin_by_group": is_admin, "confirmed_until": time.time() + lasts, "sso_error": None}
    stored_users.change_user(connection, name, values)
