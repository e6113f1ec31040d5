"""Actions on all the jobs that pass some filters, from the API, the SDK and the command line."""

import os
import pty

import pytest

import rota
from rota.client.bulk import Selection
from rota.control.jobs.bulk import MAX_JOBS_PER_TRANSACTION
from tests.support.flows import states_of
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.site import Site, reaches
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), {"local": {"cpu": 1, "trusted_users": True}})
    set_queue(site, "lab")
    yield site
    site.close()


@pytest.fixture
def site(shared_site):
    """One job fills this site, so all others stay queued."""
    reaches(shared_site.submit("sleep 600", name="blocker"), "running")
    yield shared_site
    shared_site.client.cancel(owner="*")
    shared_site.drain()


def submit(client, *names, **keys):
    return client.submit_many({"name": name, "command": "true"} | keys for name in names)


def test_more_jobs_than_one_transaction_takes_are_each_cancelled_as_a_single_one_is(site):
    count = 2 * MAX_JOBS_PER_TRANSACTION + 1
    *chosen, spared = submit(site.client, *(f"many-{at}" for at in range(count)), "spared")

    told = site.cli("cancel", "--state", "queued", "--name", "many*", "--yes").stderr

    assert f"cancelled {count} jobs" in told
    assert site.client.counts(name="many*") == {"cancelled": count}
    assert spared.info()["state"] == "queued"
    assert [event["kind"] for event in chosen[0].info()["events"]] == ["submitted", "cancelled"]
    entries = site.json("audit", "--limit", count)
    assert {(each["action"], each["target"]) for each in entries} == {
        ("job.cancel", job.id) for job in chosen
    }


def test_nothing_is_done_without_a_filter_or_without_an_answer(site):
    (job,) = submit(site.client, "careful")

    assert "give the ids of jobs, or the filters" in site.cli("cancel", "--yes", exits=2).stderr
    assert "not both" in site.cli("rm", job.id, "--name", "careful", exits=2).stderr
    told = site.cli("cancel", "--name", "careful", input=b"y\n", exits=2).stderr
    assert "would cancel 1 job" in told
    assert "--yes" in told
    assert "no job to cancel matches" in site.cli("cancel", "--name", "", "--yes").stderr
    with pytest.raises(rota.InvalidInput, match="say which jobs"):
        site.client.cancel()
    with pytest.raises(rota.InvalidInput, match="unknown query parameter"):
        site.client.cancel(name="careful", stat="paused")
    assert request(site, "POST", "/api/v1/bulk/cancel", {})[0] == 422
    assert call(site, "POST", "/bulk/cancel", {"ids": []})["changed"] == []
    assert job.info()["state"] == "queued"


@pytest.mark.parametrize(("answer", "state"), [(b"y\n", "paused"), (b"\n", "queued")])
def test_the_question_counts_the_jobs_and_covers_no_later_one(site, answer, state):
    asked_about = submit(site.client, "asked", "asked")
    keyboard, terminal = pty.openpty()
    with site.start_cli("pause", "--name", "asked", stdin=terminal) as process:
        question = b""
        while not question.endswith(b"]:"):
            question += process.stderr.read(1) or pytest.fail(question.decode())
        (later,) = submit(site.client, "asked")
        os.write(keyboard, answer)
        process.wait(PATIENCE)
    for each in (keyboard, terminal):
        os.close(each)

    assert b"Pause 2 jobs?" in question
    assert [job.info()["state"] for job in (*asked_about, later)] == [state, state, "queued"]


def test_a_job_that_has_left_the_filter_since_the_question_is_left_alone(site):
    stays, leaves = submit(site.client, "moving", "moving")
    selection = Selection(site.client._transport, "cancel", {"state": "queued", "name": "moving"})
    leaves.pause()

    result = selection.apply()

    assert (result["changed"], result["unmatched"]) == ([stays.id], [leaves.id])
    assert site.client.resume(name="moving")["changed"] == [leaves.id]


