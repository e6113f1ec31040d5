"""Markers in every private field never reach a peer: checked on the bytes that its server is handed."""

import asyncio
import hashlib
import io
import json
import os
import re
import sqlite3
import zipfile
from contextlib import closing

import pytest

import rota
from rota.lifecycle.model import new_id
from rota.snapshot.tree import Entry, digest_of
from tests.conftest import MACHINE
from tests.support.impostor import offer
from tests.support.people import Person, call, set_queue
from tests.support.site import finished, output, printed, reaches
from tests.support.sites import Sites, agreed, approve, bind, part_at, seen_from, variables_of
from tests.support.waiting import eventually

# Loaded by each server, or by the process that it is forked from. It copies all that TLS hands to the link.
WIRETAP = """
import os, sys
if {"rota.server", "serve"} & {*sys.orig_argv}:
    from rota.peering.multiplexer import MuxConnection
    def tapped(link, data, receive=MuxConnection.data_received):
        with open(os.environ["ROTA_HOME"] + ".received", "ab") as file:
            file.write(data)
        receive(link, data)
    MuxConnection.data_received = tapped
"""
# North sends this, so the marker is put together only at the site that runs it.
FAIL = """
echo "::metric step=1 ${M}RK_$ROTA_SITE=1"; echo "::value v=${M}RK-value"; echo "$KEY ${{ site.data }}"
echo ${M}RK-output >"$ROTA_OUTPUT_DIR/${M}RK-name"; echo "No module named '${M}RK_$ROTA_SITE'"; exit 1
"""


@pytest.mark.slow
def test_no_marker_reaches_a_peer(tmp_path, monkeypatch):
    (tmp_path / "MARK-tap").mkdir()
    (tmp_path / "MARK-tap/sitecustomize.py").write_text(WIRETAP)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "MARK-tap"), prepend=os.pathsep)
    monkeypatch.setenv("INHERITED", "MARK-north-environment")
    settings = {
        "local": MACHINE | {"trusted_users": True},
        "owner": "MARK-owner",
        "site": {"x": "MARK-setting"},
    }
    north, east, south = sites = Sites(tmp_path / "MARK-tap", "north", "east", "south", **settings)
    try:
        for site in sites:
            mark = f"MARK-{site.name}"
            set_queue(site, f"{mark}-queue")
            Person(site, f"{mark}-user".lower(), **{f"{mark}-queue": "member"})
            call(
                site,
                "PATCH",
                "/projects/study",
                {"queue": f"{mark}-queue", "add_members": [f"{mark}-user".lower()]},
            )
            bind(site, "data", f"/{mark}-path")
            bind(site, f"{mark}-variable", 1)
            bind(site, "rows", f"SHARED-{site.name}", "peer_readable")
            site.client.set_secret("KEY", f"{mark}-secret", project="study")
        bind(east, "own", "guess", "peer_writable")
        eventually(lambda: "own" in variables_of(north, east))
        for folder in ("MARK-north-code", "MARK-folder"):
            (tmp_path / folder).mkdir()
        (tmp_path / "MARK-north-code/own.txt").write_text("MARK-north-code")
        (tmp_path / "MARK-folder/theirs.txt").write_text("SHARED-code")
        (tmp_path / "own.json").write_text(
            json.dumps({"project": "study", "command": "echo MARK-south-template"})
        )
        south.cli("templates", "publish", "own", tmp_path / "own.json")
        roles = {
            "own": {
                "sites": "north",
                "code": "../MARK-north-code",
                "command": "echo MARK-north ${{ params.own }}",
            },
            "theirs": {"sites": "east", "code": ".", "command": FAIL, "env": {"M": "MA", "ONLY": "FOR-east"}},
            "supplied": {"sites": "south", "template": "own"},
        }
        keys = {
            "name": "x",
            "project": "study",
            "roles": roles,
            "secrets": ["KEY"],
            "labels": {"a": "MARK-label"},
        }
        keys |= {
            "params": {"own": "MARK-param", "bucket": "MARK-bucket"},
            "results": "s3://MARK-results/${{ params.bucket }}",
            "node_labels": {"a": "MARK-node"},
        }
        (tmp_path / "MARK-folder/job.json").write_text(json.dumps(keys))
        job = approve(north.client.submit(tmp_path / "MARK-folder/job.json"), east, south)
        assert "missing module MARK_east" in agreed(job, sites, "failed")[1]["reason"]
        refused = north.submit("true", sites="east", resources={"gpu": 64})
        assert "MARK" not in finished(refused, "failed")["reason"]
        for ask in (job.at("east").why, job.at("east").metrics, lambda: output(job.at("east"))):
            with pytest.raises(rota.Forbidden, match="east does not share"):
                ask()
        eventually(lambda: seen_from(south, job)["east"] == ("failed", "task_failed"))
        eventually(lambda: variables_of(south, east) == {"rows": "SHARED-east", "own": "guess"})

        got = {site.name: (site.folder / "home.received").read_bytes() for site in sites}
        assert (
            b"SHARED-code" in got["east"],
            b"FOR-east" in got["east"],
            b"SHARED-east" in got["north"],
        ) == (True,) * 3
        assert (b"SHARED-code" in got["south"], b"FOR-east" in got["south"]) == (False, False)
        assert re.findall(rb".{0,80}mark[-_].{0,80}", b"".join(got.values()), re.IGNORECASE) == []

        part_at(east, job).share("logs")
        assert "MARK-east-path" in output(job.at("east"))
        assert b"missing module" not in (north.folder / "home.received").read_bytes()
    finally:
        sites.close()


