"""What routes are given. A route gets its call only by naming a permission, which is checked on the way."""

from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Path, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute, APIWebSocketRoute
from sqlalchemy import Row

from rota.api.guard import ESCAPED_SLASH
from rota.control.access import Caller, Permission
from rota.control.engine import Engine
from rota.spec.fields import Identifier
from rota.store import projects, queries


class Call(NamedTuple):
    engine: Engine
    caller: Caller


class JobCall(NamedTuple):
    engine: Engine
    caller: Caller
    job: str
    """A reference that finds no job but one that the caller has the permission for."""


def call_of(request: HTTPConnection) -> Call:
    """Every route comes here before it is given its parameters, so they get their slashes back here."""
    given = request.path_params
    given.update({name: value.replace(ESCAPED_SLASH, "/") for name, value in given.items()})
    return Call(request.app.state.engine, request.scope["user"])


class _Check:
    def __init__(self, permission: Permission) -> None:
        self.permission = permission


class _Anywhere(_Check):
    async def __call__(self, request: HTTPConnection) -> Call:
        call = call_of(request)
        call.caller.require_anywhere(self.permission)
        return call


class _OnQueue(_Check):
    async def __call__(self, request: HTTPConnection, queue: Identifier) -> Call:
        call = call_of(request)
        call.caller.require(self.permission, queue)
        return call


class _OnJob(_Check):
    def __init__(self, permission: Permission, *, removed: bool | None = None) -> None:
        super().__init__(permission)
        self._removed = removed

    async def __call__(
        self,
        request: HTTPConnection,
        job: Annotated[str, Path(description="An id, a unique prefix of one, or a unique name.")],
    ) -> JobCall:
        call, reference = call_of(request), job.replace(ESCAPED_SLASH, "/")
        return JobCall(
            *call, reference if call.caller.is_admin else await run_in_threadpool(self._id, call, reference)
        )

    def _id(self, call: Call, reference: str) -> str:
        with call.engine.stores.database.read() as connection:
            job = queries.find(connection, reference, removed=self._removed, sight=call.caller.sight)
            # Any member of its project can withdraw a part.
            project = job.pact and not job.pact.leads and projects.find(connection, job.pact.project)
        if not (self.permission is Permission.CHANGE_JOB and project and call.caller.name in project.members):
            call.caller.require_on_job(self.permission, job)
        return str(job.id)


Anyone = Annotated[Call, Depends(_Anywhere(Permission.PUBLIC))]
SignedIn = Annotated[Call, Depends(_Anywhere(Permission.SIGNED_IN))]
Submitting = Annotated[Call, Depends(_Anywhere(Permission.SUBMIT))]
Administering = Annotated[Call, Depends(_Anywhere(Permission.ADMINISTER))]
ManagingQueue = Annotated[Call, Depends(_OnQueue(Permission.MANAGE_QUEUE))]
ReadingJob = Annotated[JobCall, Depends(_OnJob(Permission.READ_JOB))]
ChangingJob = Annotated[JobCall, Depends(_OnJob(Permission.CHANGE_JOB))]
ChangingRemovedJob = Annotated[JobCall, Depends(_OnJob(Permission.CHANGE_JOB, removed=True))]
EnteringJob = Annotated[JobCall, Depends(_OnJob(Permission.ENTER_JOB))]
ReviewingJob = Annotated[JobCall, Depends(_OnJob(Permission.REVIEW_JOB))]

WaitSeconds = Annotated[float, Query(ge=0, le=60, description="How long to hold the request for news.")]
Cursor = Annotated[str | None, Query(pattern="^[0-9]{1,18}$", description="The last page's `next`.")]
PageSize = Annotated[int, Query(ge=1, le=1000)]


def permissions_of(route: APIRoute | APIWebSocketRoute) -> list[Permission]:
    checks: list[object] = [dependency.call for dependency in route.dependant.dependencies]
    if not (named := [check.permission for check in checks if isinstance(check, _Check)]):
        raise TypeError(f"the route {route.name} names no permission")
    return named


def find_job(engine: Engine, reference: str, even_removed: bool = False) -> Row[Any]:
    """Whoever is following a job when it is removed still sees it to its end."""
    with engine.stores.database.read() as connection:
        return queries.find(connection, reference, removed=None if even_removed else False)
