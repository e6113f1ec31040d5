"""Routes about the server itself, and the caller's secrets."""

from typing import Annotated

from fastapi import APIRouter, Body

from rota import wire
from rota.api.context import Administering, SignedIn
from rota.api.routing import StrictRoute
from rota.control import doctor, nodes, secrets
from rota.control.federation import variables
from rota.spec.cluster import ImageName
from rota.spec.fields import Text, VariableName
from rota.store import site
from rota.version import __version__

router = APIRouter(tags=["server"], route_class=StrictRoute)


@router.get("/status")
def show_status(call: SignedIn) -> wire.Status:
    with call.engine.stores.database.read() as connection:
        name = site.find(connection, variables.NAME)
    return wire.Status(
        version=__version__,
        backend=call.engine.backend.name,
        site=name,
        user=call.caller.name,
        leads=call.engine.leadership.term.is_current(),
        nodes=nodes.listing(*call),
    )


@router.get("/doctor")
def examine_server(call: Administering) -> list[wire.Check]:
    return doctor.examine(call.engine)


@router.get("/volumes")
def list_volumes(call: Administering) -> list[wire.VolumeInfo]:
    """Those that the server's settings name."""
    return call.engine.backend.volumes()


@router.get("/admin/image")
def show_image(call: Administering) -> wire.ServerImage:
    """The image that the server itself runs from."""
    return call.engine.backend.own_image(None)


@router.put("/admin/image")
def change_image(call: Administering, image: Annotated[ImageName, Body(embed=True)]) -> wire.ServerImage:
    """Rolls the server's replicas over to another image."""
    # First, since this replica may not outlive the change.
    with call.engine.stores.database.write() as connection:
        call.caller.did(connection, "server.image", image)
    return call.engine.backend.own_image(image)


@router.get("/secrets")
def list_secrets(call: SignedIn) -> list[wire.SecretInfo]:
    """Names only. No route returns a value."""
    return secrets.listing(*call)


@router.put("/secrets/{name}", status_code=204)
def set_secret(call: SignedIn, name: VariableName, value: Annotated[Text, Body(embed=True)]) -> None:
    secrets.save(*call, name, value)


@router.delete("/secrets/{name}", status_code=204)
def delete_secret(call: SignedIn, name: VariableName) -> None:
    secrets.remove(*call, name)
