"""Routes about this site and its peers."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from rota import wire
from rota.api.context import Administering, Cursor, PageSize, SignedIn
from rota.api.routing import StrictRoute
from rota.control.federation import joining, own, records
from rota.spec.fields import SiteName, Text, TimeLimit

router = APIRouter(tags=["sites"], route_class=StrictRoute)


@router.get("/site")
def show_site(call: SignedIn) -> wire.SiteInfo:
    return own.describe(call.engine)


@router.put("/site")
def set_up_site(call: Administering, setup: own.Setup) -> wire.SiteInfo:
    """Names the site and makes its key, or changes where it listens."""
    return own.set_up(*call, setup)


@router.post("/site/certificates")
def rotate_certificates(call: Administering, given: own.Certificates | None = None) -> wire.SiteInfo:
    return own.rotate(*call, given or own.Certificates())


@router.post("/site/invitations", status_code=201)
def invite_site(
    call: Administering,
    site: Annotated[SiteName | None, Body(description="Only a site of this name may use it.")] = None,
    lasts: Annotated[TimeLimit, Body()] = 86400,
) -> wire.NewInvitation:
    return joining.invite(*call, site, lasts)


@router.get("/site/record")
def read_record(
    call: Administering,
    action: str | None = None,
    peer: str | None = None,
    limit: PageSize = 50,
    cursor: Cursor = None,
) -> wire.RecordPage:
    """Newest first."""
    matching = {name: value for name, value in {"action": action, "peer": peer}.items() if value}
    return records.page(call.engine, matching, cursor, limit)


@router.get("/site/record/check")
def check_record(
    call: Administering,
    head: Annotated[list[str] | None, Query(max_length=100, description="A hash that must be in it.")] = None,
) -> wire.RecordCheck:
    return records.verify(call.engine, head or ())


@router.get("/peers")
def list_peers(call: Administering) -> list[wire.PeerInfo]:
    return joining.listing(call.engine)


@router.post("/peers", status_code=201)
def join_site(call: Administering, invitation: Annotated[Text, Body(embed=True)]) -> wire.PeerInfo:
    return joining.join(*call, invitation)


@router.delete("/peers/{site}", status_code=204)
def revoke_site(call: Administering, site: SiteName) -> None:
    joining.revoke(*call, site)
