"""Grants, lists and ends standing approvals, which also cover a peer's later jobs with the same digest."""

import time

from sqlalchemy import Connection

from rota import wire
from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.errors import Conflict, NotFound
from rota.lifecycle.model import Job
from rota.store.federation import audit_chain, projects
from rota.store.federation.projects import Project
from rota.store.jobs import queries
from rota.text import quote, timestamp


def grant(connection: Connection, caller: Caller, job: Job) -> None:
    if not (job.federation_spec and job.approval) or job.federation_spec.is_coordinator:
        raise Conflict(f"job {job.id} is this site's own; a standing approval is for other sites' jobs")
    project, digest = projects.load(connection, job.federation_spec.project).name, job.approval["digest"]
    row = {"digest": digest, "job": job.id, "name": job.name, "reviewer": caller.name, "at": time.time()}
    projects.add_approval(connection, row | {"project": project})
    coordinator, detail = job.federation_spec.coordinator, f"digest {digest}; by {caller.name}"
    audit_chain.append(connection, [audit_chain.Entry("standing", coordinator, job.id, detail)])
    caller.audit(connection, "approval.standing", job.id, digest)


def of_project(connection: Connection, caller: Caller, project: Project) -> list[wire.StandingApproval]:
    return [
        wire.StandingApproval(
            project=project.name,
            digest=r.digest,
            job=r.job,
            name=r.name,
            reviewer=r.reviewer,
            at=timestamp(r.at),
        )
        for r in projects.approvals(connection, project.name)
        # Another's approval is as visible as its job. If that was purged, the project's queue decides.
        if caller.is_admin
        or r.reviewer == caller.name
        or (queries.queue_of(connection, r.job) or project.queue) in caller.roles
    ]


def listing(context: Context, caller: Caller) -> list[wire.StandingApproval]:
    """Returns the approvals that the caller may end, newest first, whether or not they are a member."""
    queues = caller.queues_for(Permission.REVIEW_JOB)
    with context.stores.database.read() as connection:
        found = [
            each
            for project in projects.listing(connection)
            for each in of_project(connection, caller, project)
            if caller.is_admin or project.queue in queues or each["reviewer"] == caller.name
        ]
    return sorted(found, key=lambda each: each["at"], reverse=True)


def end(context: Context, caller: Caller, project: str, start: str) -> None:
    with context.stores.database.write() as connection:
        queue, approvals = projects.load(connection, project).queue, projects.approvals(connection, project)
        rows = [row for row in approvals if row.digest.startswith(start) or row.job == start]
        if {row.reviewer for row in rows} != {caller.name}:
            caller.require(Permission.REVIEW_JOB, queue)
        if not rows:
            advice = f"see `rota project show {project}`"
            raise NotFound(f"{project} has no standing approval {quote(start)}; {advice}")
        for row in rows:
            projects.remove_approval(connection, project, row.digest)
            detail = f"digest {row.digest}; by {caller.name}"
            audit_chain.append(connection, [audit_chain.Entry("unapproved", "", row.job, detail)])
            caller.audit(connection, "approval.end", row.job, row.digest)
