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
from rota.control.context import Context
from rota.control.identity import tokens
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller, require_confirmed
from rota.control.rate_limits import Rate
from rota.errors import Conflict, Unauthorized
from rota.store import users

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
def attempt(context: Context, caller: Caller, action: str) -> Iterator[None]:
    """Counts a failed block against the rate limits, and records the failure in the audit log."""
    keys: list[tuple[Rate, object]] = [(context.sign_ins_by_address, caller.address)]
    # A sign-in through a provider or a link names no user whose password could be guessed.
    if caller.name:
        keys.append((context.sign_ins, (caller.name, caller.address)))
    for rate, key in keys:
        rate.spend(key)
    try:
        yield
    except Unauthorized as error:
        with context.stores.database.write() as connection:
            caller.audit(connection, action, caller.name, str(error), allowed=False)
        raise
    for rate, key in keys:
        rate.spend(key, -1)


def sign_in(context: Context, name: str, password: str, address: str) -> wire.NewToken:
    caller = Caller(name, address)
    with attempt(context, caller, "sign-in"):
        stored = _verified(context, name, password)
        with context.stores.database.write() as connection:
            user = users.user(connection, name)
            if user is None or user.password != stored or user.is_disabled:
                raise Unauthorized(f"the user {name} is disabled; ask an administrator")
            require_confirmed(user)
            caller.audit(connection, "sign-in", name, "with a password")
            lasts = context.options.access.sign_in_lasts
            return tokens.issue(connection, name, "sign-in", lasts, from_sign_in=True)


def sign_out(context: Context, caller: Caller) -> None:
    if caller.token is None:
        raise Conflict(
            "the server's own token is replaced in its file; then restart, and see `rota token ls --all`"
        )
    with context.stores.database.write() as connection:
        users.revoke_tokens(connection, caller.name, [caller.token.id])
        caller.audit(connection, "sign-out", caller.name)


def change(context: Context, caller: Caller, old: str, new: str, conditions: Conditions) -> None:
    """Changes the caller's password, and ends their other sign-ins."""
    with context.stores.database.read() as connection:
        if conditions.is_repeat(connection):
            return
    with attempt(context, caller, "password.change"):
        _verified(context, caller.name, old)
    password = hashed(new)
    with context.stores.database.write() as connection:
        users.change_user(connection, caller.name, {"password": password})
        theirs = users.tokens_of(connection, caller.name, time.time())
        others = (each.id for each in theirs if each.from_sign_in and each != caller.token)
        users.revoke_tokens(connection, caller.name, others)
        conditions.record(connection)
        caller.audit(connection, "password.change", caller.name)


def _verified(context: Context, name: str, password: str) -> str:
    """Returns the stored hash if the password fits. An unknown user gets the same delay and error."""
    with context.stores.database.read() as connection:
        user = users.user(connection, name)
    stored: str = (user and user.password) or f"scrypt:{_COST}:00:"
    _, cost, salt, _ = stored.split(":")
    if not hmac.compare_digest(hashed(password, bytes.fromhex(salt), int(cost)), stored):
        raise Unauthorized("the user or the password is wrong")
    return stored
