"""Actions on a service during an update, whose replicas need not be ready for that."""

import pytest

import rota
from tests.support.people import call, set_queue
from tests.support.services import serve, settles
from tests.support.site import finished, reaches
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def updating(site, name, **keys):
    return [serve(site, "sleep 600", name=name, **keys) for _ in range(2)]


def test_an_action_on_the_version_that_serves_reaches_its_update(local):
    first, update = versions = updating(local, "both")
    first.scale(2)
    assert [each["replicas"] for each in local.client.services()] == [2, 2]
    update.pause()
    for each in versions:
        reaches(each, "paused")
    first.resume()
    assert [each.state for each in versions] == ["running"] * 2
    first.cancel()
    for each in versions:
        finished(each, "cancelled")
    audited = {(each["action"], each["target"]) for each in local.json("audit", "--limit", 2)}
    assert audited == {("job.cancel", each.id) for each in versions}


def test_cancelling_the_update_by_its_id_says_that_it_abandons_only_that(local):
    first, update = updating(local, "abandoned")
    update.cancel()
    assert finished(update, "cancelled")["reason"].endswith(f"; rolled back to {first.id}")
    details = call(local, "GET", f"/jobs/{update.id}/service")
    assert (details["state"], details["current"], details["update"]) == ("running", first.id, None)
    assert [each["rolled_back"] for each in details["versions"]] == [True, False]
    with pytest.raises(rota.Conflict, match="no update to abandon"):
        local.client.job("abandoned").abandon_update()


def test_the_name_means_the_whole_service_in_the_sdk_and_in_commands(local):
    versions = updating(local, "named")
    assert "service named: " in local.cli("pause", "named").stderr
    local.client.job("named").cancel()
    for each in versions:
        finished(each, "cancelled")
    local.cli("rm", "named")
    assert local.client.counts(name="named") == {}
    local.cli("restore", "named")
    assert local.client.counts(name="named") == {"cancelled": 2}


def test_a_replaced_version_cannot_be_cancelled_in_place_of_the_service(local):
    first = serve(local, name="replaced")
    settles(first, 1)
    second = serve(local, name="replaced")
    finished(first)
    with pytest.raises(rota.Conflict, match=f"{second.id} serves in its place"):
        first.cancel()
    whole = local.client.job("replaced")
    with pytest.raises(rota.Conflict, match="cancel it first"):
        whole.remove()
    assert local.client.counts(name="replaced") == {"succeeded": 1, "running": 1}
    whole.purge(force=True)
    assert [local.client.counts(name="replaced", removed=each) for each in (False, True)] == [{}, {}]


def test_versions_with_more_replicas_than_a_transaction_takes_pause_together(fresh):
    set_queue(fresh, "narrow", ceiling={"cpu": 1})
    first = serve(fresh, "sleep 600", name="many", queue="narrow", replicas=120)
    eventually(lambda: len(first.info()["jobs"]) == 120)
    update = serve(fresh, "sleep 600", name="many", queue="narrow", replicas=120)
    eventually(lambda: update.info()["jobs"])
    update.pause()
    for each in (first, update):
        reaches(each, "paused")
        assert {job["state"] for job in each.info()["jobs"]} == {"paused"}
