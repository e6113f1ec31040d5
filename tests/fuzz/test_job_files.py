"""A damaged job file is refused, or gives a job that can be stored and converts to the same."""

import json

import pytest

from rota.errors import InvalidInput
from rota.formats.reading import Given, read_text, read_value
from rota.spec.loading import load_job
from rota.spec.models import NativeSpec
from rota.spec.references.shell import ShellVariables
from rota.spec.references.syntax import names_in, scope_of, substitute
from rota.spec.references.validation import templates
from tests.fuzz import samples
from tests.fuzz.damage import PIECES, cases, in_text, in_value, may_refuse
from tests.support.fedlearner import app, job, workflow
from tests.support.http import request

# Python warns of a backslash that escapes nothing.
pytestmark = pytest.mark.filterwarnings("ignore:invalid escape sequence")

JOBS = samples.NATIVE | samples.FOREIGN
PARAMS = ["lr", "clients", "server", "site-1", "template", "role", "count", "code", "system.version"]


def accept(reading, *, convert=False):
    loaded = load_job(reading.document, **vars(reading.given))
    form = loaded.native_form()
    json.dumps([form, reading.warnings, reading.secrets], allow_nan=False, ensure_ascii=False).encode()
    try:
        for each in loaded.jobs.values() or [loaded]:
            NativeSpec.model_validate_json(each.spec.model_dump_json())
        if convert and reading.system:
            again = read_text(reading.source, reading.document.name, Given())
            assert load_job(again.document, **vars(reading.given)).native_form() == form
    except InvalidInput as error:
        pytest.fail(f"what it converts to is refused: {error}")
    return loaded


def count_accepted(texts, name="job.json"):
    accepted = 0
    for at, text in enumerate(texts):
        with may_refuse(text):
            # Writing and reading YAML takes longer than all the rest.
            accept(read_text(text, name, Given()), convert=at % 8 == 0)
            accepted += 1
    return accepted


@pytest.mark.parametrize("name", JOBS)
def test_damaged_values(name):
    accept(read_value(json.loads(json.dumps(JOBS[name])), "job", Given()), convert=True)
    for at, random in enumerate(cases(150)):
        value = in_value(random, json.loads(json.dumps(JOBS[name])))
        given = Given(overrides={"project": "study"} if "nvflare" in name and at % 2 else {})
        with may_refuse(value):
            accept(read_value(value, "job", given), convert=at % 15 == 0)


@pytest.mark.parametrize("name", JOBS)
def test_damaged_params_and_overrides(name):
    for random in cases(40):
        params = {random.choice(PARAMS): in_text(random, random.choice(["2", "a,b", '{"a": "b"}']))}
        overrides = in_value(random, {"project": "study", "gpu": 1, "env": {"A": "b"}, "name": "n"})
        given = Given(param_texts=params) if random.randrange(2) else Given(overrides=overrides)
        with may_refuse(given):
            accept(read_value(json.loads(json.dumps(JOBS[name])), "job", given))


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("job.yaml", samples.YAML, 300),
        ("meta.conf", samples.HOCON, 40),
        ("job.json", f"// A comment\n{json.dumps(JOBS['openpai v1'], indent=1)}", 100),
        ("job.json", json.dumps([{"Json": json.dumps(JOBS["dlworkspace sweep"])}]), 100),
    ],
    ids=["yaml", "hocon", "json", "json in json"],
)
def test_damaged_text(name, text, count):
    assert count_accepted((in_text(random, text) for random in cases(count)), name)


def test_references_in_damaged_scripts_are_filled_in_and_never_spliced():
    script = (
        "a \"$(b '${{ params.lr }}')\" `c ${{ params.n }}` $((${{ params.n }})) <<E\n${{ params.lr }}\nE\n"
    )
    for random in cases(500):
        text = in_text(random, script, [*PIECES, "case a in ", "esac", "$'", "a[", "]=", "${a:"])
        value = {"command": text, "env": {"A": text}, "params": {"lr": "planted", "n": 1}}
        with may_refuse(text):
            spec = load_job(read_value(value, "job", Given()).document, constants=lambda _: {}).spec
            scope = scope_of(spec, None)
            for _, each, is_shell in templates(spec):
                filled = ShellVariables(scope).rewrite(each) if is_shell else substitute(each, scope)
                assert ("planted" in filled) == (not is_shell and "params.lr" in names_in(each))


def fedlearners(template):
    jobs = job("first"), job("second", template, "first")
    return json.dumps(workflow(*jobs, variables=samples.VARIABLES))


@pytest.mark.parametrize("template", [samples.PLACEHOLDERS, samples.EXPRESSION], ids=["master", "2023"])
def test_damaged_fedlearner_templates(template):
    assert count_accepted(fedlearners(in_text(random, template)) for random in cases(150))


ATOMS = [
    *("0", "-1", "2.5", "1e29", "None", "true", "''", "'a/b'", "'\\ufdd0'", "b'a'", "1j", "...", "[]", "{}"),
    *("self", "self.name", "workflow.jobs", "workflow.variables", "system.variables", "system.version"),
    *("system.basic_envs_list", "project.participants", "workflow.jobs['first'].name", "workflow.uuid"),
    *(f"workflow.variables.{each['name']}" for each in samples.VARIABLES),
]
FORMS = [
    *(f"(@ {sign} @)" for sign in ("+", "+", "*", "%", "//", "**", "or", "and", "==", "<", "in", "is")),
    *(f"{name}(@)" for name in ("str", "int", "float", "bool", "list", "dict", "len")),
    *(f"(@).{name}(@)" for name in ("get", "split", "join", "strip", "startswith", "format")),
    *("(@).replace(@, @)", "(@).get(@, @)", "(@).lower()", "(@).name", "(@).__class__", "(@)[@]", "(@)[@:@]"),
    *("(@)[::@]", "[@, @]", "{@: @}", "{**@}", "(-@)", "(not @)", "(@ if @ else @)", 'f"{ @ }"', "list()"),
]


def expression(random, depth):
    first, *rest = random.choice(FORMS if depth and random.randrange(4) else ATOMS).split("@")
    return first + "".join(expression(random, depth - 1) + part for part in rest)


@pytest.mark.slow
def test_random_fedlearner_expressions():
    places = ["value"] * 4 + ["image", "replicas"]
    apps = (app(**{random.choice(places): expression(random, 3)}) for random in cases(400))
    assert count_accepted(map(fedlearners, apps))


def test_damaged_templates_are_refused_or_can_be_shown_and_used(local):
    published = 0
    for random in cases(60):
        body = {"spec": in_value(random, samples.TEMPLATE)}
        status, answer = request(local, "POST", "/api/v1/templates/damaged", body)
        assert status in (201, 422), (answer, body)
        if status == 201:
            published += 1
            assert request(local, "GET", "/api/v1/templates/damaged")[0] == 200, body
            use = {"template": "damaged", "params": in_value(random, {"kind": "a", "size": 2, "lr": 0})}
            assert request(local, "POST", "/api/v1/checks", use)[0] in (200, 422), (body, use)
    assert published
    request(local, "DELETE", "/api/v1/templates/damaged")
