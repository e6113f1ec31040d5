"""Limits hold under a cap on memory and CPU time, and are as the docs say."""

import json
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from rota.text import format_bytes
from tests.fuzz.oversized import CASES
from tests.support.site import REPOSITORY

# By how a row begins.
CONSTANTS = {
    "Size": "spec.source:MAX_FILE_BYTES",
    "Nesting |": "spec.document:MAX_DEPTH",
    "With YAML's": "spec.document:MAX_VALUES spec.document:MAX_EXPANDED_CHARS",
    "One variable": "spec.fields:MAX_VALUE_BYTES",
    "A job's commands": "spec.referring:_MAX_RENDERED_BYTES",
    "Nesting in": "spec.shell:_MAX_NESTING",
    "Replicas": "spec.models:MAX_TASKS",
    "Ports of": "spec.models:MAX_PORTS",
    "Trials": "spec.sweeps:MAX_TRIALS",
    "Jobs of": "spec.workflows:MAX_JOBS",
    "The keys": "spec.workflows:MAX_SHARED_CHARS",
    "An OpenPAI": "formats.openpai.v2:_MOST_ROLES formats.openpai.v2:_MOST_PLUGINS "
    "formats.openpai.references:_MOST_SECRETS formats.openpai.references:_MOST_IN_ALL",
    "An NVFlare": "formats.nvflare.placing:_MOST_CLIENTS formats.nvflare.needs:_MOST_OPTIONS",
    "A HOCON": "formats.hocon:MAX_CHARS formats.hocon:_MOST_REFERENCES",
    "A Fedlearner": "formats.fedlearner.fields:MAX_JOBS formats.fedlearner.fields:MAX_VARIABLES",
    "One of its": "formats.fedlearner.templates:MAX_LENGTH formats.fedlearner.expressions:_DEEPEST",
    "What its": "formats.fedlearner.values:MAX_EFFORT",
    "Code |": "snapshot.tree:MAX_CODE_BYTES snapshot.tree:MAX_CODE_FILES",
    "An upload": "snapshot.tree:MAX_UPLOAD_BYTES",
    "A zip's": "snapshot.archive:MAX_EXPANSION snapshot.archive:_EXPANSION_FLOOR",
    "A path": "snapshot.archive:_MAX_PATH",
    "Ignore files": "snapshot.archive:_MAX_IGNORE_BYTES snapshot.archive:_MAX_IGNORE_TRIES",
    "Depth": "store.written:MAX_DEPTH",
    "A task's log": "control.settings:MAX_LOG_BYTES",
    "A page of log": "api.logs:MAX_PAGE_BYTES",
    "A line that": "metrics.markers:MAX_REPORT",
    "A task's metrics": "metrics.points:MAX_SERIES lifecycle.facts:MAX_VALUES",
    "Event files": "metrics.following:MAX_FILES backends.local.metric_search:MAX_FOLDERS "
    "metrics.events:MAX_RECORD metrics.csv_logs:MAX_ROW",
    "JSON": "wire:MAX_JSON_BYTES api.guard:_MAX_PUBLIC_BYTES",
    "A batch": "api.jobs:MAX_BATCH",
    "A user's": "control.secrets:_MOST control.tokens:_MOST",
    "A project": "spec.models:MAX_SITES control.federation.rosters:MAX_VARIABLES "
    "control.federation.assignments:_MAX_SHARED_BYTES control.federation.admission:_MAX_OPEN",
    "Projects": "control.federation.rosters:_MAX_PROJECTS",
    "A letter": "store.letters:MAX_LETTER_BYTES",
    "A peer's letters that": "control.federation.mail:_MAX_KEPT control.federation.mail:_MAX_KEPT_BYTES",
    "A peer's letters |": "control.federation.office:_REQUESTS_A_MINUTE",
    "A peer's connections": "federation.link:MAX_STREAMS",
    "Ports that": "lifecycle.federated.model:MAX_DOORS",
    "A bundle": "federation.bundles:_MAX_UNPACKED",
    "A workload": "simulator.sheets:MAX_BYTES",
}


def test_the_docs_give_the_limits_that_the_code_has():
    rows = (REPOSITORY / "docs/limits.md").read_text().splitlines()
    for start, names in CONSTANTS.items():
        (row,) = (row.replace(";", " ").replace(", ", " ") for row in rows if row.startswith(f"| {start}"))
        for name in names.split():
            limit = resolve_name(f"rota.{name}")
            assert f" {limit:,} " in row or f" {format_bytes(limit)} " in row, name


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_oversized_input_is_refused_under_a_cap_on_memory_and_cpu_time():
    command = [sys.executable, "-m", "tests.fuzz.oversized"]
    outcomes = json.loads(subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, check=True).stdout)
    assert {name: outcomes[name] for name, (_, words) in CASES.items() if words not in outcomes[name]} == {}
