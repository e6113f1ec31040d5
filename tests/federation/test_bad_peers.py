"""What a peer should not send is refused, and recorded."""

import asyncio
import json
import os
import sqlite3
import ssl
import time
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from rota.federation import handshake
from rota.federation.identity import Identity, issue
from rota.federation.link import Refusal
from rota.lifecycle.model import new_id
from tests.support.impostor import Impostor
from tests.support.people import call
from tests.support.site import finished, printed, reaches
from tests.support.sites import approve, bind, part_at, peer_of, project_of, refusals, variables_of
from tests.support.waiting import eventually


@pytest.fixture
def north(trio):
    return trio[0]


@pytest.fixture
def peer(north):
    """It has joined north, and a project of the same name as itself."""
    peer = Impostor(north, f"p{os.urandom(4).hex()}").join()
    call(north, "POST", f"/projects/{peer.name}", {"add_sites": [peer.name]})
    peer.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    yield peer
    call(north, "DELETE", f"/peers/{peer.name}")


def offer(peer, spec=None, others=(), **changes):
    role = {"sites": ["north", *others], "replicas": 1, "ports": {}, "helper": False}
    terms = {"roles": {"main": role}, "min_sites": 1 + len(others), "required_sites": [], "retries": 0}
    terms |= {"site_timeout": 30, "may_end_early": False}
    spec = {"name": "offered", "roles": {"main": {"command": "echo ran"}}} | (spec or {})
    return {"project": peer.name, "terms": terms, "spec": spec} | changes


def last_refusal(site):
    return refusals(site)[0].partition(":")[0]


def test_an_unknown_certificate_gets_no_link(north, peer):
    stranger = Impostor(north, "stranger")
    with pytest.raises(Refusal, match="unknown"):
        stranger.greet()
    assert "stranger is not a peer" in refusals(north)[0]
    with pytest.raises(ConnectionError):
        peer.ask(stranger.identity, kind="post")
    eventually(lambda: last_refusal(north) == "certificate")


def test_one_peer_cannot_speak_for_another(north, peer):
    own = peer.identity
    disguise = Identity.make(
        own, (own.server, own.client), name="east", domain="x", address=None, listen=None, is_brought=False
    )
    assert peer.ask(disguise, kind="post") == "certificate"
    peer.identity = disguise
    with pytest.raises(Refusal, match="unknown"):
        peer.greet()


def test_a_replaced_certificate_stops_working_at_once(north, peer):
    old = peer.identity

    async def rotate_meanwhile(link):
        peer.identity = old.with_credentials(issue("new"), is_brought=False)
        await asyncio.to_thread(peer.greet)
        return await link.is_closed.wait()

    assert peer.on_a_link(rotate_meanwhile)
    assert "received" in peer.ask(kind="post")
    peer.identity = old
    with pytest.raises(ConnectionError):
        peer.ask(kind="post")
    with pytest.raises(Refusal, match="certificate"):
        peer.greet()


@pytest.mark.parametrize(("old", "new"), [(b"\x0c\x04oddl", b"\x0c\x04od\xffl"), (b"\2\1\2", b"\2\1\7")])
def test_a_certificate_that_tls_cannot_load_makes_no_card(old, new):
    server, client = issue("oddl")
    spoilt = ssl.DER_cert_to_PEM_cert(ssl.PEM_cert_to_DER_cert(client.chain).replace(old, new, 1))
    credentials = server, SimpleNamespace(leaf=spoilt)
    with pytest.raises(ValidationError, match="its certificate cannot be read"):
        Identity.make(None, credentials, name="odd", domain="odd", address=None, listen=None, is_brought=True)


def test_an_expired_certificate_is_refused(north):
    peer = Impostor(north, "brief", timedelta(seconds=5)).join()

    def is_refused():
        try:
            return peer.ask(kind="post") == "expired"
        except ConnectionError:
            return True

    eventually(is_refused)
    eventually(lambda: "expired" in refusals(north)[0])
    with pytest.raises(Refusal, match="expired"):
        peer.greet()


def test_a_revoked_peer_is_refused(north, peer):
    call(north, "DELETE", f"/peers/{peer.name}")
    assert (peer.ask(kind="post"), last_refusal(north)) == ("revoked", "revoked")


def test_another_version_of_the_protocol_is_refused(north, peer, monkeypatch):
    monkeypatch.setattr(handshake, "PROTOCOLS", [2])
    assert peer.ask(kind="post") == "protocol"
    assert "speaks the protocols [2], and this site [1]" in refusals(north)[0]
    monkeypatch.setattr(handshake, "PROTOCOLS", [1, 2])
    assert "received" in peer.ask(kind="post", from_a_newer_rota=True)


