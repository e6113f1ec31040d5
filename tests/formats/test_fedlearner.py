"""Fedlearner's templates, read with no server."""

import base64
import io
import json
import tarfile

import pytest

from rota.errors import InvalidInput, NotFound
from rota.formats.reading import Given, read_text
from rota.spec.loading import load_job
from tests.support.fedlearner import GROUP, app, job, value_in, variable, workflow
from tests.support.foreign import real_files, real_text, translated
from tests.support.plans import errors_of

VARIABLES = [
    variable("role", "Leader"),
    variable("path", "/a/b"),
    variable("count", "3"),
    variable("quoted", 'a", "b": "c\'\n'),
    variable("rate", "2", value_type="NUMBER", typed_value=2.5),
    variable("algorithm", '{"path": "p", "config": [1]}', value_type=4),
    variable("nothing"),
]
REQUIRED = {"widget_schema": '{"required": true}'}


def manifests(file, **given):
    return {name: each.spec.object.manifest for name, each in translated(file, **given)[1].jobs.items()}


def submitted(file, site=(), params=(), **overrides):
    """As a server with these variables reads it. It has one project."""

    def constants(project):
        if project not in (None, "study"):
            raise NotFound(f"there is no project {project}")
        return {f"site.{name}": value for name, value in dict(site).items()}

    text = file if isinstance(file, str) else json.dumps(file)
    reading = read_text(text, "t.json", Given(param_texts=dict(params), overrides=overrides), constants)
    return load_job(reading.document, **vars(reading.given), constants=constants)


def warnings_of(file, **given):
    return "\n".join(translated(file, **given)[0].warnings)


