from typing import Annotated

from fastapi import APIRouter, Body, Query

from rota import wire
from rota.api.conditions import Conditional, Repeatable
from rota.api.dependencies import Administering, Cursor, PageSize, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.federation.sites import audit_log, own_site, pairing
from rota.spec.fields import SiteName, Text, TimeLimit

router = APIRouter(tags=["sites"], route_class=StrictRoute)


@router.get("/site")
def show_site(call: SignedIn) -> wire.SiteInfo:
    return own_site.describe(call.context)


@router.put("/site")
def set_up_site(call: Administering, setup: own_site.Setup, conditions: Conditional) -> wire.SiteInfo:
    """Names the site and makes its key, or changes where it listens."""
    return own_site.set_up(*call, setup, conditions)


@router.patch("/site")
def change_site(call: Administering, change: own_site.SetupChange) -> wire.SiteInfo:
    return own_site.change(*call, change)


@router.post("/site/certificates")
def rotate_certificates(call: Administering, given: own_site.Certificates | None = None) -> wire.SiteInfo:
    return own_site.rotate(*call, given or own_site.Certificates())


@router.post("/site/invitations", status_code=201)
def invite_site(
    call: Administering,
    conditions: Repeatable,
    site: Annotated[SiteName | None, Body(description="Only a site of this name may use it.")] = None,
    lasts: Annotated[TimeLimit, Body()] = 86400,
) -> wire.NewInvitation:
    return pairing.invite(*call, site, lasts, conditions)


@router.get("/site/record")
def read_record(
    call: Administering,
    action: str | None = None,
    peer: str | None = None,
    limit: PageSize = 50,
    cursor: Cursor = None,
) -> wire.RecordPage:
    """Returns the site's audit log, newest first."""
    matching = {name: value for name, value in {"action": action, "peer": peer}.items() if value}
    return audit_log.page(call.context, matching, cursor, limit)


@router.get("/site/record/check")
def check_record(
    call: Administering,
    head: Annotated[list[str] | None, Query(max_length=100, description="A hash that must be in it.")] = None,
) -> wire.RecordCheck:
    return audit_log.verify(call.context, head or ())


@router.get("/peers")
def list_peers(call: Administering) -> list[wire.PeerInfo]:
    return pairing.listing(call.context)


@router.post("/peers", status_code=201)
def join_site(
    call: Administering, invitation: Annotated[Text, Body(embed=True)], conditions: Repeatable
) -> wire.PeerInfo:
    return pairing.join(*call, invitation, conditions)


@router.delete("/peers/{site}", status_code=204)
def revoke_site(call: Administering, site: SiteName) -> None:
    pairing.revoke(*call, site)