def test_writes_keep_to_what_is_writable_and_take_effect_once(north, peer):
    bind(north, "data", "/scans", project=peer.name)
    bind(north, "rows", 5, "peer_readable", project=peer.name)
    bind(north, "lr", 0.1, "peer_writable", project=peer.name, min=0, max=1)

    def write(name, value, project=peer.name, seq=None):
        return peer.post(f"write/{project}/{name}", {"project": project, "name": name, "value": value}, seq)

    first = write("lr", 0.2)
    write("lr", 0.3)
    for arguments, code in [
        (("lr", 0.2, peer.name, first), "replayed"),
        (("data", "/etc"), "not_writable"),
        (("lr", 7), "out_of_bounds"),
        (("rows", 1), "not_writable"),
        (("lr", "0.5; id"), "out_of_bounds"),
        (("lr", 0.5, "study"), "not_in_project"),
        (("lr", float("nan")), "malformed"),
        (("lr", "x" * 1_100_000), "too_large"),
    ]:
        write(*arguments)
        assert last_refusal(north) == code
    assert variables_of(north, north, peer.name) == {"data": "/scans", "rows": 5, "lr": 0.3}
    assert north.json("audit", "--limit", 1)[0]["user"] == f"site:{peer.name}"


@pytest.mark.parametrize(
    ("start", "code"),
    [
        ((2**31).to_bytes(4), "too_large"),
        (b"\0\0\0\2[]", "malformed"),
        ((10**5).to_bytes(4) + b"[" * 10**5, "malformed"),
    ],
    ids=["oversized", "no object", "deep"],
)
def test_a_bad_message_is_refused_before_it_is_read_whole(north, peer, start, code):
    async def send(link):
        with link.open() as stream:
            await stream.write(start)
            return await stream.hear()

    assert (peer.on_a_link(send), last_refusal(north)) == ({"refused": code}, code)


def test_a_peer_has_no_say_in_others_projects_and_jobs(trio, peer, tmp_path):
    north, east, _ = trio
    (tmp_path / "code").mkdir()
    job = approve(north.submit("echo up; sleep 600", sites="north, east", ports=["rpc"], code="code"), east)
    printed(job, "up")
    job.share("logs")
    knock = {
        "kind": "tunnel",
        "job": job.id,
        "round": 0,
        "role": "main",
        "replica": 0,
        "name": "rpc",
        "offset": 0,
    }
    for request in (knock, {"kind": "code", "job": job.id}, {"kind": "read", "job": job.id, "what": "logs"}):
        assert peer.ask(**request) == "not_in_job"
    assert peer.ask(kind="relay", to="east") == "not_in_project"
    assert peer.ask(kind="exec", job=job.id) == "malformed"
    for topic, body, code in [
        (f"order/{job.id}", {"step": "end", "verdict": "failed"}, "not_in_job"),
        (f"order/{job.id}", {"step": "end"}, "malformed"),
        (f"offer/{new_id()}", offer(peer, project="study"), "not_in_project"),
        (f"report/{job.id}", {"stage": "out", "state": "failed"}, "not_in_job"),
        (f"offer/{job.id}", offer(peer), "id_taken"),
        (f"offer/{new_id()}", offer(peer, others=["east"]), "not_in_project"),
        ("offer/../../x", offer(peer), "malformed"),
        ("membership/study", {"project": "study", "has_joined": True, "variables": {}}, "not_in_project"),
        ("roster/study", {"project": "study", "description": None, "sites": {"north": None}}, "not_the_host"),
    ]:
        peer.post(topic, body)
        assert last_refusal(north) == code, topic
    assert (job.state, len(project_of(north)["sites"]), peer_of(east, peer.name)) == ("running", 3, {})


def test_a_partner_reaches_only_the_declared_ports_of_the_running_job(north, peer):
    role = {"command": "exec python -m http.server --bind 127.0.0.1 $ROTA_PORT_WEB", "ports": ["web", "own"]}
    proposal, job_id = offer(peer, {"roles": {"main": role}}, [peer.name]), new_id()
    proposal["terms"]["roles"]["main"]["ports"] = {"web": 1}
    peer.post(f"offer/{job_id}", proposal)
    job = north.client.job(job_id)
    reaches(job, "review").approve()
    peer.post(f"order/{job_id}", {"step": "reserve"})
    reaches(job, "starting")
    peer.post(f"order/{job_id}", {"step": "start", "sites": ["north"]})
    assert last_refusal(north) == "against_terms"
    peer.post(f"order/{job_id}", {"step": "start", "sites": ["north", peer.name]})
    knock = {
        "kind": "tunnel",
        "job": job_id,
        "round": 0,
        "role": "main",
        "replica": 0,
        "name": "web",
        "offset": 0,
    }
    assert peer.ask(**knock) == {}
    for change in ({"offset": 1}, {"offset": -1}, {"name": "own"}, {"replica": 1}):
        assert peer.ask(**knock | change) == "no_such_port"

    async def withdraw_meanwhile(link):
        with link.open() as stream:
            await stream.ask(knock)
            await asyncio.to_thread(job.cancel)
            return await stream.read()

    for attempt in (lambda: peer.on_a_link(withdraw_meanwhile), lambda: peer.ask(**knock)):
        with pytest.raises(ConnectionError):
            attempt()


