"""The secret key. One is made only for a new database, since any other would not open what is stored."""

import secrets
from contextlib import suppress
from pathlib import Path

from rota.errors import InvalidInput
from rota.home import Home
from rota.server.settings import Settings
from rota.store.disk import private_file
from rota.store.vault import Vault

_LEAST_BYTES = 16


def file_of(home: Home, settings: Settings) -> Path:
    return Path(settings.secret_key_file or home.secret_key)


def read_or_make(given: str | None, default: Path) -> bytes:
    if given is None:
        return private_file(default, lambda: secrets.token_urlsafe(32).encode())
    if len(key := Path(given).read_bytes().strip()) < _LEAST_BYTES:
        raise InvalidInput(f"{given} is too short to be safe; fill it with `openssl rand -hex 32`")
    return key


def set_aside(home: Home) -> None:
    """A key that does not fit may be another database's."""
    with suppress(FileNotFoundError):
        home.secret_key.replace(home.secret_key.with_suffix(".key.replaced"))


def key_for(home: Home, settings: Settings, fingerprint: str | None, *, is_served: bool = False) -> bytes:
    """`fingerprint` is that of the database's key, if it has one yet."""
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
