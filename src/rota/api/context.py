"""What routes are given."""

from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Path, Query, Request
from sqlalchemy import Row

from rota.control.engine import Engine
from rota.store import queries


class _Call(NamedTuple):
    engine: Engine
    user: str


async def _call(request: Request) -> _Call:
    return _Call(request.app.state.engine, request.scope["user"])


Call = Annotated[_Call, Depends(_call)]
JobReference = Annotated[str, Path(description="An id, a unique prefix of one, or a unique name.")]
WaitSeconds = Annotated[float, Query(ge=0, le=60, description="How long to hold the request for news.")]


def find_job(engine: Engine, reference: str) -> Row[Any]:
    with engine.stores.database.read() as connection:
        return queries.find(connection, reference)
