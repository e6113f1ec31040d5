"""Stores each user's latest idempotency keys, other than those of jobs, as one encrypted fact of the site."""

from typing import Any

from sqlalchemy import Connection

from rota.store import site
from rota.store.vault import Vault

_MAX_KEYS = 100


def find(connection: Connection, vault: Vault, user: str, key: str) -> dict[str, Any] | None:
    return _load(connection, vault, user).get(key)


def add(connection: Connection, vault: Vault, user: str, key: str, record: dict[str, Any]) -> None:
    others = [each for each in _load(connection, vault, user).items() if each[0] != key]
    latest = dict([*others, (key, record)][-_MAX_KEYS:])
    site.change(connection, _fact(user), vault.wrap(latest, _fact(user)))


def _load(connection: Connection, vault: Vault, user: str) -> dict[str, dict[str, Any]]:
    sealed = site.find(connection, _fact(user))
    return (vault.unwrap(sealed, _fact(user)) if sealed else None) or {}


def _fact(user: str) -> str:
    return f"request keys of {user}"
