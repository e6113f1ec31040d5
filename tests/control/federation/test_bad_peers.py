"""What a peer should not send is refused, and recorded."""

import asyncio
import json
import sqlite3
import ssl
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from rota.lifecycle.model import new_id
from rota.peering import handshake
from rota.peering.identity import Identity, issue
from rota.peering.multiplexer import Refusal
from tests.support.impostor import Impostor, offer
from tests.support.people import call
from tests.support.site import finished, printed, reaches
from tests.support.sites import approve, bind, part_at, peer_of, project_of, recorded, refusals, variables_of
from tests.support.waiting import eventually


def last_refusal(site):
    return refusals(site)[0].partition(":")[0]


@pytest.mark.slow
def test_an_unknown_certificate_gets_no_link(north, peer):
    stranger = Impostor(north, "stranger")
    with pytest.raises(Refusal, match="unknown"):
        stranger.greet()
    assert "stranger is not a peer" in refusals(north)[0]
    with pytest.raises(ConnectionError):
        peer.ask(stranger.identity, kind="post")
    eventually(lambda: last_refusal(north) == "certificate")


@pytest.mark.slow
def test_one_peer_cannot_speak_for_another(north, peer):
    own = peer.identity
    disguise = Identity.make(
        own, (own.server, own.client), name="east", domain="x", address=None, listen=None, is_external=False
    )
    assert peer.ask(disguise, kind="post") == "certificate"
    peer.identity = disguise
    with pytest.raises(Refusal, match="unknown"):
        peer.greet()


def test_a_replaced_certificate_stops_working_at_once(north, peer):
    old = peer.identity

    async def rotate_meanwhile(link):
        peer.identity = old.with_credentials(issue("new"), is_external=False)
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
        Identity.make(
            None, credentials, name="odd", domain="odd", address=None, listen=None, is_external=True
        )


@pytest.mark.slow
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


@pytest.mark.slow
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
            return await stream.receive()

    assert (peer.on_a_link(send), last_refusal(north)) == ({"refused": code}, code)


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_refused_offer_takes_little_room(north, peer):
    nested = json.loads("[" * 150 + ",".join("0" * 20_000) + "]" * 150)
    peer.post(f"offer/{(job_id := new_id())}", offer(peer, {"params": {"x": nested}}))
    finished(north.client.job(job_id), "failed")
    with closing(sqlite3.connect(north.home.database)) as database:
        (size,) = database.execute("SELECT length(source) FROM submissions ORDER BY job DESC").fetchone()
    assert size < 20_000


@pytest.mark.slow
def test_a_standing_approval_does_not_pass_to_another_key_of_the_same_name(north, peer):
    def offered(site):
        call(north, "PATCH", f"/projects/{site.name}", {"add_sites": [site.name]})
        site.post(f"membership/{site.name}", {"project": site.name, "has_joined": True, "variables": {}})
        site.post(f"offer/{(job_id := new_id())}", offer(site))
        return north.client.job(job_id)

    reaches(offered(peer), "review").approve(standing=True)
    peer.identity = peer.identity.with_credentials(issue("new"), is_external=False)
    peer.greet()
    assert offered(peer).review()["approval"]["verdict"] == "approved"
    call(north, "DELETE", f"/peers/{peer.name}")
    heir = Impostor(north, peer.name).join()
    heir.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    assert recorded(north, heir, "late") == []
    dossier = offered(heir).review()
    assert dossier["approval"]["verdict"] == "pending"
    assert heir.identity.descriptor.fingerprint in dossier["covered"]


def test_revoking_a_site_ends_other_sites_jobs_that_need_it(north, peer):
    third = Impostor(north, f"{peer.name}b").join()
    call(north, "PATCH", f"/projects/{peer.name}", {"add_sites": [third.name]})
    third.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    peer.post(f"offer/{(job_id := new_id())}", offer(peer, others=[third.name]))
    job = reaches(north.client.job(job_id), "review")
    call(north, "DELETE", f"/peers/{third.name}")
    assert finished(job, "cancelled")["reason"].endswith(f"revoked {third.name}")


def test_a_former_member_that_asks_for_results_is_refused_and_audited(north, peer):
    peer.post(f"offer/{(job_id := new_id())}", offer(peer))
    call(north, "PATCH", f"/projects/{peer.name}", {"remove_sites": [peer.name]})
    assert peer.ask(kind="read", job=job_id, what="logs") == "not_in_project"
    assert len(recorded(north, peer, "refused")) == 1
