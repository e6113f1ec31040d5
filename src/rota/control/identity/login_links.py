"""Makes links that sign a browser in once. Each is stored among the tokens, so every replica knows it."""

import secrets
import time

from rota import wire
from rota.control.context import Context
from rota.control.identity import passwords, tokens
from rota.control.identity.permissions import Caller, hash_of
from rota.errors import Unauthorized
from rota.store import users

_LIFETIME = 600


def make(context: Context, caller: Caller) -> tuple[str, float]:
    """Returns a new link's code, and when it expires."""
    code, now, parent = secrets.token_urlsafe(24), time.time(), caller.token
    row = {
        "hash": _stored_hash(code),
        "id": secrets.token_hex(5),
        "owner": caller.name,
        "name": "console link",
        "created_at": now,
        "expires_at": now + _LIFETIME,
        "from_sign_in": parent.from_sign_in if parent else True,
        "made_with": parent and parent.id,
    }
    with context.stores.database.write() as connection:
        users.add_token(connection, row)
    return code, now + _LIFETIME


def redeem(context: Context, code: str, address: str) -> wire.NewToken:
    """Exchanges a link for a token, which expires no later than the token that made the link."""
    stranger = Caller("", address)
    with passwords.attempt(context, stranger, "sign-in"), context.stores.database.write() as connection:
        link, now = users.token(connection, _stored_hash(code)), time.time()
        valid = {each.id: each for each in users.tokens_of(connection, link.owner, now)} if link else {}
        if link is None or link.id not in valid or (link.made_with and link.made_with not in valid):
            raise Unauthorized("this link has been used, or has expired; get another with `rota console`")
        life = context.options.access.sign_in_lasts
        if link.made_with:
            life = min(life, valid[link.made_with].expires_at - now)
        users.revoke_tokens(connection, link.owner, [link.id])
        Caller(link.owner, address).audit(connection, "sign-in", link.owner, "with a link to the console")
        return tokens.issue(
            connection, link.owner, "console", life, from_sign_in=link.from_sign_in, made_with=link.made_with
        )


def _stored_hash(code: str) -> str:
    """Prefixes the code's hash, so that the code cannot be used as a bearer token."""
    return f"link:{hash_of(code)}"
