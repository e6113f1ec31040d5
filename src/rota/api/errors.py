"""Turns every error into the same JSON: a code, a message and details."""

import json
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from rota.control.identity.audit import record_refusal
from rota.errors import Forbidden, InvalidInput, NotFound, RateLimited, RotaError, Unauthorized, Unavailable
from rota.spec.field_problems import FieldProblem, invalid_fields
from rota.text import quote
from rota.wire import ErrorBody

_IN_PLAIN_WORDS = {
    "string_too_short": "needs at least {min_length:,} characters",
    "string_too_long": "may have at most {max_length:,} characters",
    "too_long": "may have at most {max_length:,} entries",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,}",
    "int_parsing": "expected a whole number",
    "int_from_float": "expected a whole number",
    "float_parsing": "expected a number",
}
"""These replace pydantic's words, by its type of error, for the mistakes that a person can make in a form."""


def body_of(error: RotaError) -> ErrorBody:
    return ErrorBody(code=error.code, message=str(error), details=error.details)


def error_response(error: RotaError, status: int | None = None) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else {}
    if isinstance(error, RateLimited):
        headers["Retry-After"] = str(error.details["retry_after"])
    return Response(json.dumps(body_of(error)), status or error.status, headers, "application/json")


def _explain(detail: dict[str, Any]) -> FieldProblem:
    field = quote(".".join(map(str, detail["loc"][1:] or detail["loc"])))[1:-1]
    if words := _IN_PLAIN_WORDS.get(detail["type"]):
        return FieldProblem(field, field, words.format_map(detail.get("ctx", {})))
    return FieldProblem(field, field, detail["msg"].removeprefix("Value error, "))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(RotaError)
    async def known(_: Request, error: RotaError) -> Response:
        return error_response(error)

    @app.exception_handler(Forbidden)
    async def forbidden(request: Request, error: Forbidden) -> Response:
        context, path = app.state.context, request.scope["raw_path"].decode("latin-1")
        action = f"{request.scope.get('method', 'GET')} {path}"[:200]
        target = request.path_params.get("job") or path
        await run_in_threadpool(record_refusal, context, request.scope["user"], action, target, str(error))
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if error.body and "json" not in request.headers.get("content-type", ""):
            advice = "send the body as JSON, with `Content-Type: application/json`"
            return error_response(InvalidInput(advice))
        return error_response(invalid_fields([_explain(detail) for detail in error.errors()[:10]]))

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        # FastAPI wraps whatever is raised while it reads a body.
        if isinstance(error.__cause__, RotaError):
            return error_response(error.__cause__)
        kind = NotFound if error.status_code == NotFound.status else InvalidInput
        response = error_response(kind(str(error.detail)), error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(OSError)
    async def disk(_: Request, error: OSError) -> Response:
        return error_response(Unavailable(f"the server cannot use its storage: {error}"))
