"""Reads the headers that make a request conditional, or safe to repeat."""

import json
from typing import Annotated, Literal

from fastapi import Depends, Header, Request

from rota.control.identity.conditions import Conditions
from rota.errors import InvalidInput

_Key = Annotated[
    str | None, Header(max_length=255, description="A request that is sent again with this key acts once.")
]


async def _repeatable(request: Request, idempotency_key: _Key = None) -> Conditions:
    caller, vault = request.scope["user"], request.app.state.context.stores.vault
    if not idempotency_key:
        return Conditions(caller.name, must_exist=None, key=None, fingerprint="")
    scope = json.dumps([idempotency_key, caller.credential, request.method, request.scope["path"]]).encode()
    return Conditions(caller.name, None, vault.digest(scope), vault.digest(scope + await request.body()))


Repeatable = Annotated[Conditions, Depends(_repeatable)]


async def _conditional(
    conditions: Repeatable,
    if_match: Annotated[Literal["*"] | None, Header(description="Only change it; never make it.")] = None,
    if_none_match: Annotated[
        Literal["*"] | None, Header(description="Only make it; never change it.")
    ] = None,
) -> Conditions:
    if if_match and if_none_match:
        raise InvalidInput("send `If-Match` or `If-None-Match`, not both")
    conditions.must_exist = True if if_match else False if if_none_match else None
    return conditions


Conditional = Annotated[Conditions, Depends(_conditional)]
"""A PUT that either makes or changes something takes this."""
