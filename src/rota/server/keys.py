"""Reads the secret key. A key is made only for a new database, since it could not open an older one."""

import secrets
from contextlib import suppress
from pathlib import Path

from rota.errors import InvalidInput
from rota.home import Home
from rota.server.settings import Settings
from rota.store.files.disk import private_file
from rota.store.vault import Vault

_MIN_BYTES = 16


def file_of(home: Home, settings: Settings) -> Path:
    return Path(settings.secret_key_file or home.secret_key)


def read_or_make(given: str | None, default: Path) -> bytes:
    if given is None:
        return private_file(default, lambda: secrets.token_urlsafe(32).encode())
    if len(key := Path(given).read_bytes().strip()) < _MIN_BYTES:
        raise InvalidInput(f"{given} is too short to be safe; fill it with `openssl rand -hex 32`")
    return key


def move_away(home: Home) -> None:
    """Renames the key's file instead of deleting it, since it may be another database's key."""
    with suppress(FileNotFoundError):
        home.secret_key.replace(home.secret_key.with_suffix(".key.replaced"))


def key_for(home: Home, settings: Settings, fingerprint: str | None, *, is_served: bool = False) -> bytes:
    """Returns the key, after checking it against the database's `fingerprint` if there is one yet."""
    path = file_of(home, settings)
    if fingerprint and not path.exists():
        problem = f"the database's secret key, {path}, is missing"
    else:
        key = read_or_make(settings.secret_key_file, home.secret_key)
        if fingerprint in (None, Vault(key).fingerprint):
            return key
        problem = f"the database was made with another secret key than {path}"
    if is_served and settings.secret_key_file is None:
        raise InvalidInput(
            f"{problem}; run `rota server restart`, which writes it back from the server's memory"
        )
    raise InvalidInput(
        f"{problem}; put that key back (each backup holds it, as secret.key), or name it in "
        "`secret_key_file`. If it is lost, `rota admin reset-key` keeps all jobs, logs and files, and "
        "discards the secrets"
    )
