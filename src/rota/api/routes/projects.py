from typing import Annotated

from fastapi import APIRouter, Body

from rota import wire
from rota.api.conditions import Conditional, Repeatable
from rota.api.dependencies import Administering, Cursor, PageSize, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.federation.projects import assignments, projects
from rota.control.federation.projects.assignments import Assignment
from rota.control.federation.projects.projects import Settings
from rota.control.jobs import listing, standing_approvals
from rota.spec.fields import Identifier, SiteName, Text, VariableName, matching

router = APIRouter(tags=["projects"], route_class=StrictRoute)

_Name = Annotated[
    str, matching(r"\w[\w.-]{0,126}", "a name of up to 127 letters, digits and the characters _ . -")
]


@router.get("/projects")
def list_projects(call: SignedIn) -> list[wire.ProjectInfo]:
    """Returns the projects that the caller is a member of."""
    return projects.listing(*call)


@router.get("/projects/{project}")
def show_project(call: SignedIn, project: Identifier) -> wire.ProjectInfo:
    """Returns the project to one of its members."""
    return projects.describe(*call, project)


@router.get("/projects/{project}/jobs")
def list_project_jobs(
    call: SignedIn, project: Identifier, limit: PageSize = 50, cursor: Cursor = None
) -> wire.JobPage:
    """Returns the project's jobs that the caller may see, also those within workflows, newest first."""
    return listing.in_project(*call, project, cursor, limit)


@router.post("/projects/{project}", status_code=201)
def create_project(
    call: Administering, project: Identifier, settings: Settings, conditions: Repeatable
) -> wire.ProjectInfo:
    return projects.create(*call, project, settings, conditions)


@router.patch("/projects/{project}")
def change_project(
    call: Administering, project: Identifier, settings: Settings, conditions: Repeatable
) -> wire.ProjectInfo:
    return projects.change(*call, project, settings, conditions, joins=False)


@router.post("/projects/{project}/join")
def join_project(
    call: Administering, project: Identifier, settings: Settings, conditions: Repeatable
) -> wire.ProjectInfo:
    return projects.change(*call, project, settings, conditions, joins=True)


@router.post("/projects/{project}/leave", status_code=204)
def leave_project(call: Administering, project: Identifier) -> None:
    """Leaves the project, and cancels this site's parts of its open jobs."""
    projects.leave(*call, project)


@router.delete("/projects/{project}", status_code=204)
def remove_project(call: Administering, project: Identifier) -> None:
    projects.remove(*call, project)


@router.put("/projects/{project}/variables/{name}", status_code=204)
def set_variable(
    call: Administering, project: Identifier, name: _Name, given: Assignment, conditions: Conditional
) -> None:
    assignments.assign(*call, project, name, given, conditions)


@router.delete("/projects/{project}/variables/{name}", status_code=204)
def remove_variable(call: Administering, project: Identifier, name: _Name) -> None:
    assignments.remove(*call, project, name)


@router.put("/projects/{project}/sites/{site}/variables/{name}", status_code=202)
def write_variable(
    call: SignedIn, project: Identifier, site: SiteName, name: _Name, given: Assignment
) -> None:
    """Asks another site to set a variable that it lets peers write. The caller must be a member."""
    assignments.write(*call, project, site, name, given)


@router.put("/projects/{project}/secrets/{name}", status_code=204)
def set_project_secret(
    call: Administering,
    project: Identifier,
    name: VariableName,
    value: Annotated[Text, Body(embed=True)],
    conditions: Conditional,
) -> None:
    assignments.set_secret(*call, project, name, value, conditions)


@router.delete("/projects/{project}/secrets/{name}", status_code=204)
def delete_project_secret(call: Administering, project: Identifier, name: VariableName) -> None:
    assignments.remove_secret(*call, project, name)


@router.delete("/projects/{project}/approvals/{digest}", status_code=204)
def end_standing_approval(call: SignedIn, project: Identifier, digest: str) -> None:
    """Ends a standing approval, named by the start of its digest or by the id of the job that got it.

    The caller must be a reviewer of the project's queue, or have given the approval.
    """
    standing_approvals.end(*call, project, digest)
