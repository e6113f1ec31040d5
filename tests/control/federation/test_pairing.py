"""Invitations, certificates, revoking, and coming and going in projects."""

import base64
import http.client
import io
import socket
import ssl
import subprocess
import tarfile

import pytest

from tests.support.certificates import make_certificate, new_certificate_command
from tests.support.http import request
from tests.support.people import call
from tests.support.site import finished, printed
from tests.support.sites import (
    Sites,
    agreed,
    approve,
    bind,
    found,
    invitation,
    linked,
    new_site,
    pair,
    part_at,
    peer_of,
    project_of,
    refusals,
    variables_of,
)
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strangers")
    sites = [new_site(folder, "north", listens=True), new_site(folder, "east")]
    yield sites
    for site in sites:
        site.close()


def works(one, other, project="study"):
    linked(one, other)
    agreed(approve(one.submit("true", sites=other.name, project=project), other), [one, other])


def fedlearner_bundle(folder, without=None, usage="clientAuth"):
    def issue(name, issuer, *extensions):
        signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
        command = [
            *new_certificate_command(),
            "-subj",
            f"/CN={name}",
            "-keyout",
            f"{name}.key",
            "-out",
            f"{name}.pem",
            *signer,
        ]
        subprocess.run(
            [*command, *(f"-addext={each}" for each in extensions)],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    issue("root", None)
    issue("intermediate", "root")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for side, purpose in (("server", "serverAuth"), ("client", usage)):
            issue(side, "intermediate", "basicConstraints=CA:FALSE", f"extendedKeyUsage={purpose}")
            for name in (f"{side}.pem", f"{side}.key", "intermediate.pem", "root.pem"):
                if f"{side}/{name}" != without:
                    archive.add(folder / name, f"fl-north/{side}/{name}")
    return packed.getvalue()


@pytest.mark.slow
def test_an_invitation_works_once_for_whom_it_is_meant_and_expires(strangers, fresh):
    north, east = strangers

    def refusal(site, text):
        return site.cli("site", "join", input=text.encode(), exits=2).stderr

    assert "rota site init" in refusal(fresh, invitation(north))
    assert "only dials out" in east.cli("site", "invite", exits=2).stderr
    assert "has expired" in refusal(east, invitation(north, lasts=0.001))
    assert "a site of another name" in refusal(east, invitation(north, site="west"))
    assert "not a whole invitation" in refusal(east, invitation(north)[:-30])
    assert "own invitation" in refusal(north, invitation(north))

    text = north.cli("site", "invite").stdout.strip()
    as_mailed = "\ufeff" + "\r\n".join(
        f'"{text.upper()}"'[at : at + 76] for at in range(0, len(text) + 2, 76)
    )
    said = east.cli("site", "join", input=as_mailed.encode()).stderr
    assert north.json("site", "show")["fingerprint"] in said
    linked(north, east)
    fresh.cli("site", "init", "east")
    assert "already knows a site of this name" in refusal(fresh, invitation(north))
    fresh.cli("site", "init", "west")
    assert "has been used" in refusal(fresh, text)
    assert [each.partition(":")[0] for each in refusals(north)[:2]] == ["invitation_used", "name_taken"]
    assert "stays its name" in east.cli("site", "init", "other", exits=2).stderr


@pytest.mark.slow
def test_the_peer_port_serves_nothing_else(strangers):
    north, _ = strangers
    host, port = north.listen.split(":")
    for connection in (
        http.client.HTTPConnection(host, port, timeout=30),
        http.client.HTTPSConnection(host, port, timeout=30, context=ssl._create_unverified_context()),
    ):
        connection.request("GET", "/api/v1/jobs", headers={"Authorization": f"Bearer {north.token}"})
        with pytest.raises((OSError, http.client.BadStatusLine)):
            connection.getresponse()
    eventually(lambda: "malformed: it does not speak Rota's peer protocol" in refusals(north))


@pytest.mark.slow
def test_a_port_that_is_taken_is_named_and_tried_again(fresh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = fresh.cli("site", "init", "west", "--listen", taken.getsockname()[1]).stderr
    assert "Address already in use" in said
    eventually(lambda: call(fresh, "GET", "/site")["trouble"] is None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"without": "client/intermediate.pem"}, "the bundle has no client/intermediate.pem"),
        ({"usage": "serverAuth"}, "certificate purpose"),
    ],
)
def test_a_bad_bundle_is_refused_by_its_cause(strangers, tmp_path, options, words):
    (tmp_path / "bundle").write_bytes(fedlearner_bundle(tmp_path, **options))
    assert words in strangers[0].cli("site", "rotate", "--bundle", tmp_path / "bundle", exits=2).stderr
    mixed = ("--certificate", tmp_path / "server.pem", "--key", tmp_path / "client.key")
    assert "does not belong" in strangers[0].cli("site", "rotate", *mixed, exits=2).stderr
    assert (
        "not a tar.gz"
        in strangers[0].cli("site", "rotate", "--bundle", tmp_path / "root.pem", exits=2).stderr
    )


