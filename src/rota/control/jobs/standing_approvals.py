"""Grants and ends standing approvals, which also cover a peer's later jobs with the same digest."""

import time

from sqlalchemy import Connection

from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.errors import Conflict, NotFound
from rota.lifecycle.model import Job
from rota.store.federation import audit_chain, projects
from rota.text import quote


def grant(connection: Connection, caller: Caller, job: Job) -> None:
    if not (job.federation_spec and job.approval) or job.federation_spec.is_coordinator:
        raise Conflict(f"job {job.id} is this site's own; a standing approval is for other sites' jobs")
    project, digest = projects.load(connection, job.federation_spec.project).name, job.approval["digest"]
    row = {"digest": digest, "job": job.id, "name": job.name, "reviewer": caller.name, "at": time.time()}
    projects.add_approval(connection, row | {"project": project})
    coordinator, detail = job.federation_spec.coordinator, f"digest {digest}; by {caller.name}"
    audit_chain.append(connection, [audit_chain.Entry("standing", coordinator, job.id, detail)])
    caller.audit(connection, "approval.standing", job.id, digest)


def end(context: Context, caller: Caller, project: str, start: str) -> None:
    with context.stores.database.write() as connection:
        caller.require(Permission.REVIEW_JOB, projects.load(connection, project).queue)
        approvals = projects.approvals(connection, project)
        if not (rows := [row for row in approvals if row.digest.startswith(start) or row.job == start]):
            advice = f"see `rota project show {project}`"
            raise NotFound(f"{project} has no standing approval {quote(start)}; {advice}")
        for row in rows:
            projects.remove_approval(connection, project, row.digest)
            detail = f"digest {row.digest}; by {caller.name}"
            audit_chain.append(connection, [audit_chain.Entry("unapproved", "", row.job, detail)])
            caller.audit(connection, "approval.end", row.job, row.digest)
