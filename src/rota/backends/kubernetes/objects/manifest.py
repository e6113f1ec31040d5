"""A job's manifest with its references filled in. The site's rules judge this, and it is what is created."""

from typing import Any

from rota.backends.kubernetes.plan.names import attempt_name
from rota.backends.kubernetes.plan.pods import literal
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job
from rota.spec.document import KeyPath
from rota.spec.objects import SPARK, at, templates_of
from rota.spec.references import REFERENCE, Scope, look_up, scope_of

_EXPANDED_BY_KUBERNETES = ("env", "command", "args", "arguments")


def manifest_of(job: Job) -> Manifest:
    """A copy. What only a sweep or an earlier job will tell stays a reference until then."""
    assert job.spec.object
    manifest: Manifest = _filled(job.spec.object.manifest, scope_of(job.spec, job, job.inputs.get("values")))
    return manifest


def unmasked_containers(manifest: Manifest) -> list[KeyPath]:
    """Rota can put its masker only before a `command`, since it cannot read an image's own entry point."""
    if manifest["kind"] == SPARK:
        return [("spec",)]
    return [
        (*template.path, key, position)
        for template in templates_of(manifest)
        for key in ("initContainers", "containers")
        for position, container in enumerate(at(manifest, template.path).get(key) or [])
        if not container.get("command")
    ]


def name_of(job: Job) -> str:
    if job.spec.object and job.spec.object.names_itself:
        return str(manifest_of(job)["metadata"]["name"])
    return attempt_name(job.id, job.attempt)


def _filled(value: Any, scope: Scope, *, is_expanded: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: _filled(item, scope, is_expanded=is_expanded or key in _EXPANDED_BY_KUBERNETES)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_filled(item, scope, is_expanded=is_expanded) for item in value]
    if not isinstance(value, str):
        return value

    def text_of(name: str) -> str:
        return literal(look_up(name, scope)) if is_expanded else look_up(name, scope)

    return REFERENCE.sub(
        lambda match: match[0] if "." in match[1] and scope.get(match[1]) is None else text_of(match[1]),
        value,
    )
