from typing import Any

from rota.spec.models import JobSpec


def job_schema() -> dict[str, Any]:
    schema = JobSpec.model_json_schema()
    schema |= schema["$defs"]["JobSpec"]
    del schema["$ref"]
    schema["properties"] = dict(schema["properties"])
    schema["properties"]["$schema"] = {"type": "string", "description": "Where an editor finds this schema."}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Rota job file",
        "anyOf": [{"required": [key]} for key in ("command", "roles", "object", "jobs")],
    }
