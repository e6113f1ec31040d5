"""A restore over a live site gives nobody back what they have lost since the backup."""

import pytest

import rota
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.site import Site, finished, printed, reaches
from tests.support.sites import Sites, approve, invitation, linked, new_site, part_at, peer_of, project_of

pytestmark = pytest.mark.slow


def works(site, token):
    return request(site, "GET", "/api/v1/me", Authorization=f"Bearer {token}")[0] == 200


def sign_in(site, user, password):
    answer = request(site, "POST", "/api/v1/login", {"user": user, "password": password}, Authorization=None)
    return answer[1].get("token")


def test_people_keep_the_access_that_they_have_now(team, postgres):
    team.configure(database=postgres.new_database())
    set_queue(team, "lab", review="always")
    call(team, "PUT", "/organisations/uni", {})
    alice = Person(team, "alice", {"password": "the old password", "organisation": "uni"}, lab="member")
    bob, carol = Person(team, "bob", lab="member"), Person(team, "carol", {"is_admin": True}, lab="reviewer")
    session, script = (
        sign_in(team, "alice", "the old password"),
        call(alice, "POST", "/tokens", {"name": "s"}),
    )
    call(team, "POST", "/projects/study", {"add_members": ["alice"]})
    alice.client.set_secret("LEAKED", "value")
    rejected, withdrawn = (team.client.job(alice.submit("true").id) for _ in range(2))
    cancelled, paused = (team.submit("echo began; sleep 600", grace=0) for _ in range(2))
    for job in (cancelled, paused):
        printed(job, "began")
    team.cli("admin", "backup", file := team.folder / "b.tar.gz")

    rejected.reject("no")
    withdrawn.purge(force=True)
    cancelled.cancel()
    paused.pause()
    finished(cancelled, "cancelled")
    reaches(paused, "paused")
    call(team, "DELETE", f"/tokens/{script['id']}")
    call(alice, "PUT", "/me/password", {"old": "the old password", "new": "the new password"})
    alice.client.delete_secret("LEAKED")
    call(team, "PATCH", "/users/bob", {"is_disabled": True})
    call(team, "PATCH", "/users/carol", {"is_admin": False})
    call(team, "DELETE", "/queues/lab/members/carol")
    call(team, "PATCH", "/projects/study", {"remove_members": ["alice"]})
    set_queue(team, "default", review="always")
    dave, later = Person(team, "dave"), alice.submit("true").id
    routes = ("/users", "/tokens?everybody=true", "/projects", "/audit?action=user.change")
    before = [call(team, "GET", route) for route in routes]

    told = team.cli("admin", "restore", file, "--replace").stderr
    alice.address = team.address
    assert [call(team, "GET", route) for route in routes] == before
    tokens = script["token"], session, bob.token, sign_in(team, "alice", "the old password")
    assert [works(team, each) for each in (*tokens, carol.token, dave.token)] == [False] * 4 + [True] * 2
    assert (call(alice, "GET", "/secrets"), team.client.queues()[0]["settings"]) == (
        [],
        {"review": "always"},
    )
    assert finished(team.client.job(rejected.id), "failed")["reason"] == "rejected by boss: no"
    assert finished(team.client.job(withdrawn.id), "cancelled")
    assert finished(team.client.job(cancelled.id), "cancelled")["attempt"] == 1
    assert reaches(paused, "paused").info()["attempt"] == 1
    with pytest.raises(rota.NotFound):
        team.client.job(later)
    for line in (
        f"{script['id']} of alice",
        "users changed: alice (password), bob (disabled), carol (not admin)",
        "roles revoked: carol as reviewer in lab",
        "secrets deleted: LEAKED of alice",
        "projects changed: study (members)",
        f"jobs rejected: {rejected.id}",
    ):
        assert line in told
    assert "bob (disabled)" in call(team, "GET", "/audit?action=site.restore")["entries"][0]["detail"]
    assert "undid" in team.cli("admin", "restore", file, "--replace", "--roll-back-access").stderr
    assert [works(team, each) for each in (script["token"], dave.token)] == [True, False]


def test_a_standby_follows_newer_backups_unless_its_own_access_has_changed(team, tmp_path):
    (tmp_path / "standby").mkdir()
    standby, alice = Site(tmp_path / "standby", team.settings), Person(team, "alice")

    def refresh(**options):
        backup = team.cli("admin", "backup", "-").raw
        return standby.cli("admin", "restore", "-", "--replace", input=backup, **options).stderr

    try:
        assert "1 user, 1 token and 0 peers have the access that they had" in refresh()
        call(team, "PATCH", "/users/alice", {"is_disabled": True})
        bob = Person(team, "bob")
        refresh()
        assert (works(standby, alice.token), works(standby, bob.token)) == (False, True)
        call(standby, "PATCH", "/users/bob", {"is_disabled": True})
        set_queue(team, "lab")
        assert "what was changed here: user.change bob" in refresh(exits=2)
        assert not works(standby, bob.token)
    finally:
        standby.close()


def test_peers_stay_revoked_and_the_others_in_step(tmp_path):
    north, east, south = sites = Sites(tmp_path, "north", "east", "south")
    try:
        finished(shared := approve(east.submit("true", sites=["north"]), north, standing=True))
        finished(part_at(north, shared))
        part_at(north, shared).share("logs")
        reaches(part_at(north, moved_on := east.submit("echo", sites=["north"])), "review")
        unused = invitation(north)
        north.cli("admin", "backup", file := tmp_path / "b.tar.gz")

        finished(approve(moved_on, north))
        finished(part_at(north, moved_on))
        part_at(north, shared).share()
        call(north, "DELETE", f"/projects/study/approvals/{shared.id}")
        call(north, "DELETE", "/peers/south")
        west = new_site(tmp_path, "west")
        try:
            call(west, "POST", "/peers", {"invitation": unused})
        finally:
            west.close()
        north.cli("site", "rotate")
        finished(part_at(north, approve(east.submit("true", sites=["north"]), north)))
        reaches(part_at(east, discarded := north.submit("true", sites=["east"])), "review")
        card = call(north, "GET", "/site")

        told = north.cli("admin", "restore", file, "--replace").stderr
        for line in ("south (revoked)", "(used)", "standing approvals ended", "this site's certificates"):
            assert line in told
        assert (call(north, "GET", "/site"), peer_of(north, "south")["state"]) == (card, "revoked")
        assert (project_of(north)["approvals"], len(project_of(north)["sites"])) == ([], 2)
        assert [each["shares"] for each in part_at(north, shared).info()["sites"] if each["is_here"]] == [[]]
        assert "had gone on" in finished(part_at(north, moved_on), "cancelled")["reason"]
        assert (
            "has been used" in request(south, "POST", "/api/v1/peers", {"invitation": unused})[1]["message"]
        )
        linked(north, east)
        finished(part_at(east, discarded), "cancelled")
        finished(approve(east.submit("true", sites=["north"]), north))
        north.cli("site", "record", "--verify")
    finally:
        sites.close()