@pytest.mark.slow
def test_an_owner_shares_what_it_chooses_and_can_stop(trio, tmp_path):
    north, east, south = trio
    gate = north.gate()
    command = f"echo ::metric step=1 loss=nan; echo $ROTA_SITE >$ROTA_OUTPUT_DIR/model; {gate.wait}; echo end"
    job = approve(north.submit(command, sites="all"), east, south)
    printed(part_at(east, job), "loss")
    east.cli("share", job.id, "logs,Metrics", "outputs", "messages")
    follower = south.start_cli("logs", job.id, "--site", "east", "-f")
    assert b"loss" in follower.stdout.readline()
    gate.open()
    assert follower.communicate(timeout=60)[0] == b"end\n"
    agreed(job, trio)
    assert north.json("metrics", job.id, "--site", "east")[0]["values"] == ["NaN"]
    assert job.at("east").metrics()[0]["count"] == 1
    assert north.json("why", job.id, "--site", "east")["state"] == "succeeded"
    north.cli("download", job.id, tmp_path / "out", "--site", "east")
    assert (tmp_path / "out/model").read_text() == "east\n"
    sent = [each["subject"] for each in east.json("site", "record", "--peer", "north", "--action", "sent")]
    assert sent[0] == f"outputs/{job.id}"

    east.cli("share", job.id, "nothing")
    assert (
        "does not share the outputs" in north.cli("download", job.id, "out", "--site", "east", exits=2).stderr
    )
    assert "did you mean 'east'" in north.cli("logs", job.id, "--site", "est", exits=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tampering", "words"),
    [
        (
            "UPDATE site_audit_log SET detail = 'harmless' WHERE action = 'ran'",
            "does not follow from those before it",
        ),
        ("DELETE FROM site_audit_log WHERE action = 'approved'", "does not follow from those before it"),
        (
            "DELETE FROM site_audit_log "
            "WHERE seq >= (SELECT seq FROM site_audit_log WHERE action = 'approved');"
            "UPDATE peers SET our_head = NULL",
            "north witnessed the entry",
        ),
    ],
    ids=["changed", "removed", "cut short"],
)
def test_the_record_shows_tampering(tmp_path, tampering, words):
    north, east = sites = Sites(tmp_path, "north", "east")
    try:
        job = north.submit("true", sites="east")
        digest = reaches(part_at(east, job), "review").info()["approval"]["digest"]
        agreed(approve(job, east), sites)
        entries = [each for each in east.json("site", "record")[::-1] if each["subject"] == job.id]
        assert [(e["action"], digest in e["detail"]) for e in entries] == [
            (a, True) for a in ("approved", "ran", "ended")
        ]
        eventually(
            lambda: (
                north.json("site", "ls")[0]["record_head"] == east.json("site", "record", "--verify")["head"]
            )
        )
        east.kill_server()
        with closing(sqlite3.connect(east.home.database)) as database:
            database.executescript(tampering)
        eventually(lambda: any(words in each for each in call(east, "GET", "/site/record/check")["problems"]))
        assert words in east.cli("site", "record", "--verify", exits=1).stderr
    finally:
        sites.close()


