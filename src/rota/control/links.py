"""Links that sign a browser in, once. Until then, each is kept among the tokens, so any replica knows it."""

import secrets
import time

from rota import wire
from rota.control import passwords, tokens
from rota.control.access import Caller, hash_of
from rota.control.engine import Engine
from rota.errors import Unauthorized
from rota.store import people

_LIFE = 600


def make(engine: Engine, caller: Caller) -> tuple[str, float]:
    """Its code, and when it expires."""
    code, now, parent = secrets.token_urlsafe(24), time.time(), caller.token
    row = {
        "hash": _stored(code),
        "id": secrets.token_hex(5),
        "owner": caller.name,
        "name": "console link",
        "created_at": now,
        "expires_at": now + _LIFE,
        "from_sign_in": parent.from_sign_in if parent else True,
        "made_with": parent and parent.id,
    }
    with engine.stores.database.write() as connection:
        people.add_token(connection, row)
    return code, now + _LIFE


def redeem(engine: Engine, code: str, address: str) -> wire.NewToken:
    """For a token that ends no later than the one that the link was made with."""
    with (
        passwords.attempt(engine, Caller("", address), "sign-in"),
        engine.stores.database.write() as connection,
    ):
        link, now = people.token(connection, _stored(code)), time.time()
        valid = {each.id: each for each in people.tokens_of(connection, link.owner, now)} if link else {}
        if link is None or link.id not in valid or (link.made_with and link.made_with not in valid):
            raise Unauthorized("this link has been used, or has expired; get another with `rota console`")
        life = engine.options.access.sign_in_lasts
        if link.made_with:
            life = min(life, valid[link.made_with].expires_at - now)
        people.revoke_tokens(connection, link.owner, [link.id])
        Caller(link.owner, address).did(connection, "sign-in", link.owner, "with a link to the console")
        return tokens.issue(
            connection, link.owner, "console", life, from_sign_in=link.from_sign_in, made_with=link.made_with
        )


def _stored(code: str) -> str:
    """No bearer token has a hash like this."""
    return f"link:{hash_of(code)}"
