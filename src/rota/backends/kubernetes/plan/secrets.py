"""An attempt's Secrets. They are rendered with stand-ins, and get their values only as they are created."""

import base64
import json
from collections.abc import Mapping

from rota.backends.kubernetes.plan.names import Site, attempt_name
from rota.backends.kubernetes.plan.volumes import Mounts
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job

_MARK = "***"
_DOCKER_CONFIG = "registry login"


def hidden(name: str) -> str:
    return f"{_MARK}{name}{_MARK}"


def secrets_of(site: Site, job: Job, entries: dict[str, str], mounts: Mounts) -> list[Manifest]:
    """The first holds `entries` and the job's secret variables."""

    def secret(name: str | None, data: dict[str, str], kind: str = "Opaque") -> Manifest:
        metadata = site.metadata(job, name)
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "type": kind,
            "immutable": True,
            "stringData": data,
        }

    made = [secret(None, entries | {_key(name): hidden(name) for name in job.secret_variables})]
    for name, keys in mounts.secrets.items():
        made.append(secret(name, {key: hidden(stored) for key, stored in keys.items()}))
    if job.spec.registry:
        login = {".dockerconfigjson": hidden(_DOCKER_CONFIG)}
        made.append(secret(_registry_secret(job), login, "kubernetes.io/dockerconfigjson"))
    return made


def from_secret(job: Job, variable: str, key: str | None = None) -> Manifest:
    reference = {"name": attempt_name(job.id, job.attempt), "key": key or _key(variable)}
    return {"name": variable, "valueFrom": {"secretKeyRef": reference}}


def pull_secrets(site: Site, job: Job) -> list[str]:
    return [*site.settings.image_pull_secrets, *([_registry_secret(job)] if job.spec.registry else [])]


def revealed(manifest: Manifest, job: Job, values: Mapping[str, str]) -> Manifest:
    if manifest["kind"] != "Secret":
        return manifest
    known = {hidden(name): value for name, value in values.items()}
    if registry := job.spec.registry:
        login = base64.b64encode(f"{registry.username}:{values[registry.secret]}".encode()).decode()
        known[hidden(_DOCKER_CONFIG)] = json.dumps({"auths": {registry.server: {"auth": login}}})
    return manifest | {
        "stringData": {key: known.get(text, text) for key, text in manifest["stringData"].items()}
    }


def _key(variable: str) -> str:
    return f"env.{variable}"[:253]


def _registry_secret(job: Job) -> str:
    return f"{attempt_name(job.id, job.attempt)}-registry"