def test_a_job_that_refuses_is_reported_and_the_rest_go_on(site):
    first, still_open, last = submit(site.client, "mixed", "mixed", "mixed")
    first.cancel()
    last.cancel()

    told = site.cli("rm", "--name", "mixed", "--yes", exits=2).stderr

    assert f"job {still_open.id} is queued" in told
    assert "removed 2 jobs; 1 could not be removed" in told
    assert site.client.remove(name="mixed", force=True)["changed"] == [still_open.id]
    assert call(site, "POST", "/bulk/restore", {"ids": [last.id]})["changed"] == [last.id]
    assert site.cli("rm", "--purge", "--removed", "--name", "mixed", "--yes").stderr.count("purged") == 2
    assert site.client.counts(name="mixed") == {"cancelled": 1}


def test_filters_choose_ones_own_jobs_and_each_job_needs_its_permission(site):
    ada, bob = Person(site, "ada", lab="member"), Person(site, "bob", lab="member")
    boss, outsider = Person(site, "boss", lab="admin"), Person(site, "outsider")
    (of_ada,), (of_bob,) = submit(ada.client, "team"), submit(bob.client, "team")

    assert site.client.pause(name="team")["changed"] == []
    assert ada.client.pause(name="team")["changed"] == [of_ada.id]
    result = ada.client.cancel(name="team", owner="*")
    assert result["changed"] == [of_ada.id]
    assert [(each["id"], each["code"]) for each in result["refused"]] == [(of_bob.id, "forbidden")]
    (entry,) = site.json("audit", "--limit", 1)
    assert (entry["user"], entry["target"], entry["allowed"]) == ("ada", of_bob.id, False)
    unseen = outsider.client._transport.call("POST", "/bulk/cancel", {"ids": [of_bob.id]})
    assert unseen["unmatched"] == [of_bob.id]
    assert boss.client.cancel(owner="bob")["changed"] == [of_bob.id]


def test_the_jobs_that_need_a_cancelled_one_are_skipped(site):
    steps = {"first": {"command": "true"}, "second": {"command": "true", "needs": ["first"]}}
    workflow = site.client.submit({"jobs": steps})
    eventually(lambda: states_of(workflow)["first"] == "queued")

    site.cli("cancel", "--within", workflow.id, "--state", "queued", "--yes")

    workflow.wait(PATIENCE)
    assert states_of(workflow) == {"first": "cancelled", "second": "skipped"}


def test_a_dict_of_labels_matches_their_values_and_within_takes_a_name(site):
    (ours,), (theirs,) = (submit(site.client, team, labels={"team": team}) for team in ("vision", "speech"))
    assert site.client.counts(label={"team": "speech"}) == {"queued": 1}
    assert site.client.cancel(label={"team": "vision"})["changed"] == [ours.id]
    assert theirs.state == "queued"

    site.client.submit({"name": "by-name", "jobs": {"only": {"command": "true"}}})
    assert len(site.client.pause(within="by-name")["changed"]) == 1
    with pytest.raises(rota.NotFound):
        site.client.cancel(within="by-naem")


def test_filters_neither_start_a_manual_job_nor_stop_a_clean_up(site):
    steps = {
        "train": {"command": "true"},
        "deploy": {"command": "true", "manual": True},
        "tidy": {"command": "true", "needs": ["train"], "when": "always"},
    }
    workflow = site.client.submit({"name": "careful", "jobs": steps})
    assert site.client.resume(within=workflow.id)["changed"] == []
    assert states_of(workflow)["deploy"] == "paused"

    assert site.client.cancel(name="careful")["changed"] == [workflow.id]
    eventually(lambda: states_of(workflow)["tidy"] == "queued")
    assert site.client.cancel(name="careful")["unchanged"] == [workflow.id]
    assert states_of(workflow)["tidy"] == "queued"
    workflow.cancel()