def test_orders_do_not_stand_in_for_an_approval(north, peer):
    peer.post(f"offer/{(job_id := new_id())}", offer(peer))
    job = reaches(north.client.job(job_id), "review")
    for order in (
        {"step": "reserve"},
        {"step": "start", "sites": ["north"]},
        {"step": "end", "verdict": "cancelled"},
    ):
        peer.post(f"order/{job_id}", order)
    assert finished(job, "cancelled")["attempt"] == 0


@pytest.mark.parametrize(
    ("spec", "changes", "words"),
    [
        ({"queue": "urgent", "priority": 9}, {}, "may not set 'priority', 'queue'"),
        ({"roles": {"other": {"command": "x"}}}, {}, "its roles must be main"),
        ({"roles": {"main": {"command": "x", "replicas": 9}}}, {}, "must have 1 replicas"),
        ({"roles": {"main": {"command": "x", "sites": "east"}}}, {}, "names no `sites`"),
        ({"roles": 7}, {}, "roles: expected a mapping"),
        ({}, {"code": "0" * 64}, "do not go together"),
        ({"params": {"data": "/etc"}}, {"template": "side"}, "that peers may not write"),
        ({"params": {"lr": 9}}, {}, "lr: expected at most 1"),
    ],
)
def test_a_bad_offer_fails_here_with_its_cause(north, peer, spec, changes, words):
    bind(north, "lr", 0.1, "peer_writable", project=peer.name, min=0, max=1)
    peer.post(f"offer/{(job_id := new_id())}", offer(peer, spec, **changes))
    assert words in finished(north.client.job(job_id), "failed")["reason"]
    assert words in refusals(north)[0]


def test_a_digest_or_an_id_gives_no_access_to_this_sites_files(trio, peer, tmp_path):
    north, east, _ = trio
    (tmp_path / "code").mkdir()
    (tmp_path / "code/private").write_text("ours")
    own = approve(east.submit("touch $ROTA_OUTPUT_DIR/x", name="own", code="code", sites="north"), north)
    digest = finished(part_at(north, own))["code"]
    peer.post(f"offer/{(job_id := new_id())}", offer(peer, {"code": "."}, code=digest))
    assert "has not come" in north.cli("download", job_id, "out", "--code", exits=2).stderr
    assert "waits for no review" in north.cli("approve", job_id, exits=2).stderr
    peer.post(f"offer/{(job_id := new_id())}", offer(peer, workflow=new_id(), sources={"own": own.id}))
    assert "of which this site has no part" in finished(north.client.job(job_id), "failed")["reason"]


@pytest.mark.parametrize("in_a_workflow", [True, False])
def test_a_job_that_did_not_run_does_not_free_those_after_it(north, peer, in_a_workflow):
    first, second, workflow = new_id(), new_id(), new_id() if in_a_workflow else None
    peer.post(f"offer/{first}", offer(peer, {"name": "anonymise"}, workflow=workflow))
    peer.post(f"offer/{second}", offer(peer, workflow=workflow, sources={"anonymise": first}))
    for job_id in (first, second):
        reaches(north.client.job(job_id), "review").approve()
    peer.post(f"order/{second}", {"step": "reserve", "is_released": True})
    peer.post(f"order/{first}", {"step": "end", "verdict": "succeeded", "sites": ["north"]})
    assert last_refusal(north) == "against_terms"
    assert finished(north.client.job(second), "skipped")["reason"] == "anonymise did not succeed at this site"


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


def test_a_refused_offer_takes_little_room(north, peer):
    nested = json.loads("[" * 150 + ",".join("0" * 20_000) + "]" * 150)
    peer.post(f"offer/{(job_id := new_id())}", offer(peer, {"params": {"x": nested}}))
    finished(north.client.job(job_id), "failed")
    with closing(sqlite3.connect(north.home.database)) as database:
        (size,) = database.execute("SELECT length(source) FROM submissions ORDER BY job DESC").fetchone()
    assert size < 20_000


