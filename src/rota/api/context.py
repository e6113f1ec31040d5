"""What routes are given."""

from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator
from sqlalchemy import Row

from rota.api.guard import ESCAPED_SLASH
from rota.control.engine import Engine
from rota.store import queries


class _Call(NamedTuple):
    engine: Engine
    user: str


async def _call(request: Request) -> _Call:
    return _Call(request.app.state.engine, request.scope["user"])


Call = Annotated[_Call, Depends(_call)]
JobReference = Annotated[
    str,
    Path(description="An id, a unique prefix of one, or a unique name."),
    AfterValidator(lambda reference: reference.replace(ESCAPED_SLASH, "/")),
]
WaitSeconds = Annotated[float, Query(ge=0, le=60, description="How long to hold the request for news.")]


def find_job(engine: Engine, reference: str, even_removed: bool = False) -> Row[Any]:
    """Whoever is following a job when it is removed still sees it to its end."""
    with engine.stores.database.read() as connection:
        return queries.find(connection, reference, removed=None if even_removed else False)
