"""Inputs and env files reach the tasks of every kind of job, and nobody else."""

import hashlib
import json
import os

import pytest

import rota
from tests.conftest import MACHINE
from tests.support.http import request
from tests.support.people import Person, set_queue
from tests.support.site import Site, finished, output, printed
from tests.support.waiting import eventually

SECRET = "correct-horse"
READS = f'test "$(cat data/a)" = one && test "$TOKEN" = {SECRET[:4]}"{SECRET[4:]}"'


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/data").mkdir(parents=True)
    (tmp_path / "project/data/a").write_text("one")
    (tmp_path / "project/vars").write_text(f"TOKEN={SECRET}\nPORT=8080\n")
    (tmp_path / "project/train.py").touch()
    return tmp_path / "project"


@pytest.fixture
def keys(project):
    return {"inputs": {"data": str(project / "data")}, "env_file": str(project / "vars")}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("team"), {"local": MACHINE | {"trusted_users": True}})
    set_queue(site, "careful", review_above_gpus=0)
    site.alice, site.bob = Person(site, "alice", default="member"), Person(site, "bob", default="member")
    site.rita = Person(site, "rita", careful="reviewer")
    yield site
    site.close()


def test_inputs_are_read_in_place_and_stay_out_of_the_snapshot(local, project, tmp_path):
    (tmp_path / "elsewhere").write_text("two")
    (project / "linked").symlink_to(tmp_path / "elsewhere")
    command = "cat data/a linked deep/er; echo; echo $TOKEN $PORT $STORED"
    job = {
        "command": command,
        "code": ".",
        "env_file": "vars",
        "inputs": {"data": "data", "linked": "linked"},
    }
    (project / "job.yaml").write_text(json.dumps(job))
    local.client.set_secret("STORED", "stored-value")
    flags = "--input", "deep/er=elsewhere", "--secret", "STORED", "--name", "placed"
    result = local.cli("run", "project/job.yaml", *flags, cwd=tmp_path)
    assert (result.stdout, "warning" in result.stderr) == ("onetwotwo\n*** 8080 ***\n", False)
    first = local.client.job("placed")
    assert [file["path"] for file in first.files("code")] == ["job.yaml", "train.py"]
    assert SECRET not in json.dumps([first.record(), first.info()])
    assert not any(SECRET.encode() in file.read_bytes() for file in local.home.path.glob("rota.db*"))

    (project / "data/a").write_text("new")
    (project / "vars").unlink()
    finished(again := first.clone())
    assert output(again) == "newtwotwo\n*** 8080 ***\n"
    assert local.cli("clone", "-f", first.id, "--input", "linked=data/a", cwd=project).stdout.startswith(
        "newnewtwo"
    )


def test_an_input_takes_the_place_of_code_and_says_so(local, project, tmp_path):
    (tmp_path / "other").write_text("other")
    with pytest.warns(match="takes the place of 'data' in the code"):
        assert output(local.run("cat data", code=str(project), inputs={"data": "other"})) == "other"
    with pytest.raises(rota.InvalidInput, match="'vars' in the code is not a folder"):
        local.submit("true", code=str(project), inputs={"vars/x": "other"})
    with pytest.raises(rota.InvalidInput, match=r"no folder or file .* did you mean 'other'"):
        local.submit("true", inputs={"data": "othre"})


def test_trials_replicas_and_roles_with_their_own_code_get_them(local, project, keys):
    sweep = local.run(READS + " # ${{ params.x }}", sweep={"params": {"x": [1, 2]}}, **keys)
    assert [trial["state"] for trial in sweep.info()["jobs"]] == ["succeeded"] * 2
    local.run(roles={"own": {"command": READS, "code": str(project)}, "bare": {"command": READS}}, **keys)
    service = local.submit(f"{READS} && echo read; sleep 600", service={"drain": 0}, ports=["web"], **keys)
    printed(local.client.job(eventually(lambda: service.info()["jobs"], "a replica")[0]["id"]), "read")


def test_a_workflow_passes_outputs_on_and_its_forks_keep_the_inputs(local, keys):
    jobs = {
        "make": {"command": f"{READS} && echo made > $ROTA_OUTPUT_DIR/model"},
        "use": {
            "command": f"{READS} && grep made base/model",
            "needs": "make",
            "inputs": {"base": "job:make"},
        },
    }
    finished(fork := local.run(jobs=jobs, **keys).fork(reuse=["make"]))
    finished(fork.fork())