@pytest.mark.parametrize("path", real_files("fedlearner"), ids=lambda path: path.stem)
def test_a_real_file_converts_and_is_accepted_once_it_has_its_variables(path):
    text = real_text(path)
    reading, loaded = translated(text, path.name)
    config = json.loads(text).get("config") or json.loads(text)
    assert {name: each.spec.needs for name, each in loaded.jobs.items()} == {
        each["name"]: [needed["source"] for needed in each["dependencies"]]
        for each in config["job_definitions"]
    }
    assert "not a field" not in "".join(reading.warnings)
    is_a_draft = path.name.startswith("test")
    with pytest.raises(InvalidInput, match="holds no object" if is_a_draft else "system variables"):
        submitted(text, project="study")
    if is_a_draft:
        return
    declared = [each for owner in (config, *config["job_definitions"]) for each in owner["variables"]]
    params = {each["name"]: "1" for each in declared if each["value"] in ("", "undefined")}
    site = dict.fromkeys(["storage_root_path", "image_repo", "version", "egress_host", "egress_domain"], "x")
    kinds = {kind: {"api_version": f"{GROUP}/v1alpha1"} for kind in ("FLApp", "FedApp")}
    kinds["SparkApplication"] = {"api_version": "sparkoperator.k8s.io/v1beta2", "service_accounts": ["spark"]}
    for step in submitted(text, site, params, project="study").jobs.values():
        manifest = json.dumps(step.spec.object.manifest).replace("${{ jobs.", "${{ site.")
        keys = {"object": {"manifest": json.loads(manifest)}, "params": step.spec.params}
        assert errors_of(keys, kinds=kinds, image_pull_secrets=["regcred"]) == ""
        assert ("kubernetes.image_pull_secrets" in errors_of(keys, kinds=kinds)) == ("regcred" in manifest)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'--in=' + workflow.variables.path", "--in=${{ params.path }}"),
        ("str(workflow['variables']['path'])", "${{ params.path }}"),
        ("workflow.variables.path.split('/')[-1] + workflow.variables.path", "b/a/b"),
        ("workflow.variables.path[1:].replace('/', '-').upper()", "A-B"),
        ('"F" if workflow.variables.role=="Leader" else "L"  # a comment\n', "F"),
        ("str(workflow.variables.role).lower()", "leader"),
        ("workflow.variables.nothing or 'other'", "other"),
        ("workflow.variables.get('absent', 'd') + str(workflow.variables.algorithm.get('absent'))", "d"),
        ("str(int(workflow.variables.count) * 2 - 1) + str(-1) + str(int('2.9'))", "5-12"),
        ("str(int(workflow.variables.nothing)) + str(None) + str(null)", ""),
        (
            "str([bool('Yes'), bool('0'), bool(''), true, float('1'), 1 < 2 <= 1])",
            "[True, False, False, True, 1.0, False]",
        ),
        ("str(workflow.variables.algorithm)", '{"path": "p", "config": [1]}'),
        ("f'{workflow.variables.rate}/{workflow.variables.algorithm.path}'", "2.5/p"),
        ("self.name", "rota-${{ job.id }}-train"),
        ("workflow.jobs['raw_Data'].name", "rota-${{ jobs.raw_Data.id }}-raw-data"),
        (
            "self.variables.count + workflow.jobs.raw_Data.variables.own",
            "${{ params.train.count }}${{ params.own }}",
        ),
        ("project.variables.root + ':' + system.version", "${{ site.root }}:${{ site.version }}"),
        ("project.participants[0].egress_host", "${{ site.egress_host }}"),
        ("system.variables.get('repo') or 'default'", "default"),
        ("'$$INDEX $HOME ${{ x }}'", "$$INDEX $HOME ${{ '${{' }} x }}"),
        (
            '"${workflow.jobs.raw_Data.name}/$project.variables.root $$"',
            "rota-${{ jobs.raw_Data.id }}-raw-data/${{ site.root }} $",
        ),
        (
            '"${project.participants[0].egress_domain}\\/\\ud83d\\ude00"',
            "${{ site.egress_domain }}/\U0001f600",
        ),
        ('"${system.version}/$project.variables.root."', "${{ site.version }}/${{ site.root }}."),
        ('"${workflow.variables.algorithm.path}${workflow.variables.rate}"', "p2.5"),
        ("'${workflow.variables.quoted}'.lower()", 'a", "b": "c\'\n'),
        ('"${workflow.variables.algorithm}"', '{"path": "p", "config": [1]}'),
        ("str(${workflow.variables.count} + 1)", "4"),
    ],
)
def test_both_dialects(expression, expected):
    first = job("raw_Data", variables=[variable("own", "o")])
    second = job("train", app(expression), "raw_Data", variables=[variable("count", "7")])
    assert value_in(manifests(workflow(first, second, variables=VARIABLES))["train"]) == expected


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("__import__('os')", "line 5: unknown function '__import__'"),
        ("().__class__", "starts with _"),
        ("workflow.variables.nothing or open('f')", "unknown function 'open'"),
        ("[" + "workflow.variables.big," * 3000 + "].x", "make more than"),
        ("'{0.__class__}'.format('')", "no method 'format'"),
        ("'a'.lower", "has no 'lower'"),
        ("self.path", "not a name that Rota knows"),
        ("[x for x in 'ab']", "ListComp"),
        ("(lambda: 1)()", "kind of expression"),
        ("9**9**9", "only"),
        ("'a' * 10000000000", "expected a number"),
        ("'%9999999999d' % 1", "expected a number"),
        ("f'{1:9999999999}'", "kind of expression"),
        ("*".join(["999999999"] * 9), "not below"),
        ("'aaaaaaaaaa'" + ".replace('a', 'aaaaaaaaaa')" * 12, "make more than"),
        ("'aaaaaaaaaa'.join(" * 12 + "'ab'" + ")" * 12, "make more than"),
        ("[" + "workflow.variables.big," * 3000 + "]", "make more than"),
        ('"' + "${workflow.variables.big}" * 3000 + '"', "make more than"),
        ("+".join(["1"] * 500), "levels deep"),
        ("-" * 50_000 + "1", "nested too deeply"),
        ("[" * 40 + "]" * 40, "levels deep"),
        ("'" + "a" * 140_000 + "'", "longer than 131,072"),
        ("'\\ufdd0site.key\\ufdd1'", "U\\+FDD0"),
        ('"\\ufdd0site.key\\ufdd1"', "U\\+FDD0"),
        ("1e999", "not below"),
        ("1 / 0", "division by zero"),
        ("'a' + 1", "cannot add"),
        ("list('a')", "expected a list"),
        ("bool('maybe')", "true or false"),
        ("workflow.variables.rol", "did you mean 'role'"),
        ("workflow.variables", "is not a value"),
        ("workflow.jobs['other'].name", "no job 'other'"),
        ("\"${workflow.jobs['a'].name}\"", "with no quotes"),
        ('"${self.name} $HOME"', "write \\$\\$ for a plain"),
        ("'a' 'b", "line 5: neither JSON nor an expression"),
    ],
    ids=lambda value: value[:30],
)
def test_what_a_template_may_not_do(expression, words):
    big = variable("big", json.dumps(["x" * 50] * 1000), value_type="LIST")
    with pytest.raises(InvalidInput, match=f"job_definitions.0..yaml_template: .*({words})"):
        translated(workflow(job("a", app(expression)), variables=[*VARIABLES, big]))


