"""Signing in with a password."""

import hashlib
import hmac
import os
import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from rota import wire
from rota.control import tokens
from rota.control.access import Caller, require_confirmed
from rota.control.engine import Engine
from rota.control.rates import Rate
from rota.errors import Conflict, Unauthorized
from rota.store import people

Password = Annotated[str, Field(min_length=10, max_length=1024)]
_COST = 2**15
# Each hash takes 32 MiB.
_hashing = threading.Semaphore(2)


def hashed(password: str, salt: bytes | None = None, cost: int = _COST) -> str:
    salt, text = salt or os.urandom(16), unicodedata.normalize("NFKC", password).encode(errors="replace")
    with _hashing:
        key = hashlib.scrypt(text, salt=salt, n=cost, r=8, p=3, maxmem=2048 * cost, dklen=32)
    return f"scrypt:{cost}:{salt.hex()}:{key.hex()}"


@contextmanager
def attempt(engine: Engine, caller: Caller, action: str) -> Iterator[None]:
    """Counts against the limits, and is recorded, unless the block succeeds."""
    keys: tuple[tuple[Rate, object], ...] = (
        (engine.sign_ins_by_address, caller.address),
        (engine.sign_ins, (caller.name, caller.address)),
    )
    # Through a provider there is no name to guess a password for.
    keys = keys[: 1 + bool(caller.name)]
    for rate, key in keys:
        rate.spend(key)
    try:
        yield
    except Unauthorized as error:
        with engine.stores.database.write() as connection:
            caller.did(connection, action, caller.name, str(error), allowed=False)
        raise
    for rate, key in keys:
        rate.spend(key, -1)


def sign_in(engine: Engine, name: str, password: str, address: str) -> wire.NewToken:
    caller = Caller(name, address)
    with attempt(engine, caller, "sign-in"):
        stored = _verified(engine, name, password)
        with engine.stores.database.write() as connection:
            user = people.user(connection, name)
            if user is None or user.password != stored or user.is_disabled:
                raise Unauthorized(f"the user {name} is disabled; ask an administrator")
            require_confirmed(user)
            caller.did(connection, "sign-in", name, "with a password")
            return tokens.issue(
                connection, name, "sign-in", engine.options.access.sign_in_lasts, from_sign_in=True
            )


def sign_out(engine: Engine, caller: Caller) -> None:
    if caller.token is None:
        raise Conflict(
            "the server's own token is replaced in its file; then restart, and see `rota token ls --all`"
        )
    with engine.stores.database.write() as connection:
        people.revoke_tokens(connection, caller.name, [caller.token.id])
        caller.did(connection, "sign-out", caller.name)


def change(engine: Engine, caller: Caller, old: str, new: str) -> None:
    """Ends the user's other sign-ins."""
    with attempt(engine, caller, "password.change"):
        _verified(engine, caller.name, old)
    password = hashed(new)
    with engine.stores.database.write() as connection:
        people.change_user(connection, caller.name, {"password": password})
        theirs = people.tokens_of(connection, caller.name, time.time())
        others = (each.id for each in theirs if each.from_sign_in and each != caller.token)
        people.revoke_tokens(connection, caller.name, others)
        caller.did(connection, "password.change", caller.name)


def _verified(engine: Engine, name: str, password: str) -> str:
    """An unknown user takes as long, and gets the same answer."""
    with engine.stores.database.read() as connection:
        user = people.user(connection, name)
    stored: str = (user and user.password) or f"scrypt:{_COST}:00:"
    _, cost, salt, _ = stored.split(":")
    if not hmac.compare_digest(hashed(password, bytes.fromhex(salt), int(cost)), stored):
        raise Unauthorized("the user or the password is wrong")
    return stored