def test_another_jobs_outputs_are_pinned_by_id(local):
    local.run("false", "failed", name="broken")
    with pytest.raises(rota.Conflict, match="is failed; name one that has succeeded"):
        local.submit("true", inputs={"base": "job:broken"})
    local.run("echo first > $ROTA_OUTPUT_DIR/model", name="pretrain")
    tuned = local.run("cat base/model", inputs={"base": "job:pretrain"})
    local.run("echo second > $ROTA_OUTPUT_DIR/model", name="pretrain")
    finished(again := tuned.clone())
    assert output(again) == output(tuned) == "first\n"


def test_a_sweep_and_a_clone_without_code_are_told_which_folder_they_run(local):
    with pytest.warns(match="its trials share one folder"):
        local.run("echo ${{ params.x }}", sweep={"params": {"x": [1]}})
    assert "as it is now" in local.cli("clone", local.run("true").id).stderr


@pytest.mark.slow
def test_an_uploaded_input_keeps_its_times_and_what_its_links_lead_to(team, project, tmp_path):
    (tmp_path / "blob").write_text("two")
    for name, target in {
        "inside": "a",
        "outside": "../../blob",
        "broken": "/no/such",
        "loop": tmp_path,
    }.items():
        (project / "data" / name).symlink_to(target)
    os.utime(project / "data/a", (1_000_000, 1_000_000))
    with pytest.warns(match="inputs.data") as told:
        job = team.alice.run(
            "cd data; cat *; readlink inside; date -r a +%s", inputs={"data": "project/data"}
        )
    assert output(job) == "oneonetwoa\n1000000\n"
    assert sorted(str(each.message).split("'")[1] for each in told) == ["broken", "loop", "outside"]


def test_knowing_a_hash_or_a_path_grants_nothing(team, tmp_path):
    (tmp_path / "private").write_bytes(content := os.urandom(8))
    team.alice.run("true", inputs={"data": "private"})
    known = hashlib.sha256(content).hexdigest()

    def post(person, path, body):
        return request(team, "POST", f"/api/v1{path}", body, Authorization=f"Bearer {person.token}")

    listing = json.dumps(["stdin", "file", 8, known]).encode() + b"\n\n"
    assert [post(each, "/trees/missing", {"contents": [known]})[1] for each in (team.alice, team.bob)] == [
        [],
        [known],
    ]
    assert post(team.bob, "/trees", listing)[0] == 422
    tree, spec = post(team.alice, "/trees", listing)[1]["digest"], {"command": "true", "inputs": {"a": "b"}}
    for given in ({"tree": tree}, {"path": str(tmp_path)}):
        assert post(team.bob, "/jobs", {"spec": spec, "inputs": {"b": given}, "workdir": "/"})[0] == 428
    assert post(team.bob, "/jobs", {"spec": {"command": "cat"}, "stdin": tree})[0] == 422
    hidden = team.submit("true", queue="careful")
    with pytest.raises(rota.NotFound):
        team.bob.submit("true", inputs={"base": f"job:{hidden.id}"})


@pytest.mark.slow
def test_another_users_clone_and_a_template_get_the_data_and_no_secret(team, project, keys):
    (project / "data/.env").write_text("KEY=hidden\n")
    command = "ls -A data/; echo ${TOKEN:-unset}"
    job = team.alice.run(command, **keys)
    assert output(job) == ".env\na\n***\n"
    (project / "job.yaml").write_text(json.dumps({"command": command} | keys))
    team.alice.cli("templates", "publish", "reads", project / "job.yaml")
    for start in (team.bob.client.job(job.id).clone, lambda: team.bob.client.submit("template:reads")):
        with pytest.warns(match="--env-file|private files of alice"):
            finished(theirs := start())
        assert output(theirs) == "a\nunset\n"
    assert team.bob.cli("run", "template:reads", "--env-file", project / "vars").stdout == "a\n***\n"
    team.alice.cli("run", "--name", "piped", "--", "true", input=b"password")
    assert "only alice can clone it" in team.bob.cli("clone", "piped", exits=2).stderr


def test_a_review_covers_a_stored_copy(team, project, keys):
    keys |= {"resources": {"gpu": 1}}
    first = team.submit(READS, queue="careful", **keys)
    (project / "data/a").write_text("changed")
    second = team.submit(READS, queue="careful", **keys)
    assert first.info()["approval"]["digest"] != second.info()["approval"]["digest"]
    team.rita.cli("approve", first.id)
    finished(first)
    with pytest.raises(rota.Conflict, match="send a copy with `--input data="):
        team.run("true", **keys).clone(overrides={"queue": "careful"})


def test_a_value_given_to_the_secret_flag_is_not_repeated(local):
    said = local.cli("run", "--secret", "TOKEN=hunter2", "--", "true", exits=2).stderr
    assert ("rota secret set TOKEN" in said, "hunter2" in said) == (True, False)
