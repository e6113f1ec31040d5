"""Checks, makes, lists and revokes tokens. Only their hashes are stored."""

import secrets
import time
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control.context import Context
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller, hash_of, require_confirmed
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from rota.store import users
from rota.text import format_duration, quote, timestamp

_MAX_TOKENS = 200
_DEFAULT_LIFETIME = 90 * 86400


def identify(context: Context, credential: str, address: str) -> Caller:
    """Returns the caller whose token has the hash `credential`."""
    with context.stores.database.read() as connection:
        if (token := users.token(connection, credential)) is None:
            raise Unauthorized("the token is wrong or has been revoked; sign in with `rota login`")
        if token.expires_at <= time.time():
            raise Unauthorized("the token has expired; sign in again with `rota login`")
        if token.owner == context.options.owner:
            return Caller(
                token.owner, address, is_admin=True, is_owner=True, token=token, credential=credential
            )
        if (user := users.user(connection, token.owner)) is None or user.is_disabled:
            raise Unauthorized(f"the user {token.owner} is disabled; ask an administrator")
        require_confirmed(user)
        return Caller(
            user.name,
            address,
            is_admin=user.is_admin or user.is_admin_by_group,
            organisation=user.organisation,
            unix_user=user.unix_user,
            roles=users.roles_of(connection, user.name, user.organisation),
            token=token,
            credential=credential,
        )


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
    alike = [each for each in users.tokens_of(connection, user, now) if each.from_sign_in == from_sign_in]
    if len(alike) >= _MAX_TOKENS and not from_sign_in:
        raise Conflict(f"{user} has {_MAX_TOKENS} tokens already; revoke some with `rota token revoke`")
    users.revoke_tokens(connection, user, (each.id for each in alike[: -_MAX_TOKENS + 1]))
    token, id = f"rota_{secrets.token_urlsafe(32)}", secrets.token_hex(5)
    row = {"id": id, "owner": user, "name": name, "created_at": now, "expires_at": now + life}
    row |= {"hash": hash_of(token), "from_sign_in": from_sign_in, "made_with": made_with}
    users.add_token(connection, row)
    due = sign_in_by(users.user(connection, user))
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
    if user is None or user.subject is None or (user.refresh_token and not user.sso_error):
        return None
    return timestamp(user.confirmed_until)


def create(
    context: Context, caller: Caller, name: str, life: float | None, user: str | None, conditions: Conditions
) -> wire.NewToken:
    """Makes a token. A retry revokes the one that its earlier try made, which nobody has seen."""
    user = user or caller.name
    longest = context.options.access.longest_token
    if life and life > longest:
        raise InvalidInput(f"a token lasts at most {format_duration(longest)}")
    if user != caller.name:
        caller.require_admin()
    life, parent = life or min(_DEFAULT_LIFETIME, longest), None
    if caller.token and not caller.token.from_sign_in:
        # A token never outlives the token that made it, or a stolen one could renew itself for ever.
        life, parent = min(life, caller.token.expires_at - time.time()), caller.token.id
    with context.stores.database.write() as connection:
        if user == context.options.owner and not caller.is_owner:
            raise Forbidden(f"only {user}, who holds the server's own token, can make tokens in that name")
        if user != caller.name and users.user(connection, user) is None:
            raise NotFound(f"there is no user {quote(user)}; see `rota users`")
        if unseen := conditions.made_earlier(connection):
            users.revoke_tokens(connection, unseen["user"], [unseen["id"]])
            caller.audit(
                connection, "token.revoke", unseen["id"], f"of {unseen['user']}, replaced by a retry"
            )
        made = issue(connection, user, name, life, from_sign_in=False, made_with=parent)
        conditions.record(connection, {"user": user, "id": made["id"]})
        caller.audit(connection, "token.create", made["id"], f"for {user}, until {made['expires_at']}")
    return made


def listing(context: Context, caller: Caller, *, everybody: bool) -> list[wire.TokenInfo]:
    if everybody:
        caller.require_admin()
    with context.stores.database.read() as connection:
        rows = users.tokens_of(connection, None if everybody else caller.name, time.time())
    return list(map(_info, rows))


def revoke(context: Context, caller: Caller, id: str) -> None:
    with context.stores.database.write() as connection:
        theirs = users.tokens_of(connection, None if caller.is_admin else caller.name, time.time())
        if (token := next((each for each in theirs if each.id == id), None)) is None:
            raise NotFound(f"there is no token with the id {quote(id)}; see `rota token ls`")
        users.revoke_tokens(connection, token.owner, [id])
        caller.audit(connection, "token.revoke", id, f"of {token.owner}")


def _info(row: Row[Any]) -> wire.TokenInfo:
    created, expires = timestamp(row.created_at), timestamp(row.expires_at)
    return wire.TokenInfo(id=row.id, user=row.owner, name=row.name, created_at=created, expires_at=expires)
