"""Puts the routes together."""

from collections.abc import Iterator
from typing import cast

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from rota.api import (
    capacity,
    files,
    health,
    jobs,
    logs,
    people,
    queues,
    reviews,
    series,
    signing_in,
    site,
    templates,
    uploads,
)
from rota.api.context import permissions_of
from rota.api.errors import handle_errors
from rota.api.guard import Guard
from rota.api.intake import Intake
from rota.control.access import Permission
from rota.control.engine import Engine
from rota.version import __version__
from rota.wire import ErrorBody

_VERSIONED = (
    jobs,
    logs,
    files,
    uploads,
    series,
    templates,
    reviews,
    queues,
    capacity,
    people,
    signing_in,
    site,
)


class _Api(FastAPI):
    """Rarely used routes take memory, so they are added at the first path that no other has."""

    _has_every_route = False

    def add_routes(self, router: APIRouter, prefix: str = "/api/v1") -> list[tuple[str, str]]:
        """The method and path of each public one."""
        public = list(_declare_permissions(router, prefix))
        self.include_router(router, prefix=prefix)
        return public

    def add_the_rarer_routes(self) -> None:
        # None of these can be public, since the guard has its list before they load.
        from rota.api import changes, disk, peers, projects, services, shared, visits, workflows

        if not self._has_every_route:
            for each in (changes, disk, peers, projects, services, shared, visits, workflows):
                self.add_routes(each.router)
            self._has_every_route = True

    async def look_further(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._has_every_route:
            await self.router.not_found(scope, receive, send)
        else:
            self.add_the_rarer_routes()
            await self.router(scope, receive, send)

    def openapi(self) -> dict[str, object]:
        self.add_the_rarer_routes()
        schema = super().openapi()
        for name, model in schema["components"]["schemas"].items():
            # FastAPI makes these up from a route's arguments, and `StrictRoute` closes them.
            if name.startswith("Body_"):
                model["additionalProperties"] = False
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def create_app(engine: Engine, token: str, *, is_private: bool) -> ASGIApp:
    app, public = _routes()
    app.state.engine, app.state.intake = engine, Intake(engine)
    return Guard(app, engine, token, public, is_private=is_private)


def openapi() -> dict[str, object]:
    """What a server would give as /openapi.json."""
    return _routes()[0].openapi()


def _routes() -> tuple[_Api, set[tuple[str, str]]]:
    """And the method and path of each public one."""
    app = _Api(
        title="Rota",
        version=__version__,
        # The stock documentation pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # Behind a proxy that adds TLS, its redirect would lead to plain HTTP.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": ErrorBody}, 503: {"model": ErrorBody}},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    public = {("GET", "/openapi.json")}
    for each in _VERSIONED:
        public.update(app.add_routes(each.router))
    public.update(app.add_routes(signing_in.for_providers))
    public.update(app.add_routes(health.router, ""))
    app.router.default = app.look_further
    handle_errors(app)
    return app, public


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
