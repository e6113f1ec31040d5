"""A `.env` file or a private key reaches its owner's tasks, and no other person."""

import json
import time
from io import BytesIO
from types import SimpleNamespace

import pytest

import rota
from rota.control.jobs import files, privacy
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.store.db.sqlite import Sqlite
from rota.store.files import trees
from rota.store.files.storage import Folder
from rota.store.stores import Stores
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.site import finished, output, printed

KEY = f"-----BEGIN PRIVATE KEY-----\n{'MARK' * 16}\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def code(tmp_path):
    (tmp_path / "code").mkdir()
    for name, text in {".env": "TOKEN=MARK\n", "deploy": KEY, ".env.example": "TOKEN=\n"}.items():
        (tmp_path / "code" / name).write_text(text)
    return tmp_path / "code"


def readable(person, job, area):
    """The listing, once every kind of download is seen to agree with it."""
    paths = {file["path"] for file in person.client.job(job.id).files(area)}
    address = f"/api/v1/jobs/{job.id}/archive/{area}"
    link = call(person, "POST", "/downloads", {"path": address})["path"]
    for status, tar in (request(person, "GET", address), request(person, "GET", link, Authorization=None)):
        assert (status, "MARK" in tar) == (200, person.name == "alice")
    return paths


@pytest.mark.slow
def test_only_the_owner_reads_private_files_or_their_copies(team, code):
    alice, bob = Person(team, "alice", default="member"), Person(team, "bob", default="viewer")
    admin, gate = Person(team, "ada", {"is_admin": True}), team.gate()
    script = """for to in $ROTA_OUTPUT_DIR $ROTA_CHECKPOINT_DIR; do
        cp .env $to/settings; cp deploy $to/key; echo A=MARK >$to/made.env; echo 1 >$to/model
    done; echo ready"""
    job = alice.submit(f"{script}; {gate.wait}", code=str(code))
    printed(job, "ready")
    for area in ("outputs", "checkpoints"):
        assert readable(alice, job, area) == {"settings", "key", "made.env", "model"}
        assert readable(bob, job, area) == {"model"}
    gate.open()
    finished(job)
    assert readable(alice, job, "code") == {".env", "deploy", ".env.example"}
    for person in (bob, admin):
        assert (readable(person, job, "code"), readable(person, job, "outputs")) == (
            {".env.example"},
            {"model"},
        )
        for query in ("code?path=.env", "code?path=./deploy", "outputs?path=settings"):
            status, error = request(person, "GET", f"/api/v1/jobs/{job.id}/file/{query}")
            assert (status, "only the owner" in error["message"]) == (403, True)


@pytest.mark.slow
def test_a_key_among_too_many_files_to_search_at_once_is_not_downloaded(team, code):
    alice, bob = Person(team, "alice", default="member"), Person(team, "bob", default="viewer")
    script = "cp deploy $ROTA_CHECKPOINT_DIR; cd $ROTA_CHECKPOINT_DIR; seq 2001 | xargs touch; echo ready"
    printed(job := alice.submit(f"{script}; sleep 600", code=str(code)), "ready")
    assert "2001" in readable(bob, job, "checkpoints")
    with pytest.raises(rota.Forbidden):
        bob.client.job(job.id).files("checkpoints", path="deploy")


@pytest.mark.slow
def test_a_disabled_job_gives_no_access_to_the_code_whose_digest_it_names(team, code):
    alice, bob = (Person(team, name, default="member") for name in ("alice", "bob"))
    jobs = {"on": {"command": "true"}, "off": {"command": "true", "code": "x", "disabled": True}}
    digest = alice.submit("true", code=str(code)).info()["code"]
    flow = call(bob, "POST", "/jobs", {"spec": {"jobs": jobs}, "codes": {"x": digest}})["job"]
    with pytest.raises(rota.NotFound, match="no `code`"):
        bob.client.job(bob.client.job(flow["id"]).info()["jobs"][1]["id"]).files("code")


