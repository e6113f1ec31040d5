"""A review shows all that a job starts with, and compares it with the last approved job."""

import json

import pytest

import rota
from tests.support.files import contents, with_code
from tests.support.people import Person, set_queue
from tests.support.site import finished, output

pytestmark = pytest.mark.slow


@pytest.fixture
def people(team):
    set_queue(team, "lab", review="always")
    set_queue(team, "free")
    return Person(team, "alice", lab="member", free="member"), Person(team, "rita", lab="reviewer")


def changes(reader, job_id):
    """Returns the lines of each change but the spec's, without the headers and the context."""
    dossier = reader.client.job(job_id).review()
    assert "MARK" not in json.dumps(dossier)
    return {
        each["path"]: [line for line in each["lines"] if line[0] not in "@ "]
        for each in dossier["changes"]
        if each["part"] != "spec"
    }


def test_inputs_piped_input_and_variables_are_shown_and_compared(team, people, tmp_path):
    (alice, rita), viewer = people, Person(team, "vera", lab="viewer")

    def submit(piped=b"print(1)"):
        flags = ["--queue", "lab", "--input", "lib=lib", "--input", "cfg=prod.env", "--env-file", "vars"]
        said = alice.cli("run", "-d", "--stdin", *flags, "--", "true", input=piped)
        assert "its reviewers can read its piped input" in said.stderr
        return said.stdout.strip()

    with_code(tmp_path, {"m.py": "one", ".env": "A=MARK1", "copy": "A=MARK1"}, "lib")
    with_code(tmp_path, {"prod.env": "B=MARK2", "vars": "PYTHONSTARTUP=MARK3\nSAME=MARK4"}, ".")
    seen = changes(rita, first := submit())
    assert (seen.pop("stdin"), seen.pop("inputs/lib/m.py")) == (["+print(1)"], ["+one"])
    assert {path: lines[0][:8] for path, lines in seen.items()} == dict.fromkeys(
        ["inputs/cfg", "inputs/lib/.env", "inputs/lib/copy"], "(private"
    )
    rita.cli("download", first, "got", "--inputs")
    assert contents(tmp_path / "got") == {"stdin": "print(1)", "inputs/lib/m.py": "one"}
    assert len(alice.client.job(first).files("inputs")) == 5
    assert "print(1)" not in json.dumps(viewer.client.job(first).review())
    with pytest.raises(rota.Forbidden):
        viewer.client.job(first).files("inputs")
    rita.client.job(first).approve()
    assert "Nothing has changed" in rita.cli("review", submit()).stdout

    with_code(tmp_path, {"m.py": "two"} | {f"data/{n}.csv": str(n) for n in range(300)}, "lib")
    (tmp_path / "vars").write_text("PYTHONSTARTUP=MARK5\nSAME=MARK4\nLD_PRELOAD=MARK6")
    seen = changes(rita, second := submit(b"print(2)"))
    assert (seen["stdin"], seen["inputs/lib/m.py"]) == (["-print(1)", "+print(2)"], ["-one", "+two"])
    assert seen["inputs/lib"][0].startswith("(not shown: 235 more files")
    assert ("its value differs" in seen["PYTHONSTARTUP"][0], "SAME" in seen) == (True, False)
    shown = rita.cli("review", second)
    assert "+names in the env file: [LD_PRELOAD, PYTHONSTARTUP, SAME]" in shown.stdout
    assert ("Piped input: stdin (changed)" in shown.stdout, "--inputs`" in shown.stderr) == (True, True)


def test_a_clone_that_resumes_is_shown_with_the_files_that_it_takes_over(people, tmp_path):
    alice, rita = people
    script = "echo 'echo rewritten' >run; cp .env leak; cd $ROTA_CHECKPOINT_DIR; echo 7 >step; "
    with_code(tmp_path, {"run": script + "head -c 2000000 /dev/zero >big", ".env": "A=MARK"})
    source = alice.run("sh run", code="code", queue="free")
    plain = source.clone(overrides={"queue": "lab"})
    rita.client.job(plain.id).approve()
    clone = source.clone(resume=True, overrides={"queue": "lab"})
    seen = changes(rita, clone.id)
    assert (seen["resumed/run"], seen["checkpoints/step"]) == (["+echo rewritten"], ["+7"])
    assert (seen["resumed/leak"][0][:8], "--checkpoints" in seen["checkpoints/big"][0]) == ("(private", True)
    warning = rita.client.job(clone.id).review()["warnings"][0]
    assert (source.id in warning, "take the place of 'run'" in warning) == (True, True)
    rita.client.job(clone.id).approve()
    finished(clone)
    assert output(clone) == "rewritten\n"
    again = source.clone(resume=True, overrides={"queue": "lab"})
    assert list(changes(rita, again.id)) == ["checkpoints/big"]
    # A file that the clone's own `outputs` leave out is neither shown nor run.
    narrow = source.clone(resume=True, overrides={"queue": "lab", "outputs": ["*", "!run"]})
    assert changes(rita, narrow.id)["resumed/run"] == ["-echo rewritten"]
    rita.client.job(narrow.id).approve()
    finished(narrow)
    assert output(narrow) == ""


def test_what_other_jobs_wrote_is_shown_without_their_private_files(people, tmp_path):
    alice, rita = people
    with_code(tmp_path, {".env": "A=MARK"})
    source = alice.run("echo new >m.py; cp .env leak", code="code", queue="free")
    reader = alice.submit("true", queue="lab", inputs={"lib": f"job:{source.id}"})
    service = alice.submit("true", queue="lab", service={"model": source.id}, ports=["http"])
    for job, path in ((reader, "inputs/lib"), (service, "model")):
        assert changes(rita, job.id)[f"{path}/m.py"] == ["+new"]
        assert [each["job"] for each in rita.client.job(job.id).review()["given"]] == [source.id]

    alice.client.set_secret("KEY", "MARK1")
    steps = {"a": {"command": "echo made >$ROTA_OUTPUT_DIR/x.sh", "queue": "free"}}
    steps["b"] = {"command": "sh $ROTA_INPUT_DIR/a/x.sh", "needs": ["a"], "queue": "lab", "secrets": ["KEY"]}
    workflow = alice.submit(jobs=steps)
    rita.client.job(workflow.info()["jobs"][-1]["id"]).approve()
    finished(workflow, "failed")
    alice.client.set_secret("KEY", "MARK2")
    fork = alice.cli("fork", workflow.id, "--reuse", "a").stdout.strip()
    seen = changes(rita, alice.client.job(fork).info()["jobs"][-1]["id"])
    assert (seen["jobs/a/x.sh"], "stored again" in seen["KEY"][0]) == (["+made"], True)
    steps["a"]["queue"] = "lab"
    assert "has not ended" in changes(rita, alice.submit(jobs=steps).info()["jobs"][-1]["id"])["jobs/a"][0]
