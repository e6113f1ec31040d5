"""The JSON Schema of job files, for editors."""

from typing import Any

from rota.spec.models import JobSpec


def job_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **JobSpec.model_json_schema(),
        "title": "Rota job file",
        "anyOf": [{"required": ["command"]}, {"required": ["roles"]}],
    }
