"""Turns a request that names a template into one that holds the template's job file and code."""

from typing import Any

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import privacy
from rota.control.submission import inputs
from rota.control.submission.models import JobRequest
from rota.errors import InvalidInput
from rota.store import templates


def expand(
    context: Context, caller: Caller, request: JobRequest, reference: str
) -> tuple[JobRequest, dict[str, Any], list[str]]:
    """Returns the whole request, the inputs that were published with the template, and any warnings."""
    if request.source is not None or request.spec is not None or "code" in request.overrides:
        raise InvalidInput("a template brings its own spec and code; give only params and overrides")
    with context.stores.database.read() as connection:
        template = templates.find(connection, reference)
        codes = templates.code_of(connection, template)
    published, warnings = {}, []
    for path, digest in list(codes.items()):
        codes[path], more = privacy.tree_for(context.stores, digest, template.owner, caller.name)
        warnings += more
    for source, placed in template.about.get("inputs", {}).items():
        if source not in inputs.named_by_flags(request):
            published[source], more = inputs.shared(context, caller, placed, template.owner)
            warnings += more
    filename, labels = f"template:{template.name}", {"template": f"{template.name}@{template.version}"}
    overrides = {"name": template.about["name"]} | request.overrides
    overrides["labels"] = labels | own if isinstance(own := overrides.get("labels", {}), dict) else own
    job_file = {"source": template.source, "filename": filename, "codes": codes, "git": None}
    return request.model_copy(update=job_file | {"overrides": overrides}), published, warnings