@pytest.mark.slow
def test_certificates_rotate_even_while_a_peer_is_away_and_a_revoked_peer_is_cut_off(tmp_path):
    north, east = sites = Sites(tmp_path, "north", "east")
    try:
        (tmp_path / "bundle").write_bytes(
            base64.encodebytes(fedlearner_bundle(tmp_path)).replace(b"\n", b"\r\n")
        )
        east.kill_server()
        north.cli("site", "rotate", "--bundle", tmp_path / "bundle")
        _, certificate, key = make_certificate(tmp_path, "DNS:east.example.org")
        east.cli("site", "rotate", "--certificate", certificate, "--key", key)
        works(north, east)
        assert peer_of(east, "north")["expires_at"] == north.json("site", "show")["expires_at"]
        east.cli("site", "rotate", "--bundle", tmp_path / "bundle")
        north.cli("site", "rotate")
        works(east, north)

        job = approve(north.submit("echo up; sleep 600", sites="all"), east)
        printed(part_at(east, job), "up")
        north.cli("site", "revoke", "east")
        here, there = agreed(job, sites, "cancelled")
        assert (
            "east (the link was revoked)" in here["reason"],
            "north revoked this site" in there["reason"],
        ) == (True, True)
        eventually(lambda: "revoked: east has been revoked" in refusals(north))
        assert request(east, "POST", "/api/v1/peers", {"invitation": invitation(north)})[0] == 409

        pair(north, east)
        eventually(lambda: project_of(east)["standing"] == "removed")
        call(north, "PATCH", "/projects/study", {"add_sites": ["east"]})
        eventually(lambda: project_of(east)["standing"] == "invited")
        east.cli("project", "join", "study")
        eventually(lambda: project_of(north)["sites"][1]["standing"] == "joined")
        works(north, east)
    finally:
        sites.close()


@pytest.mark.slow
def test_variables_reach_peers_as_their_access_says(trio):
    north, east, south = trio
    found(*trio, name="values")
    east.cli("project", "set", "values", "data=/scans")
    east.cli("project", "set", "values", "rows=1200", "version=1.10", "--access", "Peer_Readable")
    east.cli("project", "set", "values", "lr=1", "--access", "peer_writable", "--min", "1e-3", "--max", "1")
    bind(north, "size", 512, "peer_readable", project="values")
    eventually(lambda: variables_of(south, east, "values") == {"rows": 1200, "version": "1.10", "lr": 1})
    eventually(lambda: variables_of(south, north, "values"))
    printed(
        south.submit("echo ${{ sites.east.rows }} ${{ project.params.size }}", project="values"), "1200 512"
    )

    for assignment, words in (("rows=1", "lets no peer write"), ("lr=2", "at most 1"), ("lr=x", "a number")):
        assert words in south.cli("project", "set", "values", assignment, "--site", "east", exits=2).stderr
    assert (
        "needs `min` and `max`"
        in east.cli("project", "set", "values", "n=1", "--access", "peer_writable", exits=2).stderr
    )
    south.cli("project", "set", "values", "lr=0.5", "--site", "east")
    east.cli("project", "set", "values", "rows=1200", "--access", "private")
    eventually(lambda: variables_of(north, east, "values") == {"version": "1.10", "lr": 0.5})


def test_a_site_that_has_yet_to_join_is_named(trio):
    north = trio[0]
    north.cli("project", "create", "early", "--site", "south")
    with pytest.warns(match="`all` leaves out south, which has yet to join early"):
        north.run("true", sites="all", project="early")
    refused = north.cli("project", "set", "early", "lr=1", "--site", "south", exits=2)
    assert "south has yet to join early" in refused.stderr
    north.cli("project", "rm", "early")


@pytest.mark.slow
def test_a_site_leaves_and_comes_back(trio):
    north, east, south = trio
    found(*trio, name="brief")
    bind(east, "rows", 1, "peer_readable", project="brief")
    theirs = approve(east.submit("echo up; sleep 600", sites="all", project="brief"), north, south)
    ours = north.submit("true", sites="all", min_sites=2, project="brief")
    printed(part_at(south, theirs), "up")
    approve(ours, south)
    east.cli("project", "leave", "brief")
    agreed(theirs, trio, "cancelled")
    assert finished(ours)["reason"].startswith("it succeeded at 2 sites, without east (")
    eventually(lambda: variables_of(south, east, "brief") == {})
    assert (
        "east has left brief"
        in south.cli("run", "/dev/stdin", input=b"{project: brief, sites: east, command: x}", exits=2).stderr
    )

    east.cli("project", "join", "brief")
    eventually(lambda: variables_of(south, east, "brief") == {"rows": 1})
    works(south, east, "brief")


def test_a_project_that_a_guest_removes_stays_away_until_it_is_invited_again(trio):
    north, east, _ = trio
    found(north, east, name="unwanted")
    call(east, "DELETE", "/projects/unwanted")
    eventually(lambda: project_of(north, "unwanted")["sites"][1]["standing"] == "left")
    eventually(lambda: peer_of(north, "east")["unconfirmed"] == 0)
    assert project_of(east, "unwanted") is None
    call(north, "PATCH", "/projects/unwanted", {"add_sites": ["east"]})
    assert eventually(lambda: project_of(east, "unwanted"))["standing"] == "invited"


@pytest.mark.slow
def test_a_guest_that_revoked_its_host_can_come_back(tmp_path):
    north, east = sites = Sites(tmp_path, "north", "east")
    try:
        call(east, "DELETE", "/peers/north")
        pair(north, east)
        call(east, "POST", "/projects/study/join", {})
        eventually(lambda: [each["standing"] for each in project_of(east)["sites"]] == ["joined"] * 2)
    finally:
        sites.close()
