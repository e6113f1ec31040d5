"""Telling formats apart, and writing native files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rota.errors import InvalidInput
from rota.formats.reading import Given, read_text, read_value
from rota.formats.writing import as_yaml
from rota.spec.loading import load_job
from rota.spec.yaml.document import parse_document
from rota.spec.yaml.scalars import typed
from tests.support.openpai import v1

TEXTS = (
    st.text()
    | st.text(" \t\n\r:#-'\"\\|>{}[]&*!%@`,?<=1.e~\x85\u2028\ufeff")
    | st.sampled_from(["<<", "null"])
)
VALUES = st.recursive(
    TEXTS | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.slow
@given(st.dictionaries(TEXTS, VALUES, min_size=1, max_size=3))
def test_what_is_written_reads_back_the_same(job):
    assert typed(parse_document(as_yaml(job), "job.yaml").value) == job


@pytest.mark.parametrize(
    "text",
    [
        '{"command": "x", "params": {"config": 1, "taskRoles": 2}}',
        "{command: 'echo \"config\"'} # note",
        "name: x",
        "name: x\nconfig: {lr: 1}",
        "comand: echo deploy_map=3",
    ],
)
def test_a_native_file_is_left_as_it_is(text):
    reading = read_text(text, "job", Given())
    assert (reading.system, reading.source) == (None, text)


@pytest.mark.parametrize(
    "rest",
    ["[" * 100_000, '"' + '\\"' * 50_000, "/*" * 50_000, "1e999}", "9" * 5000 + "}", '"\\ud800"}'],
    ids=lambda rest: rest[:6],
)
def test_broken_json_is_refused(rest):
    with pytest.raises(InvalidInput, match=r"job\.json"):
        read_text('{"jobName": "a", "taskRoles": ' + rest, "job.json", Given())


@pytest.mark.parametrize("job", [v1(), {"deploy_map": {"app": ["@ALL"]}}, {"job_definitions": []}])
def test_a_list_of_jobs_is_refused(job):
    with pytest.raises(InvalidInput, match="is a list; keep one"):
        read_text(json.dumps([job]), "job.json", Given())


def test_a_bare_fedlearner_config_is_known_in_camel_case_too():
    assert read_text('{"jobDefinitions": [{"name": "a"}]}', "job.json", Given()).system == "Fedlearner"


@pytest.mark.parametrize("is_a_template", [False, True])
def test_a_json_key_that_is_there_twice_is_warned_of(is_a_template):
    text = '{"jobName": "a", "jobName": "a", "cmd": "lost", "cmd": "kept"}'
    reading = read_text(json.dumps([{"Json": text}]) if is_a_template else text, "job.json", Given())
    (warning,) = reading.warnings
    assert "has the key 'cmd' twice" in warning
    assert reading.document.value["roles"]["master"]["command"] == "kept"


@pytest.mark.slow
def test_convert_prints_a_file_that_means_the_same(local, tmp_path):
    (foreign := tmp_path / "job.json").write_text(json.dumps(v1()))
    assert "valid for OpenPAI v1: 1 task" in local.cli("check", foreign).stdout
    (native := tmp_path / "native.yaml").write_text(local.cli("convert", foreign, "--queue", "other").stdout)
    assert local.json("check", native) == local.json("check", foreign) | {"queue": "other"}
    assert "a Rota job file already" in local.cli("convert", native, exits=2).stderr
    assert "rota convert" in local.cli("templates", "publish", "t", foreign, exits=2).stderr


@pytest.mark.parametrize(("odd", "cause"), [("\ud800", "not valid UTF-8"), (float("nan"), "infinity or NaN")])
def test_data_that_cannot_be_stored_is_refused(odd, cause):
    for job in ({"object": {"manifest": {"a": odd}}}, {"deploy_map": {"app": ["@ALL"]}, "custom_props": odd}):
        with pytest.raises(InvalidInput, match=cause):
            load_job(read_value(job, "job", Given()).document)


def test_a_pattern_lets_no_half_of_a_character_through():
    job = {"object": {"manifest": {}, "failed": "status.phase == \ud800"}}
    with pytest.raises(InvalidInput, match="failed: is not valid UTF-8"):
        load_job(read_value(job, "job", Given()).document)
