"""Rota is a job manager for machine-learning teams. `__all__` lists its public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from rota.errors import (
    Conflict,
    Forbidden,
    InvalidInput,
    NotFound,
    RateLimited,
    RotaError,
    Unauthorized,
    Unavailable,
)
from rota.version import __version__

if TYPE_CHECKING:
    from rota.client.client import Client
    from rota.client.job import Job, LogChunk, LogPage
    from rota.client.service import Service
    from rota.spec.models import JobSpec
else:
    # Supervisors and commands import this package too, and must not pay for what they do not use.
    _MODULES = {
        "Client": "client.client",
        "Job": "client.job",
        "LogChunk": "client.job",
        "LogPage": "client.job",
        "Service": "client.service",
        "JobSpec": "spec.models",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'rota' has no attribute {name!r}")
        return getattr(import_module(f"rota.{_MODULES[name]}"), name)


__all__ = [
    "Client",
    "Conflict",
    "Forbidden",
    "InvalidInput",
    "Job",
    "JobSpec",
    "LogChunk",
    "LogPage",
    "NotFound",
    "RateLimited",
    "RotaError",
    "Service",
    "Unauthorized",
    "Unavailable",
    "__version__",
]
