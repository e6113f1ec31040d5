from typing import Annotated

from fastapi import APIRouter, Path

from rota import wire
from rota.api.conditions import Conditional, Repeatable
from rota.api.dependencies import Administering, ManagingQueue, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.cluster import queues
from rota.spec.fields import Identifier, Line

router = APIRouter(tags=["queues"], route_class=StrictRoute)

MemberName = Annotated[Line, Path(description="A user, or `org:NAME` for all of an organisation.")]


@router.get("/queues")
def list_queues(call: SignedIn) -> list[wire.QueueInfo]:
    return queues.listing(*call)


@router.put("/queues/{queue}")
def set_queue(
    call: ManagingQueue, queue: Identifier, edit: queues.QueueEdit, conditions: Conditional
) -> wire.QueueChange:
    """Makes the queue, or changes it."""
    return queues.save(*call, queue, edit, conditions)


@router.delete("/queues/{queue}", status_code=204)
def remove_queue(call: Administering, queue: Identifier) -> None:
    queues.remove(*call, queue)


@router.put("/queues/{queue}/members/{member}/{role}", status_code=204)
def grant_role(
    call: ManagingQueue, queue: Identifier, member: MemberName, role: wire.QueueRole, conditions: Repeatable
) -> None:
    queues.grant(*call, queue, member, role, conditions)


@router.delete("/queues/{queue}/members/{member}", status_code=204)
def revoke_role(
    call: ManagingQueue, queue: Identifier, member: MemberName, role: wire.QueueRole | None = None
) -> None:
    """Takes a role from a member, or by default all of their roles."""
    queues.revoke(*call, queue, member, role)
