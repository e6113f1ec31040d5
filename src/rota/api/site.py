"""Routes about the server itself, and the caller's secrets."""

import time
from typing import Annotated

from fastapi import APIRouter, Body

from rota import wire
from rota.api.context import Call
from rota.control import doctor
from rota.control.views import timestamp
from rota.scheduler.resources import WHOLE
from rota.spec.cluster import ImageName
from rota.spec.fields import Text, VariableName
from rota.store import vault
from rota.version import __version__

router = APIRouter(tags=["server"])


@router.get("/status")
def show_status(call: Call) -> wire.Status:
    nodes = [
        wire.NodeInfo(
            name=room.node.name,
            cpu=room.node.cpu / WHOLE,
            memory=room.node.memory,
            gpu=room.node.gpus,
            cpu_used=(room.node.cpu - room.cpu) / WHOLE,
            memory_used=room.node.memory - room.memory,
            gpu_used=(room.node.gpu - room.gpu) / WHOLE,
            note=room.node.closed or ("can be added" if room.node.pool else ""),
        )
        for room in call.engine.rooms()
    ]
    return wire.Status(
        version=__version__,
        backend=call.engine.backend.name,
        user=call.user,
        leads=call.engine.leadership.term.is_current(),
        nodes=nodes,
    )


@router.get("/doctor")
def examine_server(call: Call) -> list[wire.Check]:
    return doctor.examine(call.engine)


@router.get("/admin/image")
def show_image(call: Call) -> wire.ServerImage:
    """The image that the server itself runs from."""
    return call.engine.backend.own_image(None)


@router.put("/admin/image")
def change_image(call: Call, image: Annotated[ImageName, Body(embed=True)]) -> wire.ServerImage:
    """Rolls the server's replicas over to another image."""
    return call.engine.backend.own_image(image)


@router.get("/secrets")
def list_secrets(call: Call) -> list[wire.SecretInfo]:
    """Names only. No route returns a value."""
    with call.engine.stores.database.read() as connection:
        rows = vault.list_secrets(connection, call.user)
    return [wire.SecretInfo(name=row.name, updated_at=timestamp(row.updated_at)) for row in rows]


@router.put("/secrets/{name}", status_code=204)
def set_secret(call: Call, name: VariableName, value: Annotated[Text, Body(embed=True)]) -> None:
    with call.engine.stores.database.write() as connection:
        call.engine.stores.vault.set_secret(connection, call.user, name, value, time.time())


@router.delete("/secrets/{name}", status_code=204)
def delete_secret(call: Call, name: VariableName) -> None:
    with call.engine.stores.database.write() as connection:
        vault.delete_secret(connection, call.user, name)