def test_a_standing_approval_does_not_pass_to_another_key_of_the_same_name(north, peer):
    def offered(site):
        call(north, "PATCH", f"/projects/{site.name}", {"add_sites": [site.name]})
        site.post(f"membership/{site.name}", {"project": site.name, "has_joined": True, "variables": {}})
        site.post(f"offer/{(job_id := new_id())}", offer(site))
        return north.client.job(job_id)

    reaches(offered(peer), "review").approve(standing=True)
    peer.identity = peer.identity.with_credentials(issue("new"), is_brought=False)
    peer.greet()
    assert offered(peer).review()["approval"]["verdict"] == "approved"
    call(north, "DELETE", f"/peers/{peer.name}")
    heir = Impostor(north, peer.name).join()
    heir.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    assert recorded(north, heir, "late") == []
    dossier = offered(heir).review()
    assert dossier["approval"]["verdict"] == "pending"
    assert heir.identity.card.fingerprint in dossier["covered"]


def test_revoking_a_site_ends_other_sites_jobs_that_need_it(north, peer):
    third = Impostor(north, f"{peer.name}b").join()
    call(north, "PATCH", f"/projects/{peer.name}", {"add_sites": [third.name]})
    third.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    peer.post(f"offer/{(job_id := new_id())}", offer(peer, others=[third.name]))
    job = reaches(north.client.job(job_id), "review")
    call(north, "DELETE", f"/peers/{third.name}")
    assert finished(job, "cancelled")["reason"].endswith(f"revoked {third.name}")


def test_a_site_that_is_invited_again_before_it_hears_of_its_removal_says_that_it_is_in(north, peer):
    name = f"{peer.name}-hosted"
    roster = {"project": name, "description": None, "sites": {"north": None}}
    peer.post(f"roster/{name}", roster)
    call(north, "POST", f"/projects/{name}/join", {})

    def last_sent():
        return call(north, "GET", f"/site/record?action=sent&peer={peer.name}")["entries"][0]

    before = last_sent()
    peer.post(f"roster/{name}", roster)
    assert last_sent()["seq"] > before["seq"]
    assert json.loads(last_sent()["detail"])["has_joined"]


def recorded(site, peer, action):
    return call(site, "GET", f"/site/record?action={action}&peer={peer.name}")["entries"]


def test_letters_that_are_ahead_of_the_hosts_roster_wait_for_it(north, peer):
    name, guest, stranger = f"{peer.name}-hosted", *(Impostor(north, peer.name + x).join() for x in "gs")
    membership = {"project": name, "has_joined": True, "variables": {}}

    def roster(**sites):
        cards = {site: card and card.model_dump() for site, card in sites.items()}
        return {"project": name, "description": None, "sites": cards}

    peer.post(f"roster/{name}", roster(north=None))
    call(north, "POST", f"/projects/{name}/join", {})
    bind(north, "lr", 0.1, "peer_writable", project=name, min=0, max=1)
    # The host has yet to hear that north has joined.
    peer.post(f"roster/{name}", roster(north=None, **{guest.name: guest.identity.card}))
    assert recorded(north, guest, "sent") == []

    for site in (guest, stranger):
        site.post(f"membership/{name}", membership)
    guest.post(f"offer/{(job_id := new_id())}", offer(guest, project=name))
    guest.post(f"order/{job_id}", {"step": "end", "verdict": "cancelled"})
    guest.post(f"write/{name}/lr", {"project": name, "name": "lr", "value": 0.5})
    whole = roster(north=peer.card, **{guest.name: guest.identity.card})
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
            database.execute("UPDATE early_letters SET at = at - 3600")
        peer.ask(kind="post")
    eventually(lambda: recorded(north, waiting.sender, "refused"))
    assert recorded(north, waiting.sender, "sent")[0]["subject"] == waiting.topic.replace("offer", "report")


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


def test_a_former_member_that_asks_for_results_is_refused_and_audited(north, peer):
    peer.post(f"offer/{(job_id := new_id())}", offer(peer))
    call(north, "PATCH", f"/projects/{peer.name}", {"remove_sites": [peer.name]})
    assert peer.ask(kind="read", job=job_id, what="logs") == "not_in_project"
    assert len(recorded(north, peer, "refused")) == 1


def test_an_offer_that_is_turned_down_is_answered_at_once(peer):
    streams, topics = asyncio.Queue(), []

    async def offer_and_listen(link):
        async def until_told(kind):
            while not any(topic.startswith(kind) for topic in topics):
                with await streams.get() as stream:
                    batch = await stream.hear()
                    topics.extend(each["topic"] for each in batch["letters"])
                    received = max((each["seq"] for each in batch["letters"]), default=0)
                    await stream.tell({"received": received, "witnessed": batch["head"]})

        await until_told("roster/")
        body = json.dumps(offer(peer, project="study"))
        letter = {"seq": time.time_ns() // 1000, "topic": f"offer/{new_id()}", "body": body}
        with link.open() as stream:
            await stream.ask({"kind": "post", "letters": [letter]})
        await asyncio.wait_for(until_told("report/"), 20)

    peer.on_a_link(offer_and_listen, on_stream=streams.put_nowait)
