"""Renders an attempt's Secrets with placeholders, which get their values only as they are created."""

import base64
import json
from collections.abc import Mapping

from rota.backends.kubernetes.render.names import ClusterConfig, attempt_name
from rota.backends.kubernetes.render.volumes import Mounts
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job

_MARK = "***"
_DOCKER_CONFIG = "registry login"


def placeholder(name: str) -> str:
    return f"{_MARK}{name}{_MARK}"


def secret(metadata: Manifest, data: dict[str, str], kind: str = "Opaque") -> Manifest:
    content = {"type": kind, "immutable": True, "stringData": data}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **content}


def attempt_secret(config: ClusterConfig, job: Job, entries: dict[str, str]) -> Manifest:
    variables = {_key(name): placeholder(name) for name in job.secret_variables}
    return secret(config.metadata(job), entries | variables)


def credentials(config: ClusterConfig, job: Job, mounts: Mounts) -> list[Manifest]:
    made = [
        secret(config.metadata(job, name), {key: placeholder(stored) for key, stored in keys.items()})
        for name, keys in mounts.secrets.items()
    ]
    if job.spec.registry:
        login = {".dockerconfigjson": placeholder(_DOCKER_CONFIG)}
        metadata = config.metadata(job, _registry_secret(job))
        made.append(secret(metadata, login, "kubernetes.io/dockerconfigjson"))
    return made


def from_secret(job: Job, variable: str) -> Manifest:
    return from_key(variable, attempt_name(job.id, job.attempt), _key(variable))


def from_key(variable: str, secret_name: str, key: str) -> Manifest:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret_name, "key": key}}}


def pull_secrets(config: ClusterConfig, job: Job) -> list[str]:
    return [*config.settings.image_pull_secrets, *([_registry_secret(job)] if job.spec.registry else [])]


def revealed(manifest: Manifest, job: Job, values: Mapping[str, str]) -> Manifest:
    if manifest["kind"] != "Secret":
        return manifest
    known = {placeholder(name): value for name, value in values.items()}
    if registry := job.spec.registry:
        login = base64.b64encode(f"{registry.username}:{values[registry.secret]}".encode()).decode()
        known[placeholder(_DOCKER_CONFIG)] = json.dumps({"auths": {registry.server: {"auth": login}}})
    data = {key: known.get(text, text) for key, text in manifest["stringData"].items()}
    return manifest | {"stringData": data}


def _key(variable: str) -> str:
    return f"env.{variable}"[:253]


def _registry_secret(job: Job) -> str:
    return f"{attempt_name(job.id, job.attempt)}-registry"
