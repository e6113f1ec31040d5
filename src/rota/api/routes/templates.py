from typing import Annotated

from fastapi import APIRouter, Path

from rota import wire
from rota.api.dependencies import SignedIn, Submitting
from rota.api.strict_route import StrictRoute
from rota.control.submission import templates
from rota.control.submission.models import JobRequest
from rota.spec.fields import Identifier

router = APIRouter(tags=["templates"], route_class=StrictRoute)


@router.get("/templates")
def list_templates(call: SignedIn) -> list[wire.TemplateInfo]:
    return templates.listing(call.context)


@router.get("/templates/{name}")
def show_template(
    call: SignedIn, name: Annotated[str, Path(description="NAME, or NAME@VERSION.")]
) -> wire.TemplateDetails:
    return templates.describe(call.context, name)


@router.post("/templates/{name}", status_code=201)
def publish_template(call: Submitting, name: Identifier, request: JobRequest) -> wire.TemplateInfo:
    """Stores the next version, unless the latest is the same."""
    return templates.publish(*call, name, request)


@router.delete("/templates/{name}", status_code=204)
def remove_template(call: Submitting, name: Identifier) -> None:
    templates.remove(*call, name)
