"""Making, listing and revoking tokens. Only their hashes are stored."""

import secrets
import time
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control.access import Caller, hash_of
from rota.control.engine import Engine
from rota.control.views import timestamp
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound
from rota.store import people
from rota.text import format_duration, quote

_MOST = 200
_USUAL_LIFE = 90 * 86400


def issue(
    connection: Connection,
    user: str,
    name: str,
    life: float,
    *,
    from_sign_in: bool,
    made_with: str | None = None,
) -> wire.NewToken:
    now = time.time()
    alike = [each for each in people.tokens_of(connection, user, now) if each.from_sign_in == from_sign_in]
    if len(alike) >= _MOST and not from_sign_in:
        raise Conflict(f"{user} has {_MOST} tokens already; revoke some with `rota token revoke`")
    people.revoke_tokens(connection, user, (each.id for each in alike[: -_MOST + 1]))
    token, id = f"rota_{secrets.token_urlsafe(32)}", secrets.token_hex(5)
    row = {"id": id, "owner": user, "name": name, "created_at": now, "expires_at": now + life}
    people.add_token(
        connection, row | {"hash": hash_of(token), "from_sign_in": from_sign_in, "made_with": made_with}
    )
    due = sign_in_by(people.user(connection, user))
    return wire.NewToken(
        id=id,
        user=user,
        name=name,
        created_at=timestamp(now),
        expires_at=timestamp(now + life),
        token=token,
        sign_in_by=due if due and due < timestamp(now + life) else None,
    )


def sign_in_by(user: Row[Any] | None) -> str | None:
    """Returns when the user's tokens stop, if the identity provider is not confirming them by itself."""
    if user is None or user.subject is None or (user.refresh_token and not user.sso_trouble):
        return None
    return timestamp(user.confirmed_until)


def create(engine: Engine, caller: Caller, name: str, life: float | None, user: str | None) -> wire.NewToken:
    user = user or caller.name
    longest = engine.options.access.longest_token
    if life and life > longest:
        raise InvalidInput(f"a token lasts at most {format_duration(longest)}")
    if user != caller.name:
        caller.require_admin()
    life, parent = life or min(_USUAL_LIFE, longest), None
    if caller.token and not caller.token.from_sign_in:
        # Or a stolen token could renew itself for ever.
        life, parent = min(life, caller.token.expires_at - time.time()), caller.token.id
    with engine.stores.database.write() as connection:
        if user == engine.options.owner and not caller.is_owner:
            raise Forbidden(f"only {user}, who holds the server's own token, can make tokens in that name")
        if user != caller.name and people.user(connection, user) is None:
            raise NotFound(f"there is no user {quote(user)}; see `rota users`")
        made = issue(connection, user, name, life, from_sign_in=False, made_with=parent)
        caller.did(connection, "token.create", made["id"], f"for {user}, until {made['expires_at']}")
    return made


def listing(engine: Engine, caller: Caller, *, everybody: bool) -> list[wire.TokenInfo]:
    if everybody:
        caller.require_admin()
    with engine.stores.database.read() as connection:
        rows = people.tokens_of(connection, None if everybody else caller.name, time.time())
    return list(map(_info, rows))


def revoke(engine: Engine, caller: Caller, id: str) -> None:
    with engine.stores.database.write() as connection:
        theirs = people.tokens_of(connection, None if caller.is_admin else caller.name, time.time())
        if (token := next((each for each in theirs if each.id == id), None)) is None:
            raise NotFound(f"there is no token with the id {quote(id)}; see `rota token ls`")
        people.revoke_tokens(connection, token.owner, [id])
        caller.did(connection, "token.revoke", id, f"of {token.owner}")


def _info(row: Row[Any]) -> wire.TokenInfo:
    created, expires = timestamp(row.created_at), timestamp(row.expires_at)
    return wire.TokenInfo(id=row.id, user=row.owner, name=row.name, created_at=created, expires_at=expires)
