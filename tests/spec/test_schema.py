"""The published schema and manual."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from rota.errors import InvalidInput
from rota.spec.loading import load_job
from rota.spec.models import JobSpec, Port, Resources, Role
from rota.spec.schema import job_schema
from rota.spec.yaml.document import parse_document
from rota.spec.yaml.scalars import typed

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/job.schema.json").read_text())
MANUAL = (ROOT / "docs/job-files.md").read_text()
# Settings, fragments and a template that lacks a param are not whole jobs.
PAGES = MANUAL + "".join(
    (ROOT / f"docs/{page}.md").read_text() for page in ("sweeps", "workflows", "metrics")
)
GOOD = {
    **{path.parent.name: path.read_text() for path in sorted(ROOT.glob("examples/*/job.yaml"))},
    **{
        f"manual-{at}": text
        for at, text in enumerate(
            re.findall(r"```yaml\n(?!# config|notify|description)(.*?)```", PAGES, re.DOTALL)
        )
    },
    "json": '{"$schema": "job.schema.json", "command": ["x", 1], "retries": "unlimited", "ports": {"a": 1}}',
}


def test_the_published_schema_is_fresh():
    Draft202012Validator.check_schema(SCHEMA)
    assert job_schema() == SCHEMA, "run `rota schema > docs/job.schema.json`"


@pytest.mark.parametrize("text", GOOD.values(), ids=GOOD)
def test_the_schema_and_rota_accept_the_examples(text):
    document = parse_document(text, "job.yaml")
    assert list(Draft202012Validator(SCHEMA).iter_errors(typed(document.value))) == []
    assert load_job(document).warnings == []


@pytest.mark.parametrize(
    "text",
    [
        "name: x",
        "{command: x, retrys: 1}",
        "{command: x, resources: {gpus: 1}}",
        "{command: x, replicas: 0}",
        "{command: x, retries: many}",
        "roles: {a: {command: x, replica: 2}}",
    ],
)
def test_the_schema_and_rota_reject_mistakes(text):
    document = parse_document(text, "job.yaml")
    assert not Draft202012Validator(SCHEMA).is_valid(typed(document.value))
    with pytest.raises(InvalidInput):
        load_job(document)


def test_the_manual_names_every_key():
    keys = {key for model in (JobSpec, Role, Resources, Port) for key in model.model_fields}
    assert {key for key in keys if not re.search(rf"[`.]{key}[`.]", MANUAL)} == set()
