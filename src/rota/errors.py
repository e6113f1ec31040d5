"""Defines Rota's errors. The API sends `code` and `status`, and the SDK raises the same class."""

from collections.abc import Mapping
from typing import Any, ClassVar


class RotaError(Exception):
    """The base of every error that Rota raises."""

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500

    def __init__(self, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.details = dict(details or {})


class InvalidInput(RotaError):
    """A job file, archive, setting or argument is wrong. Nothing was stored."""

    code = "invalid_input"
    status = 422


class TooLarge(InvalidInput):
    code = "too_large"
    status = 413


class NotFound(RotaError):
    """No job, task, file or secret has that name."""

    code = "not_found"
    status = 404


class Conflict(RotaError):
    """The request is valid, but the current state does not allow it."""

    code = "conflict"
    status = 409


class Unauthorized(RotaError):
    """The token is missing or wrong."""

    code = "unauthorized"
    status = 401


class Forbidden(RotaError):
    """The caller is signed in, but lacks permission."""

    code = "forbidden"
    status = 403


class RateLimited(RotaError):
    """The caller sent too many requests. `details["retry_after"]` is how many seconds to wait."""

    code = "rate_limited"
    status = 429


class Unavailable(RotaError):
    """The server cannot be reached or started, or cannot store anything right now."""

    code = "unavailable"
    status = 503


class LeadershipLost(Unavailable):
    """This replica is no longer the leader."""


class CodeRequired(RotaError):
    """A submission names `code` that the server does not have. `details["missing"]` lists it."""

    code = "code_required"
    status = 428


BY_CODE = {error.code: error for error in [*RotaError.__subclasses__(), *InvalidInput.__subclasses__()]}
