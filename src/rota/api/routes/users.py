from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import AwareDatetime

from rota import wire
from rota.api.conditions import Conditional, Repeatable
from rota.api.dependencies import Administering, Cursor, PageSize
from rota.api.strict_route import StrictRoute
from rota.control.identity import audit, users
from rota.control.settings import UserName
from rota.spec.fields import Identifier, Line

router = APIRouter(tags=["users"], route_class=StrictRoute)


@router.get("/users")
def list_users(call: Administering) -> list[wire.UserInfo]:
    return users.listing(call.context)


@router.post("/users/{user}", status_code=201)
def add_user(
    call: Administering, user: UserName, change: users.UserChange, conditions: Repeatable
) -> wire.UserInfo:
    return users.save(*call, user, change, conditions, is_new=True)


@router.patch("/users/{user}")
def change_user(
    call: Administering, user: UserName, change: users.UserChange, conditions: Repeatable
) -> wire.UserInfo:
    return users.save(*call, user, change, conditions, is_new=False)


@router.get("/organisations")
def list_organisations(call: Administering) -> list[wire.OrganisationInfo]:
    return users.organisations(call.context)


@router.put("/organisations/{name}", status_code=204)
def set_organisation(
    call: Administering,
    name: Identifier,
    conditions: Conditional,
    description: Annotated[Line | None, Body(embed=True)] = None,
) -> None:
    users.save_organisation(*call, name, description, conditions)


@router.delete("/organisations/{name}", status_code=204)
def remove_organisation(call: Administering, name: Identifier) -> None:
    users.remove_organisation(*call, name)


@router.get("/audit")
def read_audit_log(
    call: Administering,
    user: str | None = None,
    action: str | None = None,
    target: str | None = None,
    since: AwareDatetime | None = None,
    limit: PageSize = 50,
    cursor: Cursor = None,
) -> wire.AuditPage:
    """Returns the audit log, newest first."""
    start = since.timestamp() if since else 0
    return audit.page(call.context, start, cursor, limit, actor=user, action=action, target=target)
