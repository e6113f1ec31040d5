"""The `inputs` and `env_file` keys, their flags, and env files themselves."""

import pytest

from rota.errors import InvalidInput
from rota.spec.env_files import needs_masking, parse_env_file
from rota.spec.loading import load_job
from rota.spec.yaml.document import parse_document


def load(text, **overrides):
    return load_job(parse_document(text, "job.yaml"), overrides=overrides)


def test_paths_have_one_spelling_and_unset_keys_are_not_dumped():
    spec = load("{command: x, inputs: {./data/: ../a, 'b\\c': 'job:one', 2024: d}}").spec
    assert spec.inputs == {"data": "../a", "b/c": "job:one", "2024": "d"}
    assert not {"inputs", "env_file"} & load("command: x").spec.model_dump().keys()


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ("inputs: {../up: a}", "not a path inside"),
        ("inputs: {/data: a}", "not a path inside"),
        ("inputs: {.: a}", "not a path inside"),
        ("inputs: {a: x, a/b: y}", "is inside the input 'a'"),
        ("inputs: {a: x, a/: y}", "twice"),
        ("inputs: [data]", "expected lines such as"),
        ("inputs: {a: }", "names nothing"),
        ("inputs: {a: 'job:'}", "names nothing"),
        ("inputs: {a: 's3://bucket/a'}", "is a URL"),
        ("inputs: {a: '${{ params.x }}'}", "cannot hold a reference"),
        ("env_file: ' '", "is empty"),
    ],
)
def test_a_mistake_is_named_with_its_line(keys, told):
    with pytest.raises(InvalidInput, match=f"job.yaml:2: .*{told}"):
        load(f"command: x\n{keys}")


def test_a_job_of_the_same_workflow_must_be_needed():
    with pytest.raises(InvalidInput, match="add it to `needs`"):
        load("jobs: {a: {command: x}, b: {command: x, inputs: {base: 'job:a'}}}")


def test_flags_add_to_the_files_inputs_and_secrets():
    text = "{secrets: [A], jobs: {a: {command: x}, b: {command: x, secrets: [B], inputs: {own: o}}}}"
    jobs = load(text, secret=["A", "C"], inputs={"data": "/d"}).jobs
    assert [job.spec.secrets for job in jobs.values()] == [["A", "C"], ["B", "A", "C"]]
    assert jobs["b"].spec.inputs == {"data": "/d", "own": "o"}


def test_an_env_file_is_read_as_dotenv_reads_it():
    text = (
        '\ufeff# keys\r\nexport A = one # note\r\n\r\nB="two\r\nlines"\r\nC=${A}/${HOME}/${NO:-x}\r\nD=\r\n'
    )
    assert parse_env_file(text, ".env", {"HOME": "h"}) == {
        "A": "one",
        "B": "two\nlines",
        "C": "one/h/x",
        "D": "",
    }


@pytest.mark.parametrize("line", ["hunter2", "KEY: hunter2", 'KEY="hunter2', "hunter2+/==", "KEY=${hunter2}"])
def test_a_bad_line_is_numbered_and_never_quoted(line):
    with pytest.raises(InvalidInput, match=r"^\.env:4: ") as caught:
        parse_env_file(f"A=1\n\n\n{line}\n", ".env", {})
    assert "hunter2" not in str(caught.value)


def test_only_plainly_harmless_values_stay_in_logs():
    harmless = {"DEBUG": "true", "PORT": "8080", "LR": "0.001", "MAX_TOKENS": "4096", "LEVEL": "INFO"}
    secret = {"DB_PASSWORD": "123456", "APIKEY": "test", "WORD": "hunter2", "ACCOUNT": "123456789012"}
    assert {name for name, value in (harmless | secret).items() if needs_masking(name, value)} == set(secret)