@pytest.mark.slow
def test_a_reviewer_is_told_of_private_files_and_sees_no_version_of_them(team, code):
    set_queue(team, "lab", review="always")
    alice, rita = Person(team, "alice", lab="member"), Person(team, "rita", lab="reviewer")
    first = rita.client.job(alice.submit("true", code=str(code), name="x").id)
    first.approve()
    (code / ".env").unlink()
    (code / "deploy").write_text("no key now")
    (code / "prod.env").write_text("TOKEN=MARK2")
    second = rita.client.job(alice.submit("true", code=str(code), name="x").id).review()
    assert "2 private files that you cannot read: '.env', 'deploy'" in first.review()["warnings"][0]
    assert [change["kind"] for change in second["changes"]] == ["removed", "changed", "added"]
    assert "MARK" not in json.dumps([first.review(), second])


@pytest.mark.slow
def test_another_users_clone_fork_and_template_run_without_them(team, code):
    alice, bob = (Person(team, name, default="member") for name in ("alice", "bob"))
    script = "ls -A; cp .env $ROTA_OUTPUT_DIR/copy; cp deploy $ROTA_CHECKPOINT_DIR; true"
    job = alice.run(script, code=str(code))
    flow = alice.run(code=str(code), jobs={"one": {"command": script}})
    (team.folder / "job.json").write_text(json.dumps({"command": script, "code": "code"}))
    alice.cli("templates", "publish", "lister", "job.json")
    for start in (bob.client.job(job.id).clone, lambda: bob.client.submit("template:lister")):
        with pytest.warns(match="the private files of alice are left out"):
            finished(theirs := start())
        assert output(theirs).startswith(".env.example\ncp: ")
    with pytest.warns(match="the private files of alice are left out"):
        fork = bob.client.job(flow.id).fork(reuse=["one"])
    assert fork.files() == []
    with pytest.raises(rota.Forbidden, match="only alice can resume"):
        bob.client.job(job.id).clone(resume=True)


@pytest.fixture
def stores(tmp_path):
    (database := Sqlite(tmp_path / "rota.db")).migrate()
    storage = Folder(tmp_path)
    yield Stores(database, storage, trees.TreeStore(database, storage, tmp_path), None, tmp_path)
    database.close()


def stored(stores, *named, unnamed=(), folders=()):
    entries = [Entry(path, "folder", mtime=1) for path in folders]
    with stores.trees.staging() as staging:
        for path in (*named, *unnamed):
            content, size = staging.keep(BytesIO(path.encode()))
            entries.append(Entry(path, "file", size, content, is_unnamed=path in unnamed))
        return stores.trees.add(staging, entries, "alice", time.time())


def test_another_user_is_given_a_tree_without_them(stores):
    whole, harmless = stored(stores, ".env", "train.py"), stored(stores, "test.py")
    assert privacy.tree_for(stores, whole, "alice", "alice") == (whole, [])
    assert privacy.tree_for(stores, harmless, "alice", "bob") == (harmless, [])
    given, (warning,) = privacy.tree_for(stores, whole, "alice", "bob")
    assert ([entry.path for entry in stores.trees.entries(given)], "'.env'" in warning) == (
        ["train.py"],
        True,
    )
    with stores.database.read() as connection:
        assert [trees.owns(connection, "bob", each) for each in (whole, given, harmless)] == [
            False,
            True,
            True,
        ]


def test_another_site_learns_nothing_of_the_outputs_that_the_job_does_not_name(stores):
    folders = ["out", "out/empty", "cache", "cache/deep"]
    outputs = stored(stores, "out/model", unnamed=["out/rows.csv", "cache/deep/rows"], folders=folders)
    job = Job("abc", "x", "alice", "default", 0, {}, SimpleNamespace(needs=[]), 0, outputs=outputs)
    engine = SimpleNamespace(stores=stores)
    shared = files.shared_outputs(engine, job, "")
    assert [entry.path for entry in shared.entries] == ["out", "out/empty", "out/model"]
    for path in ("cache", "out/rows.csv"):
        with pytest.raises(rota.NotFound):
            files.shared_outputs(engine, job, path)
