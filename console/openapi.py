"""Prints the server's OpenAPI file, with paths as the console writes them. Its types are made from that."""

import json

from rota.api.app import openapi

PREFIX = "/api/v1"

schema = openapi()
paths = {path.removeprefix(PREFIX): each for path, each in schema["paths"].items() if path.startswith(PREFIX)}
print(json.dumps(schema | {"paths": paths}))
