"""Finds one job by its id, a prefix of that or its name, and checks the caller's permission on it."""

import asyncio
import time
from typing import Any

from anyio.to_thread import run_sync
from sqlalchemy import Connection, Row

from rota import wire
from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import views
from rota.errors import Conflict, InvalidInput
from rota.lifecycle.model import Job
from rota.store.federation import projects
from rota.store.jobs import children, queries
from rota.store.jobs.unit_of_work import load_jobs

_SWEEP_POLL_SECONDS = 0.05


def find(context: Context, reference: str, even_removed: bool = False) -> Row[Any]:
    """With `even_removed`, a client that follows a job while it is removed still sees it to its end."""
    with context.stores.database.read() as connection:
        return queries.find(connection, reference, removed=None if even_removed else False)


def load(connection: Connection, reference: str, *, removed: bool | None = False) -> Job:
    return load_jobs(connection, [queries.find(connection, reference, removed=removed).id])[0]


def permitted_id(
    context: Context, caller: Caller, reference: str, permission: Permission, removed: bool | None
) -> str:
    """Returns the job's id if the caller can see the job and has the permission on it."""
    with context.stores.database.read() as connection:
        job = queries.find(connection, reference, removed=removed, visibility=caller.visibility)
        require_permission(connection, caller, permission, job)
    return str(job.id)


def require_permission(
    connection: Connection, caller: Caller, permission: Permission, job: Row[Any] | Job
) -> None:
    """Raises Forbidden unless the caller, who can see the job, has the permission on it."""
    spec = job.federation_spec
    project = projects.find(connection, spec.project) if spec and not spec.is_coordinator else None
    # Any member of a project can withdraw this site's part of another site's job.
    if not (permission is Permission.CHANGE_JOB and project and caller.name in project.members):
        caller.require_on_job(permission, job)


def id_to_approve(context: Context, reference: str, typed: str) -> str:
    """Refuses a name: a job's owner could name another job after the id prefix that the reviewer typed."""
    job = find(context, reference)
    if typed == job.name != job.id:
        raise InvalidInput(
            f"{job.name} is the name of job {job.id}; approve by id, as `rota reviews` lists it"
        )
    return str(job.id)


async def summary(context: Context, reference: str, wait: float, even_removed: bool) -> wire.JobSummary:
    """Waits up to `wait` seconds for the job to end, and returns its summary."""
    deadline = time.monotonic() + wait
    row = await run_sync(find, context, reference, even_removed)
    if wait and row.state not in wire.FINAL_STATES:
        with context.changes.listening(row.id) as listener:
            while True:
                row = await run_sync(find, context, row.id, True)
                left = deadline - time.monotonic()
                if row.state in wire.FINAL_STATES or left <= 0 or context.changes.is_closed:
                    break
                await listener.wait(left)
                if row.kind == "sweep":
                    # A sweep changes with every trial, and a read after each change would slow the trials.
                    await asyncio.sleep(_SWEEP_POLL_SECONDS)
    return views.summary(row)


def graph(context: Context, reference: str) -> dict[str, list[str]]:
    with context.stores.database.read() as connection:
        row = queries.find(connection, reference)
        if row.kind != "workflow":
            raise Conflict(f"{row.id} is a {row.kind}, not a workflow")
        return children.needs_within(connection, row.id)