def test_a_clone_of_a_workflows_job_does_not_send_the_workflows_file(trio, tmp_path):
    north, east, _ = trio
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").touch()
    (tmp_path / "code/flow.yaml").write_text(
        "{project: study, code: ., jobs: {one: {sites: east, command: ls}}}"
    )
    step = north.client.job(north.client.submit(tmp_path / "code/flow.yaml").info()["jobs"][0]["id"])
    for job in (step, step.clone()):
        assert [file["path"] for file in reaches(part_at(east, job), "review").review()["files"]] == [
            "train.py"
        ]


def test_a_roles_own_code_does_not_travel_within_the_jobs(trio, tmp_path):
    north, east, south = trio
    for path in ("train.py", "jobs/hub/weights.py", "jobs/hubs.py", "extra/more.py"):
        (tmp_path / path).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / path).touch()
    (tmp_path / "jobs/job.yaml").write_text(
        f"""
        project: study
        code: ..
        roles:
          server: {{sites: here, code: ./hub/, command: ls}}
          extra: {{sites: south, code: {tmp_path}/extra, command: ls}}
          client: {{sites: all, command: ls}}
        """
    )
    with rota.Client(north.address.url, token=north.token) as remote:
        first = north.client.job(remote.submit(tmp_path / "jobs/job.yaml").id)
    for job in (first, first.clone()):
        at_east, at_south = (
            {file["path"] for file in reaches(part_at(site, job), "review").review()["files"]}
            for site in (east, south)
        )
        assert at_east == {"client/train.py", "client/jobs/hubs.py"}
        assert at_south == at_east | {"client/extra/more.py", "extra/more.py"}


def test_private_files_stay_at_their_site(trio, tmp_path):
    north, east, _ = trio
    (tmp_path / "code/conf").mkdir(parents=True)
    (tmp_path / "code/conf/.env").write_text("TOKEN=1\n")
    (tmp_path / "code/deploy").write_text(f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n")
    (tmp_path / "code/train.py").touch()
    script = (
        "find . -type f | sort | tee $ROTA_OUTPUT_DIR/seen; cp -r conf/.env deploy $ROTA_OUTPUT_DIR; true"
    )
    with pytest.warns(match="tasks at the others run without 'conf/.env', 'deploy'"):
        job = north.submit(script, sites=["north", "east"], code=str(tmp_path / "code"))
    agreed(approve(job, east), trio[:2])
    assert output(job) == "./conf/.env\n./deploy\n./train.py\n"
    assert [file["path"] for file in part_at(east, job).files("code")] == ["train.py"]
    job.share("outputs")
    theirs = part_at(east, job).at("north")
    assert [path.name for path in theirs.download(tmp_path / "out")] == ["seen"]
    with pytest.raises(rota.NotFound):
        theirs.download(tmp_path / "out", path=".env")


@pytest.mark.slow
def test_a_peer_cannot_hide_code_from_the_reviewer_behind_a_private_name(north, peer):
    script, job_id, sending = b"echo hidden", new_id(), []
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("run.env", script)
    code = digest_of([Entry("run.env", "file", len(script), hashlib.sha256(script).hexdigest())])

    async def answer(stream):
        with stream:
            request = await stream.receive()
            await stream.send({})
            if request["kind"] == "code":
                await stream.write(packed.getvalue())

    async def stay(_):
        return await asyncio.to_thread(lambda: reaches(part, "review").review())

    peer.post(f"offer/{job_id}", offer(peer, {"code": "."}, code=code))
    part = north.client.job(job_id)
    dossier = peer.on_a_link(
        stay, on_stream=lambda stream: sending.append(asyncio.create_task(answer(stream)))
    )
    assert dossier["changes"][0]["lines"][1:] == ["+echo hidden"]
