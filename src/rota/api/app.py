from collections.abc import Iterator
from typing import cast

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from rota.api.dependencies import permissions_of
from rota.api.errors import handle_errors
from rota.api.middleware import AuthMiddleware
from rota.api.routes import (
    files,
    health,
    jobs,
    login,
    logs,
    metrics,
    nodes,
    queues,
    reviews,
    server,
    templates,
    uploads,
    users,
)
from rota.api.submit_batcher import SubmitBatcher
from rota.control.context import Context
from rota.control.identity.permissions import Permission
from rota.version import __version__
from rota.wire import ErrorBody

_VERSIONED = (jobs, logs, files, uploads, metrics, templates, reviews, queues, nodes, users, login, server)


class _Api(FastAPI):
    """Rarely used routes take 4 MiB, so they are loaded at the first path that no other route has."""

    _has_every_route = False

    def add_routes(self, router: APIRouter, prefix: str = "/api/v1") -> list[tuple[str, str]]:
        """Adds the routes, and returns the method and path of each public one."""
        public = list(_declare_permissions(router, prefix))
        self.include_router(router, prefix=prefix)
        return public

    def load_rare_routes(self) -> None:
        # None of these routes can be public, since the middleware gets its list before they load.
        from rota.api.routes import (
            activity,
            comparison,
            disk,
            events,
            exec,
            peers,
            projects,
            services,
            site_results,
        )

        if not self._has_every_route:
            for each in (events, activity, comparison, disk, peers, projects, services, site_results, exec):
                self.add_routes(each.router)
            self._has_every_route = True

    async def on_unknown_path(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._has_every_route:
            await self.router.not_found(scope, receive, send)
        else:
            self.load_rare_routes()
            await self.router(scope, receive, send)

    def openapi(self) -> dict[str, object]:
        self.load_rare_routes()
        schema = super().openapi()
        for name, model in schema["components"]["schemas"].items():
            # FastAPI makes these models up from a route's arguments, and `StrictRoute` refuses other keys.
            if name.startswith("Body_"):
                model["additionalProperties"] = False
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def create_app(context: Context, token: str, *, is_private: bool) -> ASGIApp:
    app, public = _routes()
    app.state.context, app.state.submit_batcher = context, SubmitBatcher(context)
    return AuthMiddleware(app, context, token, public, is_private=is_private)


def openapi() -> dict[str, object]:
    return _routes()[0].openapi()


def _routes() -> tuple[_Api, set[tuple[str, str]]]:
    """Returns the application, and the method and path of each public route."""
    app = _Api(
        title="Rota",
        version=__version__,
        # The stock documentation pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # Behind a proxy that adds TLS, the redirect would lead to plain HTTP.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": ErrorBody}, 503: {"model": ErrorBody}},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    public = {("GET", "/openapi.json")}
    for each in _VERSIONED:
        public.update(app.add_routes(each.router))
    public.update(app.add_routes(login.for_providers))
    public.update(app.add_routes(health.router, ""))
    app.router.default = app.on_unknown_path
    handle_errors(app)
    return app, public


def _declare_permissions(router: APIRouter, prefix: str) -> Iterator[tuple[str, str]]:
    for route in cast(list[APIRoute | APIWebSocketRoute], router.routes):
        permissions = permissions_of(route)
        if isinstance(route, APIWebSocketRoute):
            continue
        route.openapi_extra = (route.openapi_extra or {}) | {"x-permissions": permissions}
        if permissions == [Permission.PUBLIC]:
            route.openapi_extra["security"] = []
            yield from ((method, prefix + route.path) for method in route.methods or ())
