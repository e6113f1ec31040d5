from typing import Annotated

from fastapi import APIRouter, Body

from rota import wire
from rota.api.conditions import Conditional
from rota.api.dependencies import Administering, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.cluster import doctor, server
from rota.control.identity import secrets
from rota.spec.cluster import ImageName
from rota.spec.fields import Text, VariableName

router = APIRouter(tags=["server"], route_class=StrictRoute)


@router.get("/status")
def show_status(call: SignedIn) -> wire.Status:
    return server.status(*call)


@router.get("/doctor")
def examine_server(call: Administering) -> list[wire.Check]:
    return doctor.examine(call.context)


@router.get("/volumes")
def list_volumes(call: Administering) -> list[wire.VolumeInfo]:
    """Returns the volumes that the server's settings name."""
    return server.volumes(call.context)


@router.get("/admin/image")
def show_image(call: Administering) -> wire.ServerImage:
    """Returns the image that the server itself runs from."""
    return server.image(call.context)


@router.put("/admin/image")
def change_image(call: Administering, image: Annotated[ImageName, Body(embed=True)]) -> wire.ServerImage:
    """Rolls the server's replicas over to another image."""
    return server.change_image(*call, image)


@router.get("/secrets")
def list_secrets(call: SignedIn) -> list[wire.SecretInfo]:
    """Returns the names of the caller's secrets. No route returns a value."""
    return secrets.listing(*call)


@router.put("/secrets/{name}", status_code=204)
def set_secret(
    call: SignedIn, name: VariableName, value: Annotated[Text, Body(embed=True)], conditions: Conditional
) -> None:
    secrets.save(*call, name, value, conditions)


@router.delete("/secrets/{name}", status_code=204)
def delete_secret(call: SignedIn, name: VariableName) -> None:
    secrets.remove(*call, name)