def test_jobs_keep_their_order_and_their_manner_in_any_spelling():
    old = {"name": "b", "type": 4, "isManual": True, "yamlTemplate": app(), "colour": "red"}
    old["dependencies"] = [{"source": "a", "type": "ON_COMPLETE"}]
    reading, loaded = translated({"group_alias": "g", "job_definitions": [job("a"), old]})
    spec = loaded.jobs["b"].spec
    assert (spec.needs, spec.manual, spec.labels) == (["a"], True, {"job_type": "NN_MODEL_TRANINING"})
    assert [each.split(": ")[1] for each in reading.warnings] == ["job_definitions[1].colour"]


@pytest.mark.parametrize(
    ("jobs", "words"),
    [
        ([job("a", None, "b")], r"dependencies\[0\].source: there is no job 'b'"),
        ([job("a", None, "b"), job("b", None, "a")], "dependencies: a cycle"),
        ([job("a"), job("a")], "also called a"),
        ([job("a b")], "name: expected a name"),
        ([job("a", job_type=11)], "job_type: unknown value"),
        ([job("a", app(replicas="0"))], "nothing to run"),
        ([job("a", "[1]")], "expected a Kubernetes object"),
        ([job("a", variables=[variable("v", "{", value_type="LIST")])], r"variables\[0\]: expected JSON"),
        ([], "job_definitions"),
    ],
)
def test_what_a_file_may_not_say(jobs, words):
    with pytest.raises(InvalidInput, match=words):
        translated(workflow(*jobs))


def test_a_job_waits_for_one_whose_name_it_uses():
    reading, loaded = translated(workflow(job("a"), job("b", app("workflow.jobs.a.name"))))
    assert (loaded.jobs["b"].spec.needs, "waits for that job too" in reading.warnings[0]) == (["a"], True)


def test_params_set_variables_and_only_those_that_nothing_computes_with_stay_params():
    text = app(
        "workflow.variables.path + self.variables.path + system.version", replicas="int(self.variables.n)"
    )
    jobs = [job(name, text, variables=[variable("n", "1"), variable("path", "j")]) for name in "ab"]
    file = workflow(*jobs, variables=VARIABLES)
    given = {"n": "2", "b.n": "3", "path": "007", "a.path": "/x", "system.version": "v1"}
    loaded = translated(file, param_texts=given)[1]
    assert [each.spec.roles["worker"].replicas for each in loaded.jobs.values()] == [2, 3]
    assert loaded.spec.params == {"path": "007", "a.path": "/x", "b.path": "j"}
    assert value_in(loaded.jobs["a"].spec.object.manifest) == "${{ params.path }}${{ params.a.path }}v1"
    for name, words in {
        "pth": "did you mean 'path'",
        "rate": "expected JSON",
        "system.v": "no template",
    }.items():
        with pytest.raises(InvalidInput, match=f"--param {name}: .*{words}"):
            translated(file, param_texts={name: "x"})


