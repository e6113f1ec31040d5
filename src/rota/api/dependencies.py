"""Defines what routes are given. A route gets its call only by naming a permission, which is checked."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from fastapi import Depends, Path, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute, APIWebSocketRoute

from rota.api.middleware import ESCAPED_SLASH
from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import lookup
from rota.spec.fields import Identifier


class Call(NamedTuple):
    context: Context
    caller: Caller


class JobCall(NamedTuple):
    context: Context
    caller: Caller
    job: str
    """This reference can only find a job on which the caller has the route's permission."""


def call_of(request: HTTPConnection) -> Call:
    """Returns the request's call, and restores the escaped slashes in its path parameters."""
    given = request.path_params
    given.update({name: value.replace(ESCAPED_SLASH, "/") for name, value in given.items()})
    return Call(request.app.state.context, request.scope["user"])


@dataclass(eq=False)
class _Check:
    permission: Permission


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


@dataclass(eq=False)
class _OnJob(_Check):
    removed: bool | None = None

    async def __call__(
        self,
        request: HTTPConnection,
        job: Annotated[str, Path(description="An id, a unique prefix of one, or a unique name.")],
    ) -> JobCall:
        call, job = call_of(request), job.replace(ESCAPED_SLASH, "/")
        if not call.caller.is_admin:
            job = await run_in_threadpool(lookup.permitted_id, *call, job, self.permission, self.removed)
        return JobCall(*call, job)


Anyone = Annotated[Call, Depends(_Anywhere(Permission.PUBLIC))]
SignedIn = Annotated[Call, Depends(_Anywhere(Permission.SIGNED_IN))]
Submitting = Annotated[Call, Depends(_Anywhere(Permission.SUBMIT))]
Administering = Annotated[Call, Depends(_Anywhere(Permission.ADMINISTER))]
ManagingQueue = Annotated[Call, Depends(_OnQueue(Permission.MANAGE_QUEUE))]
ReadingJob = Annotated[JobCall, Depends(_OnJob(Permission.READ_JOB))]
ChangingJob = Annotated[JobCall, Depends(_OnJob(Permission.CHANGE_JOB))]
ChangingRemovedJob = Annotated[JobCall, Depends(_OnJob(Permission.CHANGE_JOB, removed=True))]
ExecInJob = Annotated[JobCall, Depends(_OnJob(Permission.EXEC_IN_JOB))]
ReviewingJob = Annotated[JobCall, Depends(_OnJob(Permission.REVIEW_JOB))]

WaitSeconds = Annotated[float, Query(ge=0, le=60, description="How long to wait for a change.")]
Cursor = Annotated[str | None, Query(pattern="^[0-9]{1,18}$", description="The last page's `next`.")]
PageSize = Annotated[int, Query(ge=1, le=1000)]


def permissions_of(route: APIRoute | APIWebSocketRoute) -> list[Permission]:
    checks: list[object] = [dependency.call for dependency in route.dependant.dependencies]
    if not (named := [check.permission for check in checks if isinstance(check, _Check)]):
        raise TypeError(f"the route {route.name} names no permission")
    return named
