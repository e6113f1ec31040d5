"""A peer or a stranger cannot fill this site's storage, its database or its record."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from rota.control.federation.jobs import unapproved
from rota.lifecycle.model import new_id
from rota.peering.multiplexer import Refusal
from tests.support.impostor import Impostor, offer
from tests.support.people import call
from tests.support.site import finished, reaches
from tests.support.sites import agreed, approve, bind, new_site, part_at, refusals
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def in_the_database(site, statement, *values):
    with closing(sqlite3.connect(site.home.database, timeout=30)) as database, database:
        return database.execute(statement, values).fetchall()


def post_all(peer, letters):
    first = time.time_ns() // 1000
    numbered = [
        {"seq": seq, "topic": topic, "body": json.dumps(body)}
        for seq, (topic, body) in enumerate(letters, first)
    ]
    for start in range(0, len(numbered), 100):
        peer.ask(kind="post", letters=numbered[start : start + 100])


def test_unapproved_code_is_bounded_and_goes_when_its_offer_ends(trio, tmp_path):
    north, east, _ = trio
    (tmp_path / "code").mkdir()

    def offered(size):
        (tmp_path / "code/data").write_bytes(os.urandom(size))
        return north.submit("test -s data", code="code", sites="east")

    def stored():
        sizes = []
        for folder, _, names in os.walk(east.folder):
            sizes += [os.stat(f"{folder}/{name}").st_size for name in names if len(name) > 60]
        return {size for size in sizes if 50_000 < size < 50_010}

    rejected, withdrawn, expired, kept = jobs = [offered(size) for size in (50_001, 50_002, 50_003, 50_004)]
    for job in jobs:
        reaches(part_at(east, job), "review")
    assert stored() == {50_001, 50_002, 50_003, 50_004}
    of_job = "(SELECT seq FROM jobs WHERE id = ?)"
    assert in_the_database(east, f"SELECT code_bytes FROM offers WHERE job = {of_job}", kept.id) == [
        (54_100,)
    ]
    nearly_all = unapproved.MAX_TOTAL_CODE_BYTES - 200_000
    in_the_database(east, f"UPDATE offers SET code_bytes = ? WHERE job = {of_job}", nearly_all, rejected.id)
    reason = finished(offered(50_005), "failed")["reason"]
    assert reason == "cannot start: east (too much code waits for a review there)"

    in_the_database(east, "UPDATE jobs SET submitted_at = submitted_at - 31 * 86400 WHERE id = ?", expired.id)
    part_at(east, rejected).reject("no")
    withdrawn.cancel()
    assert finished(expired, "failed")["reason"] == "cannot start: east (nobody reviewed it in time)"
    assert finished(part_at(east, expired), "cancelled")["reason_code"] == "offer_expired"
    eventually(
        lambda: not in_the_database(east, "SELECT 1 FROM tree_gc_queue WHERE check_after < ?", time.time())
    )
    eventually(lambda: stored() == {50_004}, "the code of the ended offers to go")
    assert "its code was deleted" in east.cli("download", rejected.id, "out", "--code", exits=2).stderr
    for job in (kept, offered(50_006)):
        agreed(approve(job, east), [north, east])


def test_offers_that_end_unapproved_leave_few_rows_and_use_up_the_days_allowance(north, peer):
    ids, end = [new_id() for _ in range(103)], {"step": "end", "verdict": "cancelled"}
    post_all(peer, [each for id in ids for each in ((f"offer/{id}", offer(peer)), (f"order/{id}", end))])
    kept = "SELECT id FROM jobs WHERE project = ? ORDER BY seq"
    eventually(
        lambda: in_the_database(north, kept, peer.name) == [(id,) for id in ids[3:]], "the oldest to go"
    )
    lapsed = "SELECT spent FROM repeats WHERE peer = ? AND action = 'offered'"
    eventually(lambda: in_the_database(north, lapsed, peer.name) == [(103,)], "all to be counted")
    in_the_database(north, "UPDATE repeats SET spent = 999 WHERE peer = ? AND action = 'offered'", peer.name)
    last = new_id()
    post_all(peer, [(f"offer/{id}", offer(peer)) for id in (last, new_id())])
    assert refusals(north)[0].startswith("too_many: 1,000 of its offers")
    assert in_the_database(north, kept, peer.name)[-1] == (last,)


def test_what_a_peer_repeats_is_counted_and_not_listed(north, peer):
    name = peer.name
    bind(north, "lr", 0, "peer_writable", project=name, min=0, max=1000)
    letters = [(f"write/{name}/lr", {"project": name, "name": "lr", "value": n}) for n in range(1, 201)]
    letters += [(f"offer/{new_id()}", offer(peer, {"roles": 7})) for _ in range(120)]
    post_all(peer, letters)

    def entries(action):
        return call(north, "GET", f"/site/record?peer={name}&action={action}&limit=1000")["entries"]

    written, refused = entries("written"), entries("refused")
    assert (len(written), len(refused)) == (103, 23)
    assert '"value":200} (100 like this since' in written[0]["detail"]
    assert len(entries("sent")) < 103 + 103 + 30
    assert in_the_database(north, "SELECT count(*) FROM jobs WHERE owner = ?", f"project:{name}") == [(20,)]
    assert call(north, "GET", "/site/record/check")["problems"] == []


def test_a_revoked_site_that_keeps_calling_leaves_few_entries_and_its_count(tmp_path):
    with closing(new_site(tmp_path, "north", listens=True)) as north:
        peer = Impostor(north, "gone").join()
        call(north, "DELETE", "/peers/gone")
        for _ in range(70):
            with pytest.raises(Refusal, match="revoked"):
                peer.greet()
        assert len(north.json("audit", "--user", "site:127.0.0.1", "--limit", 100)) == 22
        north.cli("server", "stop")
        in_the_database(north, "UPDATE repeats SET since = since - 86400")
        eventually(
            lambda: "gone has been revoked (50 like this since" in refusals(north)[0], "the day's count"
        )
