"""Puts the routes together."""

from fastapi import FastAPI
from starlette.types import ASGIApp

from rota.api import files, health, jobs, logs, site
from rota.api.errors import handle_errors
from rota.api.guard import Guard
from rota.control.engine import Engine
from rota.version import __version__
from rota.wire import ErrorBody


class _Api(FastAPI):
    def openapi(self) -> dict[str, object]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def create_app(engine: Engine, token: str, owner: str, *, is_private: bool) -> ASGIApp:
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
    for routes in (jobs, logs, files, site):
        app.include_router(routes.router, prefix="/api/v1")
    app.include_router(health.router)
    handle_errors(app)
    return Guard(app, token, owner, is_private=is_private)
