"""A project's jobs wait in its queue, by whichever way they are submitted."""

import pytest

import rota
from tests.support.people import Person, call, set_queue
from tests.support.site import finished, output
from tests.support.sites import named

pytestmark = pytest.mark.slow


def test_no_way_of_submitting_leads_round_the_projects_queue(team):
    named(team, "north")
    set_queue(team, "strict", review="always")
    set_queue(team, "lax")
    alice = Person(team, "alice", strict="member", lax="member")
    call(team, "POST", "/projects/study", {"queue": "strict", "add_members": ["alice"]})
    team.client.set_secret("KEY", "terces", project="study")
    spec = {"command": "echo $KEY | rev", "project": "study", "sites": ["north"], "secrets": ["KEY"]}
    plain, lax = {"command": "true", "project": "study"}, {"queue": "lax"}
    job, workflow = alice.submit(**spec), alice.submit(project="study", jobs={"a": {"command": "true"}})
    call(alice, "POST", "/templates/count", {"spec": spec})
    for submit in [
        lambda: alice.submit(**spec, **lax),
        lambda: job.clone(overrides=lax),
        lambda: workflow.clone(overrides=lax),
        lambda: alice.submit("true", **lax).clone(overrides={"project": "study"}),
        lambda: alice.client.submit("template:count", overrides=lax),
        lambda: alice.client.submit_many([plain, plain | lax]),
        lambda: alice.submit(project="study", jobs={"a": {"command": "true"} | lax}),
        lambda: alice.submit(**plain, **lax, sweep={"params": {"lr": [1, 2]}}),
        lambda: alice.submit(**plain, **lax, service={}, ports=["http"]),
        lambda: team.submit(**spec, **lax),
    ]:
        with pytest.raises(rota.InvalidInput, match="jobs of the project study wait in its queue, strict"):
            submit()
    assert job.state == "review"
    team.client.job(job.id).approve()
    finished(job)
    assert output(job) == "secret\n"

    workflow.cancel()
    finished(workflow, "cancelled")
    assert "`rota project edit study --queue" in team.cli("queues", "rm", "strict", exits=2).stderr
    call(team, "PATCH", "/projects/study", {"queue": "default"})
    team.cli("queues", "rm", "strict")
    assert "has left 3 jobs" in team.cli("queues", "set", "strict", exits=2).stderr
    call(team, "PUT", "/queues/strict", {"adopt_jobs": True})
    set_queue(team, "default", review="always")
    assert "the project study" in team.cli("queues", "rm", "default", exits=2).stderr
    # A job that names no queue would otherwise go to the only one that she is a member of.
    with pytest.raises(rota.Forbidden, match="a member of the queue default"):
        alice.submit(**spec)

    call(team, "PATCH", "/projects/study", lax)
    assert finished(workflow.clone())["queue"] == "lax"
    call(team, "POST", "/nodes/local/drain")
    (held := alice.submit(**plain)).pause()
    set_queue(team, "third")
    call(team, "PUT", "/queues/third/members/alice/member")
    call(team, "PATCH", "/projects/study", {"queue": "third"})
    assert held.clone().info()["queue"] == "third"
    call(team, "PATCH", "/projects/study", {"remove_members": ["alice"]})
    with pytest.raises(rota.Forbidden, match="a member of the project study"):
        held.resume()


def test_a_job_in_a_project_is_told_whose_secrets_it_gets(team):
    named(team, "north")
    alice = Person(team, "alice", default="member")
    call(team, "POST", "/projects/study", {"add_members": ["alice"]})
    team.client.set_secret("KEY", "tcejorp", project="study")
    spec = {"command": "echo $KEY | rev", "project": "study", "secrets": ["KEY"]}
    with pytest.raises(rota.InvalidInput, match="set KEY`; a job with no `sites` gets your own secrets"):
        alice.submit(**spec)
    for name in ("KEY", "MINE"):
        alice.client.set_secret(name, "lanosrep")
    with pytest.warns(match="the project's KEY is not used; a job with no `sites` gets your own"):
        assert output(alice.run(**spec)) == "personal\n"
    with pytest.raises(rota.InvalidInput, match="--project study`; a federated job gets the secrets of"):
        alice.submit(**spec | {"secrets": ["MINE"], "sites": ["north"]})
