"""Limits hold under a cap on memory and CPU time, and are as the docs say."""

import json
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from rota.text import format_bytes
from tests.fuzz.oversized import CASES
from tests.support.site import REPOSITORY

# Maps the first words of a row in docs/limits.md to the constants that the row states.
CONSTANTS = {
    "Size": "spec.yaml.source:MAX_FILE_BYTES",
    "Nesting |": "spec.yaml.document:MAX_DEPTH",
    "With YAML's": "spec.yaml.document:MAX_VALUES spec.yaml.document:MAX_EXPANDED_CHARS",
    "One variable": "spec.fields:MAX_VALUE_BYTES",
    "A job's commands": "spec.references.validation:_MAX_RENDERED_BYTES",
    "Nesting in": "spec.references.shell:_MAX_NESTING",
    "Replicas": "spec.models:MAX_TASKS",
    "Ports of": "spec.models:MAX_PORTS",
    "Trials": "spec.sweeps:MAX_TRIALS",
    "Jobs of": "spec.workflows:MAX_JOBS",
    "The keys": "spec.workflows:MAX_SHARED_CHARS",
    "An OpenPAI": "formats.openpai.v2:_MAX_ROLES formats.openpai.v2:_MAX_PLUGINS "
    "formats.openpai.references:_MAX_SECRETS formats.openpai.references:_MAX_EXPANDED_CHARS",
    "An NVFlare": "formats.nvflare.placing:_MAX_CLIENTS formats.nvflare.needs:_MAX_OPTIONS",
    "A HOCON": "formats.hocon:MAX_CHARS formats.hocon:_MAX_REFERENCES",
    "A Fedlearner": "formats.fedlearner.fields:MAX_JOBS formats.fedlearner.fields:MAX_VARIABLES",
    "One Fedlearner": "formats.fedlearner.templates:MAX_LENGTH formats.fedlearner.expressions:_MAX_DEPTH",
    "Text that a Fedlearner": "formats.fedlearner.values:MAX_EFFORT",
    "Code |": "snapshot.tree:MAX_CODE_BYTES snapshot.tree:MAX_CODE_FILES",
    "An upload": "snapshot.tree:MAX_UPLOAD_BYTES",
    "A zip's": "snapshot.archive:MAX_EXPANSION snapshot.archive:_EXPANSION_FLOOR",
    "A path": "snapshot.tree:MAX_PATH",
    "Ignore files": "snapshot.archive:_MAX_IGNORE_BYTES snapshot.archive:_MAX_IGNORE_TRIES",
    "Depth": "store.files.task_files:MAX_DEPTH",
    "A task's log": "control.settings:MAX_LOG_BYTES",
    "A page of log": "api.routes.logs:MAX_PAGE_BYTES",
    "A line that": "metrics.markers:MAX_REPORT",
    "A task's metrics": "metrics.points:MAX_SERIES",
    "A job's values": "lifecycle.facts:MAX_VALUES",
    "Event files": "metrics.following:MAX_FILES backends.local.metric_search:MAX_FOLDERS",
    "One entry": "metrics.events:MAX_RECORD metrics.csv_logs:MAX_ROW",
    "JSON": "wire:MAX_JSON_BYTES api.middleware:_MAX_PUBLIC_BYTES",
    "A batch": "api.routes.jobs:MAX_BATCH",
    "Ids in": "wire.jobs:MAX_BULK_IDS",
    "What a list": "spec.arguments:MAX_COMMAND_READ spec.arguments:MAX_OPTIONS",
    "`Idempotency-Key`": "store.request_keys:MAX_KEYS",
    "An answer": "control.identity.oidc_provider:_MAX_ANSWER_BYTES",
    "A user's": "control.identity.secrets:_MAX_SECRETS control.identity.tokens:_MAX_TOKENS",
    "A project": "spec.models:MAX_SITES control.federation.projects.membership:MAX_VARIABLES "
    "control.federation.projects.assignments:_MAX_SHARED_BYTES control.federation.jobs.admission:_MAX_OPEN",
    "Projects": "control.federation.projects.membership:_MAX_PROJECTS",
    "A message": "store.federation.outbox:MAX_BODY_BYTES",
    "A peer's messages that": "control.federation.runtime.inbox:_MAX_DEFERRED "
    "control.federation.runtime.inbox:_MAX_DEFERRED_BYTES",
    "A peer's messages |": "control.federation.runtime.peer_server:_MAX_REQUESTS_PER_MINUTE",
    "A peer's connections": "peering.multiplexer:MAX_STREAMS",
    "Ports that": "lifecycle.federated_model:MAX_TUNNEL_PORTS",
    "A bundle": "peering.bundles:_MAX_UNPACKED",
    "A workload": "simulator.sheets:MAX_BYTES",
}


def test_the_docs_give_the_limits_that_the_code_has():
    rows = (REPOSITORY / "docs/limits.md").read_text().splitlines()
    for start, names in CONSTANTS.items():
        (row,) = (row.replace(";", " ").replace(", ", " ") for row in rows if row.startswith(f"| {start}"))
        for name in names.split():
            limit = resolve_name(f"rota.{name}")
            assert f" {limit:,} " in row or f" {format_bytes(limit)} " in row, name


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_oversized_input_is_refused_under_a_cap_on_memory_and_cpu_time():
    command = [sys.executable, "-m", "tests.fuzz.oversized"]
    outcomes = json.loads(subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, check=True).stdout)
    assert {name: outcomes[name] for name, (_, words) in CASES.items() if words not in outcomes[name]} == {}
