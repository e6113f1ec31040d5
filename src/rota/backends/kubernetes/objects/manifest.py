"""Fills in the references of a job's manifest. The result is both checked and created."""

from typing import Any

from rota.backends.kubernetes.render.names import attempt_name
from rota.backends.kubernetes.render.pods import literal
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job
from rota.spec.objects import SPARK, at, templates_of
from rota.spec.references.syntax import REFERENCE, Scope, look_up, scope_of
from rota.spec.yaml.document import KeyPath

_EXPANDED_BY_KUBERNETES = ("env", "command", "args", "arguments")


def manifest_of(job: Job) -> Manifest:
    """Returns a filled-in copy. A value from a sweep or an earlier job stays a reference until known."""
    assert job.spec.object
    manifest: Manifest = _filled(job.spec.object.manifest, scope_of(job.spec, job, job.inputs.get("values")))
    return manifest


def unmasked_containers(manifest: Manifest) -> list[KeyPath]:
    """Returns the containers with no `command`. Rota cannot wrap an image's own entry point in its masker."""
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
