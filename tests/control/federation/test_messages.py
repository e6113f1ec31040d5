"""Letters that come early or late, or that cannot be applied, and the answers that they get."""

import asyncio
import json
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from rota.lifecycle.model import new_id
from tests.support.impostor import Impostor, offer
from tests.support.people import call
from tests.support.site import finished
from tests.support.sites import bind, recorded, refusals, variables_of
from tests.support.waiting import eventually


def test_a_letter_that_cannot_be_applied_holds_up_no_other(north, peer):
    bind(north, "lr", 0.1, "peer_writable", project=peer.name, min=0, max=1)
    with closing(sqlite3.connect(north.home.database)) as database:
        database.execute(
            f"CREATE TRIGGER {peer.name} BEFORE INSERT ON jobs WHEN NEW.name = '{peer.name}' "
            "BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    bodies = {
        f"offer/{new_id()}": offer(peer, {"name": peer.name}),
        f"write/{peer.name}/lr": {"project": peer.name, "name": "lr", "value": 0.5},
    }
    letters = [
        {"seq": seq, "topic": topic, "body": json.dumps(body)}
        for seq, (topic, body) in enumerate(bodies.items(), time.time_ns() // 1000)
    ]
    assert peer.ask(kind="post", letters=letters)["received"] == letters[-1]["seq"]
    assert "could not be applied" in refusals(north)[0]
    assert variables_of(north, north, peer.name) == {"lr": 0.5}
    assert "IntegrityError" in north.home.server_log.read_text()
    north.home.server_log.write_text("")


def test_a_site_that_is_invited_again_before_it_hears_of_its_removal_says_that_it_is_in(north, peer):
    name = f"{peer.name}-hosted"
    member_list = {"project": name, "description": None, "sites": {"north": None}}
    peer.post(f"roster/{name}", member_list)
    call(north, "POST", f"/projects/{name}/join", {})

    def last_sent():
        return call(north, "GET", f"/site/record?action=sent&peer={peer.name}")["entries"][0]

    before = last_sent()
    peer.post(f"roster/{name}", member_list)
    assert last_sent()["seq"] > before["seq"]
    assert json.loads(last_sent()["detail"])["has_joined"]


@pytest.mark.slow
def test_letters_that_are_ahead_of_the_hosts_roster_wait_for_it(north, peer):
    name, guest, stranger = f"{peer.name}-hosted", *(Impostor(north, peer.name + x).join() for x in "gs")
    membership = {"project": name, "has_joined": True, "variables": {}}

    def member_list(**sites):
        descriptors = {site: descriptor and descriptor.model_dump() for site, descriptor in sites.items()}
        return {"project": name, "description": None, "sites": descriptors}

    peer.post(f"roster/{name}", member_list(north=None))
    call(north, "POST", f"/projects/{name}/join", {})
    bind(north, "lr", 0.1, "peer_writable", project=name, min=0, max=1)
    # The host has yet to hear that north has joined.
    peer.post(f"roster/{name}", member_list(north=None, **{guest.name: guest.identity.descriptor}))
    assert recorded(north, guest, "sent") == []

    for site in (guest, stranger):
        site.post(f"membership/{name}", membership)
    guest.post(f"offer/{(job_id := new_id())}", offer(guest, project=name))
    guest.post(f"order/{job_id}", {"step": "end", "verdict": "cancelled"})
    guest.post(f"write/{name}/lr", {"project": name, "name": "lr", "value": 0.5})
    whole = member_list(north=peer.descriptor, **{guest.name: guest.identity.descriptor})
    peer.post(f"roster/{name}", whole)
    assert recorded(north, guest, "refused") == recorded(north, stranger, "refused") == []
    finished(north.client.job(job_id), "cancelled")
    assert variables_of(north, north, name) == {"lr": 0.5}

    asked = next(each for each in recorded(north, peer, "sent") if each["subject"] == f"question/{name}")
    peer.post(f"answer/{name}", json.loads(asked["detail"]) | {"roster": whole})
    assert [each["detail"][:14] for each in recorded(north, stranger, "refused")] == ["not_in_project"]
    for site in (guest, stranger):
        call(north, "DELETE", f"/peers/{site.name}")


@pytest.fixture
def waiting(north, peer):
    """A stranger whose offer waits for `peer`, which hosts the project and never answers."""
    name, stranger = f"{peer.name}-hosted", Impostor(north, f"{peer.name}s").join()
    peer.post(f"roster/{name}", {"project": name, "description": None, "sites": {"north": None}})
    call(north, "POST", f"/projects/{name}/join", {})
    stranger.post(topic := f"offer/{new_id()}", offer(stranger, project=name))
    assert recorded(north, stranger, "refused") == []
    yield SimpleNamespace(project=name, sender=stranger, topic=topic)
    call(north, "DELETE", f"/peers/{stranger.name}")


@pytest.mark.parametrize("event", ["the host is revoked", "the project is removed", "an hour passes"])
def test_a_letter_does_not_wait_for_an_answer_that_will_not_come(north, peer, waiting, event):
    if event == "the host is revoked":
        call(north, "DELETE", f"/peers/{peer.name}")
    elif event == "the project is removed":
        call(north, "DELETE", f"/projects/{waiting.project}")
    else:
        with closing(sqlite3.connect(north.home.database)) as database, database:
            database.execute("UPDATE peer_deferred SET at = at - 3600")
        peer.ask(kind="post")
    eventually(lambda: recorded(north, waiting.sender, "refused"))
    assert recorded(north, waiting.sender, "sent")[0]["subject"] == waiting.topic.replace("offer", "report")


@pytest.mark.slow
@pytest.mark.parametrize(("batches", "each", "padding"), [(10, 100, 0), (8, 2, 1024**2)])
def test_only_so_many_early_letters_and_bytes_are_kept(north, waiting, batches, each, padding):
    body = json.dumps({"project": waiting.project, "name": "lr", "value": 1}).ljust(padding)
    for _ in range(batches):
        assert recorded(north, waiting.sender, "refused") == []
        first = time.time_ns() // 1000
        letters = [{"seq": first + number, "topic": "write/lr", "body": body} for number in range(each)]
        assert waiting.sender.ask(kind="post", letters=letters)["received"] == letters[-1]["seq"]
    assert [entry["subject"] for entry in recorded(north, waiting.sender, "refused")] == [waiting.topic]


def test_the_host_answers_its_guests_with_the_roster(north, peer):
    peer.post(f"question/{peer.name}", {"project": peer.name, "number": 7})
    answer = json.loads(recorded(north, peer, "sent")[0]["detail"])
    assert (answer["number"], list(answer["roster"]["sites"])) == (7, [peer.name])
    peer.post("question/study", {"project": "study", "number": 8})
    assert recorded(north, peer, "refused")[0]["subject"] == "question/study"


@pytest.mark.parametrize("parting", ["the peer is taken out", "the project is removed"])
def test_letters_that_cross_a_parting_are_turned_down_without_blame(north, peer, parting):
    third = Impostor(north, f"{peer.name}b").join()
    call(north, "PATCH", f"/projects/{peer.name}", {"add_sites": [third.name]})
    third.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    if parting == "the peer is taken out":
        call(north, "PATCH", f"/projects/{peer.name}", {"remove_sites": [peer.name]})
    else:
        call(north, "DELETE", f"/projects/{peer.name}")
    peer.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    peer.post(f"offer/{(job_id := new_id())}", offer(peer))
    third.post(f"offer/{new_id()}", offer(third, others=[peer.name], project=peer.name))
    with pytest.raises(ConnectionError):
        peer.ask(kind="relay", to=third.name)
    assert recorded(north, peer, "refused") == recorded(north, third, "refused") == []
    assert [len(recorded(north, site, "late")) for site in (peer, third)] == [2, 1]
    assert recorded(north, peer, "sent")[0]["subject"] == f"report/{job_id}"
    call(north, "DELETE", f"/peers/{third.name}")


def test_an_offer_that_is_turned_down_is_answered_at_once(peer):
    streams, topics = asyncio.Queue(), []

    async def offer_and_listen(link):
        async def until_told(kind):
            while not any(topic.startswith(kind) for topic in topics):
                with await streams.get() as stream:
                    batch = await stream.receive()
                    topics.extend(each["topic"] for each in batch["letters"])
                    received = max((each["seq"] for each in batch["letters"]), default=0)
                    await stream.send({"received": received, "witnessed": batch["head"]})

        await until_told("roster/")
        body = json.dumps(offer(peer, project="study"))
        letter = {"seq": time.time_ns() // 1000, "topic": f"offer/{new_id()}", "body": body}
        with link.open() as stream:
            await stream.ask({"kind": "post", "letters": [letter]})
        await asyncio.wait_for(until_told("report/"), 20)

    peer.on_a_link(offer_and_listen, on_stream=streams.put_nowait)
