"""Routes for administrators: users, organisations, and the record of what everybody did."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import AwareDatetime

from rota import wire
from rota.api.context import Administering, Cursor, PageSize
from rota.api.routing import StrictRoute
from rota.control import users
from rota.control.settings import UserName
from rota.control.views import timestamp
from rota.spec.fields import Identifier, Line
from rota.store import audit

router = APIRouter(tags=["people"], route_class=StrictRoute)


@router.get("/users")
def list_users(call: Administering) -> list[wire.UserInfo]:
    return users.listing(call.engine)


@router.post("/users/{user}", status_code=201)
def add_user(call: Administering, user: UserName, change: users.UserChange) -> wire.UserInfo:
    return users.save(*call, user, change, is_new=True)


@router.patch("/users/{user}")
def change_user(call: Administering, user: UserName, change: users.UserChange) -> wire.UserInfo:
    return users.save(*call, user, change, is_new=False)


@router.get("/organisations")
def list_organisations(call: Administering) -> list[wire.OrganisationInfo]:
    return users.organisations(call.engine)


@router.put("/organisations/{name}", status_code=204)
def set_organisation(
    call: Administering, name: Identifier, description: Annotated[Line | None, Body(embed=True)] = None
) -> None:
    users.save_organisation(*call, name, description)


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
    """Newest first."""
    given = {"actor": user, "action": action, "target": target}
    wanted = {key: value for key, value in given.items() if value}
    start, before = since.timestamp() if since else 0, int(cursor) if cursor else None
    with call.engine.stores.database.read() as connection:
        rows = audit.page(connection, wanted, since=start, before=before, limit=limit + 1)
    entries = [
        wire.AuditEntry(
            at=timestamp(row.at),
            user=row.actor,
            action=row.action,
            target=row.target,
            detail=row.detail,
            allowed=row.allowed,
            address=row.address,
        )
        for row in rows[:limit]
    ]
    return wire.AuditPage(entries=entries, next=str(rows[limit - 1].seq) if len(rows) > limit else None)