def test_what_is_missing_is_listed_by_a_check_and_refused_by_a_server():
    text = app("project.variables.root + self.variables.data", replicas="int(system.variables.n)")
    file = workflow(job("a", text, variables=[variable("data", "undefined", **REQUIRED)]))
    missing = ["project.variables.root (as root), system.variables.n (as n)", "with no value: data;"]
    with pytest.raises(InvalidInput) as refusal:
        submitted(file)
    assert all(each in warnings_of(file) and each in str(refusal.value) for each in missing)
    assert "was not converted" in translated(file)[1].jobs["a"].spec.roles["main"].command

    step = submitted(file, {"root": "/r", "n": 2, "data": "d"}).jobs["a"]
    assert (step.spec.roles["worker"].replicas, step.constants) == (2, {"site.root": "/r", "site.data": "d"})
    assert submitted(file, {"root": "/r", "n": 2}, {"data": ""}).spec.params == {"data": ""}


def test_a_converted_file_is_refused_until_the_site_has_its_variables():
    source = translated(workflow(job("a", app("project.variables.root"))))[0].source
    with pytest.raises(InvalidInput, match=r"unknown reference 'site\.root'"):
        submitted(source)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no object"),
        (app(replicas="${workflow.variables.nothing}"), "with no value for nothing"),
        (app(replicas="int(workflow.variables.nothing)"), "with no value for nothing"),
        (app("workflow.uuid"), "--param workflow.uuid=VALUE"),
        (app("workflow.jobs.b.name"), "which runs after it"),
        (app("self.name[:9]"), "computes with a job's name"),
    ],
)
def test_a_job_that_cannot_run_yet_passes_a_check_and_no_more(text, words):
    file = workflow(job("a", text), job("b", None, "a"), variables=VARIABLES)
    assert words in warnings_of(file)
    with pytest.raises(InvalidInput, match=words):
        submitted(file)


def test_the_other_party_is_offered_only_what_it_may_write():
    modes = ["UNSPECIFIED", "PRIVATE", "PEER_READABLE", "PEER_WRITABLE"]
    text = app(" + ".join(f"workflow.variables.{mode}" for mode in modes))
    variables = [variable(mode, str(number), number) for number, mode in enumerate(modes)]
    file = workflow(job("a"), job("b", text, "a", is_federated=True), variables=variables)
    loaded = submitted(file, project="study")
    assert loaded.spec.params == {"PEER_WRITABLE": "3"}
    assert {(*each.spec.sites, each.spec.object.template) for each in loaded.jobs.values()} == {
        ("all", "pair")
    }
    with pytest.raises(InvalidInput, match=r"\[1\].is_federated: needs a project .* give --project"):
        submitted(file)


def test_code_becomes_an_archive():
    code = variable("code", json.dumps({"src/main.py": "print('é')"}), value_type="CODE")
    file = workflow(job("a", app('"${workflow.variables.code}"', "FLApp")), variables=[code])
    packed = translated(file)[1].spec.params["code"].removeprefix("base64://")
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed)), mode="r:gz") as archive:
        assert archive.extractfile("src/main.py").read().decode() == "print('é')"


def test_the_pods_are_told_about_themselves_in_both_dialects():
    for env in ("[${system.basic_envs}]", "system.basic_envs_list + system.variables.envs_list"):
        text = app().replace('[{"name": "V", "value": "x"}]', env)
        manifest = manifests(workflow(job("a", text)))["a"]
        assert '"MEM_LIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"' in json.dumps(
            manifest
        )
        assert "kubernetes.env" in warnings_of(workflow(job("a", text)))
