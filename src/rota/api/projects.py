"""Routes about projects."""

from typing import Annotated

from fastapi import APIRouter, Body, Path

from rota import wire
from rota.api.context import Administering, Cursor, PageSize, SignedIn
from rota.api.routing import StrictRoute
from rota.control import dossiers, views
from rota.control.federation import assignments, projects
from rota.control.federation.assignments import Assignment
from rota.control.federation.projects import Settings
from rota.spec.fields import Identifier, SiteName, Text, VariableName
from rota.store.listing.filters import JobFilter

router = APIRouter(tags=["projects"], route_class=StrictRoute)

_Name = Annotated[str, Path(pattern=r"^\w[\w.-]*$", max_length=127)]


@router.get("/projects")
def list_projects(call: SignedIn) -> list[wire.ProjectInfo]:
    """Those that the caller is a member of."""
    return projects.listing(*call)


@router.get("/projects/{project}")
def show_project(call: SignedIn, project: Identifier) -> wire.ProjectInfo:
    """For its members."""
    return projects.describe(*call, project)


@router.get("/projects/{project}/jobs")
def list_project_jobs(
    call: SignedIn, project: Identifier, limit: PageSize = 50, cursor: Cursor = None
) -> wire.JobPage:
    """Those of its jobs that the caller may see, also within workflows. Newest first."""
    wanted = JobFilter(project=project, sight=call.caller.sight, within="*")
    with call.engine.stores.database.read() as connection:
        return views.page(connection, wanted, cursor, limit)


@router.post("/projects/{project}", status_code=201)
def create_project(call: Administering, project: Identifier, settings: Settings) -> wire.ProjectInfo:
    return projects.create(*call, project, settings)


@router.patch("/projects/{project}")
def change_project(call: Administering, project: Identifier, settings: Settings) -> wire.ProjectInfo:
    return projects.change(*call, project, settings, joins=False)


@router.post("/projects/{project}/join")
def join_project(call: Administering, project: Identifier, settings: Settings) -> wire.ProjectInfo:
    return projects.change(*call, project, settings, joins=True)


@router.post("/projects/{project}/leave", status_code=204)
def leave_project(call: Administering, project: Identifier) -> None:
    """This site's open parts are cancelled."""
    projects.leave(*call, project)


@router.delete("/projects/{project}", status_code=204)
def remove_project(call: Administering, project: Identifier) -> None:
    projects.remove(*call, project)


@router.put("/projects/{project}/variables/{name}", status_code=204)
def set_variable(call: Administering, project: Identifier, name: _Name, given: Assignment) -> None:
    assignments.assign(*call, project, name, given)


@router.delete("/projects/{project}/variables/{name}", status_code=204)
def remove_variable(call: Administering, project: Identifier, name: _Name) -> None:
    assignments.assign(*call, project, name, None)


@router.put("/projects/{project}/sites/{site}/variables/{name}", status_code=202)
def write_variable(
    call: SignedIn, project: Identifier, site: SiteName, name: _Name, given: Assignment
) -> None:
    """For its members: asks another site to set one that it lets peers write."""
    assignments.write(*call, project, site, name, given)


@router.put("/projects/{project}/secrets/{name}", status_code=204)
def set_project_secret(
    call: Administering, project: Identifier, name: VariableName, value: Annotated[Text, Body(embed=True)]
) -> None:
    assignments.set_secret(*call, project, name, value)


@router.delete("/projects/{project}/secrets/{name}", status_code=204)
def delete_project_secret(call: Administering, project: Identifier, name: VariableName) -> None:
    assignments.set_secret(*call, project, name, None)


@router.delete("/projects/{project}/approvals/{digest}", status_code=204)
def end_standing_approval(call: SignedIn, project: Identifier, digest: str) -> None:
    """For its queue's reviewers. It goes by the start of its digest, or by the id of the job that got it."""
    dossiers.end_standing(*call, project, digest)
