"""Puts the routes together."""

from collections.abc import Iterator
from typing import cast

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.types import ASGIApp

from rota.api import (
    capacity,
    files,
    health,
    jobs,
    logs,
    peers,
    people,
    projects,
    queues,
    reviews,
    series,
    shared,
    signing_in,
    site,
    templates,
    visits,
)
from rota.api.context import permissions_of
from rota.api.errors import handle_errors
from rota.api.guard import Guard
from rota.control.access import Permission
from rota.control.engine import Engine
from rota.version import __version__
from rota.wire import ErrorBody

_VERSIONED = (
    jobs,
    logs,
    files,
    series,
    templates,
    reviews,
    queues,
    capacity,
    people,
    signing_in,
    site,
    peers,
    projects,
    shared,
    visits,
)


class _Api(FastAPI):
    def openapi(self) -> dict[str, object]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def create_app(engine: Engine, token: str, *, is_private: bool) -> ASGIApp:
    app = _Api(
        title="Rota",
        version=__version__,
        # The stock documentation pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": ErrorBody}, 503: {"model": ErrorBody}},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.engine = engine
    public = {("GET", "/openapi.json")}
    for prefix, router in [*(("/api/v1", each.router) for each in _VERSIONED), ("", health.router)]:
        public.update(_declare_permissions(router, prefix))
        app.include_router(router, prefix=prefix)
    handle_errors(app)
    return Guard(app, engine, token, public, is_private=is_private)


def _declare_permissions(router: APIRouter, prefix: str) -> Iterator[tuple[str, str]]:
    """Writes them into the schema, and yields the method and path of each public route."""
    for route in cast(list[APIRoute | APIWebSocketRoute], router.routes):
        permissions = permissions_of(route)
        if isinstance(route, APIWebSocketRoute):
            continue
        route.openapi_extra = (route.openapi_extra or {}) | {"x-permissions": permissions}
        if permissions == [Permission.PUBLIC]:
            route.openapi_extra["security"] = []
            yield from ((method, prefix + route.path) for method in route.methods or ())
