"""From a job file and its overrides to a native job, or to a message."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.errors import InvalidInput
from rota.spec.loading import load_job
from rota.spec.models import NativeSpec
from rota.spec.references.syntax import scope_of, substitute
from rota.spec.yaml.document import document_of, parse_document

FULL = """\
name: digits
code: .
priority: -3
labels: {team: vision}
params: {lr: 1e-3, version: "1.10", layers: [1, 2]}
env: {OMP_NUM_THREADS: 1}
secrets: [HF_TOKEN]
setup: pip install .
retries: unlimited
timeout: 2h
roles:
  ps: {command: python ps.py, ports: [rpc], helper: true}
  worker:
    replicas: 4
    command: [python, train.py, "${{ params.lr }}"]
    resources: {cpu: 500m, memory: 4Gi, gpu: 0.5}
    ports: {a: 2222, b: {port: 3000, count: 2}, c: }
    succeed_after: 4
"""


def load(text, **varied):
    return load_job(parse_document(text, "job.yaml"), **varied)


def refusal(text, **varied):
    with pytest.raises(InvalidInput) as caught:
        load(text, **varied)
    return str(caught.value)


def test_the_smallest_job_gets_every_default():
    native = load("command: python train.py").spec.model_dump(exclude_none=True)
    assert native.pop("roles") == {
        "main": {
            "command": "python train.py",
            "replicas": 1,
            "resources": {"cpu": 1, "gpu": 0, "gpu_model": [], "devices": {}},
            "node_labels": {},
            "tolerations": [],
            "sites": [],
            "restarts": 0,
            "fail_after": 1,
            "helper": False,
            "optional": False,
            "env": {},
            "ports": {},
        }
    }
    assert {key: value for key, value in native.items() if value not in ({}, [])} == {
        "name": "job",
        "queue": "default",
        "priority": 0,
        "retries": 0,
        "backoff": 1,
        "grace": 10,
        **dict.fromkeys(["ssh", "infiniband", "host_network", "privileged", "disabled", "manual"], False),
        "when": "succeeded",
        "repeat": False,
        "site_timeout": 30,
        "start_tries": 10,
        "wait_for_reviews": False,
    }


def test_a_full_job():
    spec = load(FULL).spec
    worker = spec.roles["worker"]
    assert (spec.priority, spec.retries, spec.timeout, list(spec.roles)) == (
        -3,
        "unlimited",
        7200,
        ["ps", "worker"],
    )
    assert worker.resources.model_dump(exclude_defaults=True) == {"cpu": 0.5, "memory": 2**32, "gpu": 0.5}
    assert [(port.port, port.count) for port in worker.ports.values()] == [(2222, 1), (3000, 2), (None, 1)]


@pytest.mark.parametrize("text", [FULL, "command: x\nreplicas: 2\nenv: {A: 1.10}\ntimeout:"])
def test_the_native_form_loads_as_itself(text):
    stored = load(text).spec.model_dump_json()
    for again in (
        NativeSpec.model_validate_json(stored),
        load(stored).spec,
        load_job(document_of(json.loads(stored), "job")).spec,
    ):
        assert again.model_dump() == json.loads(stored)


@pytest.mark.parametrize(
    ("line", "start", "advice"),
    [
        ("retrys: 2", "retrys: unknown key", "did you mean 'retries'?"),
        ("workdir: .", "workdir: unknown key", "did you mean 'code'?"),
        ("gpus: 1", "gpus: unknown key", "it belongs under `resources`"),
        ("resources: {memry: 1G}", "resources.memry: unknown key", "did you mean 'memory'?"),
        ("ports: {a: {prot: 1}}", "ports.a.prot: unknown key", "did you mean 'port'?"),
        ("'[key]': 1", "[key]: unknown key", "the keys are"),
        ("replicas: two", "replicas", "a whole number from 1 to 1,024"),
        ("replicas: 1.5", "replicas", "a whole number"),
        ("replicas: true", "replicas", "a whole number"),
        ("retries: -1", "retries", 'or "unlimited"'),
        ("timeout: 2 parsecs", "timeout", "such as 30s"),
        ("timeout: 0", "timeout", "leave it out for no limit"),
        ("resources: {memory: 4}", "resources.memory", "add a unit"),
        ("resources: {cpu: 0m}", "resources.cpu", "500m, not '0m'"),
        ("resources: {gpu: 1.5}", "resources.gpu", "a fraction of one"),
        ("resources: 4", "resources", "a mapping"),
        ("env: [A=1]", "env", "a mapping"),
        ("env: {A-B: 1}", "env.A-B", "letters, digits and _"),
        ("env: {A: [1]}", "env.A", "quote it"),
        ('env: {A: "\\0"}', "env.A", "remove it"),
        ("env: {ROTA_ROLE: x}", "env.ROTA_ROLE", "choose another"),
        ("secrets: [ROTA_REF_1]", "secrets[0]", "choose another"),
        ("secrets: TOKEN", "secrets", "a list such as"),
        (f"name: {'n' * 300}", "name", "shorten it to 255"),
        ("code: ''", "code", "write `code: .`"),
        ("ports: [a, a]", "ports", "keep one"),
        ("ports: [a-b, A_B]", "ports.A_B", "rename one"),
        ("ports: {a: {port: 80, count: 2}, b: 81}", "ports.b", "choose another number"),
        ("ports: {a: {port: 65535, count: 2}}", "ports.a", "choose another number"),
        ("ports: {a: {count: 64}, b: }", "ports", "64 ports at most"),
        ("succeed_after: 7\nreplicas: 6", "succeed_after", "never be reached with 6 replicas; lower it"),
        ("fail_after: 2", "fail_after", 'write "unlimited"'),
        ("setup: ${{ params.rl }}\nparams: {lr: 1}", "setup: unknown reference", "did you mean 'params.lr'?"),
        ("setup: ${{ params.lr }}\nparams: {lr: }", "setup", "--param lr=VALUE"),
        ("setup: ${{ job.id }", "setup", "write ${{ params.NAME }}"),
        ("setup: echo $((${{ job.name }}))", "setup", "must be a whole number"),
        ("name: ${{ job.id }}", "name", "those work in command"),
        ("labels: {a: '${{ job.id }}'}", "labels.a", "those work in command"),
    ],
)
def test_a_bad_key_gets_the_file_the_line_and_advice(line, start, advice):
    message = refusal(f"command: x\n{line}")
    assert message.startswith(f"job.yaml:2: {start}")
    assert advice in message


@pytest.mark.parametrize(
    ("text", "start", "advice"),
    [
        ("", "job.yaml", "add a line such as `command:"),
        ("- command: x", "job.yaml:1", "expected a mapping"),
        ("command: 3", "job.yaml:1: command", "a shell command or a list"),
        ("command: []", "job.yaml:1: command", "a shell command or a list"),
        ("command: x\nroles: {a: {command: y}}", "job.yaml:1: command", "move it into a role"),
        ("roles:\n  a:\n    replicas: 2", "job.yaml:2: roles.a", "has no `command`; add one"),
        ("roles:\n  a:\n    command: x\n    replica: 2", "job.yaml:4: roles.a.replica", "'replicas'?"),
        ("roles:\n  1a: {command: x}", "job.yaml:2: roles.1a", "starting with a letter"),
        ("roles:\n  a: {command: x, helper: maybe}", "job.yaml:2: roles.a.helper", "true or false"),
        ("roles:\n  a: {command: x, helper: true}", "job.yaml:1: roles", "unset one `helper`"),
        ("roles:\n  a: {command: x, image: '${{ job.id }}'}", "job.yaml:2: roles.a.image", "a reference"),
        ("roles:\n  a: &a {command: x, replicas: 513}\n  b: *a", "job.yaml:1: roles", "1,026 tasks"),
        (
            "roles:\n  a: {command: x}\n  b: {command: x, helper: true, succeed_after: 1}",
            "job.yaml:3: roles.b.succeed_after",
            "a helper cannot complete a job",
        ),
    ],
)
def test_a_bad_shape_gets_the_file_the_line_and_advice(text, start, advice):
    message = refusal(text)
    assert message.startswith(f"{start}: ")
    assert advice in message


def test_problems_are_reported_together_up_to_ten():
    lines = refusal("".join(f"k{number}: 1\n" for number in range(30))).splitlines()
    assert (len(lines), lines[9][:12], lines[10]) == (11, "job.yaml:10:", "... and more")


BIG = "x" * 60_000


@pytest.mark.parametrize(
    "job",
    [
        {"command": "x", "env": {"A": BIG * 2}},
        {"command": ["x", "${{ params.a }}" * 2], "params": {"a": BIG}},
        {"command": ["${{ params.a }}"] * 20, "params": {"a": BIG}},
        {"command": BIG, "setup": BIG},
        {
            "command": " ".join(f"${{{{ params.p{number} }}}}" for number in range(20)),
            "params": {f"p{number}": BIG for number in range(20)},
        },
    ],
)
def test_what_no_process_could_be_given_is_refused(job):
    with pytest.raises(InvalidInput, match=r"longer than 100,000 bytes|too long for a process"):
        load_job(document_of(job, "job"))


def test_params_are_the_same_through_yaml_json_data_and_flags():
    expected = {"lr": 1e-5, "country": "no", "version": "1.10"}
    jobs = [
        load('command: x\nparams: {lr: 1e-5, country: no, version: "1.10"}'),
        load('{"command": "x", "params": {"lr": 1e-5, "country": "no", "version": "1.10"}}'),
        load_job(document_of({"command": "x", "params": expected}, "job")),
        load("command: x", params=expected),
        load("command: x", param_texts={"lr": "1e-5", "country": "no", "version": "1.10"}),
    ]
    assert [job.spec.params for job in jobs] == [expected] * len(jobs)


@pytest.mark.parametrize(
    ("default", "text", "value"),
    [
        *(("", text, text) for text in ["1.10", "007", "-007", "+1", "0x1f", "null", "", "[1]", "nan"]),
        ("", "3", 3),
        ("", "1.0", 1.0),
        ("", "true", True),
        ("", '"3"', "3"),
        ("", '"a"', '"a"'),
        ("0.5", "1.10", 1.1),
        ("abc", "12e3", "12e3"),
        ("'1'", "2", "2"),
    ],
)
def test_a_param_flag_takes_its_type_from_its_spelling_and_the_default(default, text, value):
    spec = load(f"command: x\nparams:\n  a: {default}", param_texts={"a": text}).spec
    assert repr(spec.params["a"]) == repr(value)


@pytest.mark.parametrize(("value", "advice"), [(float("nan"), "write it as text"), ({1}, "not set")])
def test_a_param_that_json_cannot_hold_is_refused(value, advice):
    assert advice in refusal("command: x", params={"a": value})


def test_unquoted_scalars_keep_their_spelling_in_env_and_arguments():
    spec = load("command: [x, 1.10, 007, True, 1e-5]\nenv: {A: 1.10, B: no, C: }").spec
    assert spec.roles["main"].command == ["x", "1.10", "007", "True", "1e-5"]
    assert spec.env == {"A": "1.10", "B": "no", "C": ""}


@pytest.mark.parametrize("value", ["a b=c", 'it\'s "x"', "$HOME", "$(id)", "pa$$word", "\n", "", "\\1"])
def test_awkward_values_are_kept_as_env_params_and_arguments(value):
    job = {"command": ["x", value, "${{ params.a }}"], "env": {"A": value}, "params": {"a": value}}
    for spec in (load(json.dumps(job)).spec, load(json.dumps(job), param_texts={"a": value}).spec):
        words = [*spec.roles["main"].command[1:], spec.env["A"]]
        assert [substitute(word, scope_of(spec, None)) for word in words] == [value] * 3


def test_references_are_filled_in_once():
    job = SimpleNamespace(id="j1", owner="ann", queue="default")
    scope = scope_of(load("name: n\ncommand: x\nparams: {a: '${{ job.id }}', b: true}").spec, job)
    text = "${{ job.id }} ${{job.name}} ${{ params.a }} ${{ params.b }} ${{ '${{' }} x }}"
    assert substitute(text, scope) == "j1 n ${{ job.id }} true ${{ x }}"


def test_a_param_that_nothing_knows():
    flags = {"param_texts": {"lrr": "1"}}
    assert refusal("command: x\nparams: {lr: 1}", **flags) == "--param lrr: unknown param; did you mean 'lr'?"
    assert load("command: x", **flags).warnings == ["--param lrr: nothing in the job refers to it"]
    assert load("command: x ${{ params.lrr }}\nparams: {lr: 1}", **flags).warnings == []


def test_choosing_gpus_by_hand_gets_a_warning():
    (warning,) = load("command: x\nenv: {CUDA_VISIBLE_DEVICES: 0, ROTA_URL: u}").warnings
    assert warning.startswith("job.yaml:2: env.CUDA_VISIBLE_DEVICES: is ignored")


def test_overrides_reach_the_one_role_that_is_not_a_helper():
    text = "env: {A: 1}\nroles:\n  w: {command: x, helper: no, resources: &r {cpu: 2}}\n"
    text += "  ps: {command: x, helper: yes, resources: *r}"
    spec = load(text, overrides={"gpu": "1", "replicas": "3", "name": "007", "env": {"B": "2"}}).spec
    sizes = [(role.replicas, role.resources.cpu, role.resources.gpu) for role in spec.roles.values()]
    assert (sizes, spec.name, spec.env) == ([(3, 2, 1), (1, 2, 0)], "007", {"A": "1", "B": "2"})


def test_a_bad_override_is_blamed_on_its_flag():
    assert refusal("command: x", overrides={"memory": "4"}).startswith("--memory: '4' is only 4 bytes")
    two_roles = "roles: {a: {command: x}, b: {command: x, helper: 'false'}}"
    assert refusal(two_roles, overrides={"gpu": 1}).startswith("--gpu could mean any of the roles a, b")


def test_the_callers_data_is_left_alone():
    job = {"command": "x", "params": {"a": 1}}
    load_job(document_of(job, "job"), params={"a": 2}, overrides={"cpu": 2})
    assert job == {"command": "x", "params": {"a": 1}}


@pytest.mark.parametrize(("command", "name"), [("python -u src/train.py", "train"), (["/bin/ls"], "ls")])
def test_a_job_with_no_file_is_named_after_what_it_runs(command, name):
    assert load_job(document_of({"command": command}, "job")).spec.name == name


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.integers(0, len(FULL)),
    st.integers(0, 12),
    st.lists(st.sampled_from([*"\n\t :-?[]{},&*!|>'\"%#\\a1", "<<", "---", "${{", "null"]), max_size=4),
)
def test_a_damaged_file_loads_or_is_refused_by_name(start, length, junk):
    try:
        outcome = load(FULL[:start] + "".join(junk) + FULL[start + length :]).document.name
    except InvalidInput as error:
        outcome = str(error)
    assert outcome.startswith("job.yaml")
