"""Jobs that need another person's approval."""

import sqlite3
from contextlib import closing

import pytest

import rota
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.site import finished, output, reaches


@pytest.fixture
def people(team):
    set_queue(team, "lab", review="always")
    return Person(team, "alice", lab="admin"), Person(team, "rita", lab="reviewer")


@pytest.mark.slow
def test_the_code_that_was_approved_is_what_runs(people, tmp_path):
    alice, rita = people
    (tmp_path / "code").mkdir()
    (tmp_path / "code/run").write_text("echo as reviewed")
    job = alice.submit("sh run", code="code")
    (tmp_path / "code/run").write_text("echo changed")
    assert "by: rita" in alice.cli("why", job.id).stdout
    assert ([each["id"] for each in rita.json("reviews")], alice.json("reviews")) == ([job.id], [])
    assert "nobody reviews their own job" in alice.cli("approve", job.id, exits=2).stderr
    assert "not the one you saw" in rita.cli("approve", job.id, "--digest", "zz", exits=2).stderr
    rita.cli("approve", job.id, "--note", "go on", "--digest", job.info()["approval"]["digest"][:16])
    finished(job)
    assert (output(job), rita.json("reviews")) == ("as reviewed\n", [])
    assert "approved by rita: go on" in alice.cli("show", job.id).stdout
    assert job.clone().state == "review"


@pytest.mark.slow
def test_a_rejected_job_fails_with_the_note_and_stays_so(people):
    alice, rita = people
    job = alice.submit("true")
    rita.cli("reject", job.id, "-m", "too early")
    assert (finished(job, "failed")["reason"], job.info()["attempt"]) == ("rejected by rita: too early", 0)
    rita.cli("approve", job.id, exits=2)


def test_pausing_and_resuming_is_no_way_round(people):
    job = people[0].submit("true")
    with pytest.raises(rota.Conflict):
        job.pause()
    job.resume()
    assert job.state == "review"


def test_the_owners_own_job_needs_another_person_too(team, people):
    job = team.submit("echo $PWD", queue="lab")
    with pytest.raises(rota.Forbidden):
        job.approve()
    people[1].client.job(job.id).approve()
    finished(job)
    assert output(job).startswith(f"{team.home.path}/jobs/")


def test_a_job_that_was_changed_in_the_database_does_not_run(team, people):
    alice, rita = people
    job = alice.submit("echo reviewed")
    with closing(sqlite3.connect(team.home.database)) as database, database:
        database.execute("UPDATE submissions SET spec = replace(spec, 'reviewed', 'other')")
    rita.client.job(job.id).approve()
    assert "no longer the job that was approved" in finished(job, "failed")["reason"]


@pytest.mark.slow
def test_only_what_takes_a_user_past_the_limit_is_reviewed(team):
    set_queue(team, "lab", review_above_gpus=2)
    alice, bob = (Person(team, name, lab="member") for name in ("alice", "bob"))
    spec = {"command": "sleep 600", "resources": {"gpu": 1}}
    first, second, third = alice.client.submit_many([spec] * 3)
    for job in (first, second, bob.submit(**spec), alice.submit("sleep 600")):
        reaches(job, "running")
    assert third.reason.endswith("it takes alice to 3 GPUs in the queue lab, which allows 2 without one")
    first.cancel()
    first.wait()
    reaches(alice.submit(**spec), "running")


@pytest.mark.slow
def test_a_job_is_approved_by_its_id_and_never_by_its_name(team, people):
    alice, rita = people
    seen = alice.submit("true")
    other = alice.submit("true", name=seen.id[:4])
    assert "approve by id" in rita.cli("approve", seen.id[:4], exits=2).stderr
    # With enough tries, an owner gets a job whose id starts as its name does.
    with closing(sqlite3.connect(team.home.database)) as database, database:
        database.execute("UPDATE jobs SET name = ? WHERE id = ?", (other.id[:4], other.id))
    for who in (rita, team):
        status, error = request(who, "POST", f"/api/v1/jobs/{other.id[:4]}/approve")
        assert (status, "approve by id" in error["message"]) == (422, True)
    assert (seen.state, other.state) == ("review", "review")
    assert call(rita, "POST", f"/jobs/{seen.id[:-1]}/approve")["id"] == seen.id
