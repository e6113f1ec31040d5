"""`python -m tests.compatibility.make_home` stores a home of this schema. Run it for each release that has a
new one, and never again for that schema. Its keys and passwords are made for it, and guard nothing.
"""

import getpass
import io
import os
import re
import shutil
import socket
import sqlite3
import sys
import tarfile
import zipfile
import zlib
from base64 import b64encode
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

from rota.client import personal
from rota.peering.identity import issue
from rota.store.db.database import SCHEMA_VERSION
from tests.compatibility.stored import HOMES, PASSWORD, SETTINGS, packed, write_lines
from tests.support.http import request
from tests.support.people import call, set_queue
from tests.support.servers import PostgreSql, free_port
from tests.support.site import REPOSITORY, Site, finished, printed, reaches
from tests.support.sites import PROJECT, agreed, approve, bind, found, named, pair, peer_of
from tests.support.waiting import eventually

# Jobs remember where they ran, so it is a place that says nothing of the machine.
FOLDER = Path("/tmp/rota-stored-home")
TRAIN = """\
echo "key $KEY, reversed $(echo "$KEY" | rev)"
echo ::metric step=1 loss=0.5
echo ::metric step=2 loss=nan
echo ::value rows=7
printf 'weights \\377\\n' >"$ROTA_OUTPUT_DIR/model"
"""
RESUMES = "cd $ROTA_CHECKPOINT_DIR; cat step 2>&- && exit; echo 7 >step; echo began; sleep 600"
OF_THE_SITE = """users organisations tokens?everybody=true queues secrets templates templates/greet projects
site site/record?limit=1000 site/record/check peers audit?limit=1000 usage history counts?within=*
jobs?within=*&limit=1000 jobs?removed=true jobs?label=team=vision jobs?search=TRAIN reviews"""
CHANGE_WITH_TIME = {"recent_usage", "trouble"}


def submit(site, spec=None, **given):
    """Not through the SDK, which would send this machine's variables along."""
    return site.client.job(call(site, "POST", "/jobs", {"spec": spec, **given})["job"]["id"])


def add_people(site):
    call(site, "PUT", "/organisations/lab", {"description": "The laboratory"})
    call(site, "POST", "/users/member", {"organisation": "lab", "password": PASSWORD})
    call(site, "POST", "/users/former", {"is_disabled": True})
    set_queue(site, "vision", **{"guarantee.gpu": 2, "ceiling.cpu": 8, "max_time": "1d"})
    set_queue(site, "careful", review="always")
    call(site, "PUT", "/queues/vision/members/org:lab/member")
    call(site, "PUT", "/queues/careful/members/member/reviewer")
    return call(site, "POST", "/tokens", {"name": "kept", "user": "member"})["token"]


def add_jobs(site):
    site.client.set_secret("KEY", "terces")
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("train.sh", TRAIN)
    code = call(site, "POST", "/code", zipped.getvalue())["digest"]
    train = {"name": "train", "code": ".", "command": "sh train.sh", "secrets": ["KEY"], "queue": "vision"}
    train |= {"resources": {"gpu": 1}, "labels": {"team": "vision"}}
    finished(submit(site, train, code=code, idempotency_key="once"))
    finished(submit(site, {"name": "fails", "command": "echo ünlucky; exit 3", "retries": 1}), "failed")
    for name, change, state in (("cancelled", "cancel", "cancelled"), ("paused", "pause", "paused")):
        printed(job := submit(site, {"name": name, "command": RESUMES}), "began")
        getattr(job, change)()
        reaches(job, state)
    submit(site, {"name": "held", "command": "echo approved", "queue": "careful"})
    finished(removed := submit(site, {"name": "removed", "command": "echo removed"}))
    removed.remove()

    sweep = {"params": {"x": [1, 2]}, "metric": {"name": "loss", "goal": "min"}}
    finished(submit(site, {"name": "sweep", "command": "echo ::metric loss=${{ params.x }}", "sweep": sweep}))
    steps = {
        "first": {"command": "echo ::value n=2; echo data >$ROTA_OUTPUT_DIR/data"},
        "second": {"needs": "first", "command": "cat ${{ jobs.first.outputs }}/data"},
        "off": {"command": "true", "disabled": True},
        "last": {"needs": "first", "manual": True, "command": "echo ${{ jobs.first.values.n }}"},
    }
    submit(site, {"name": "workflow", "jobs": steps})
    eventually(lambda: site.client.jobs(within="*", name="second", state="succeeded")["jobs"], "the workflow")
    greet = {"code": ".", "params": {"to": "world"}, "command": "ls; echo hello ${{ params.to }}"}
    call(site, "POST", "/templates/greet", {"spec": greet, "code": code})


def add_a_peer(site, other):
    named(site, "north", f"127.0.0.1:{free_port()}")
    # One that it issued itself would be renewed within a year, and the home would no longer be as it was.
    brought, _ = issue("north.example.org", timedelta(days=36500))
    files = {"certificate": brought.chain, "key": brought.key}
    call(
        site,
        "POST",
        "/site/certificates",
        {key: b64encode(each.encode()).decode() for key, each in files.items()},
    )
    pair(site, named(other, "south"))
    found(site, other)
    bind(site, "rounds", 3, "peer_writable", type="integer", min=1, max=9)
    site.client.set_secret("SHARED", "hidden", project=PROJECT)
    job = submit(
        other, {"name": "federated", "project": PROJECT, "sites": "all", "command": "echo $ROTA_SITE"}
    )
    agreed(approve(job, site, standing=True), [site, other])
    eventually(lambda: not peer_of(site, "south")["unconfirmed"], "the last letters")
    personal.stop(other.home)
    # Opened again, it must neither listen nor dial.
    named(site, "north")
    eventually(lambda: peer_of(site, "south")["state"] == "away", "the link to end")


def keep_from_expiring(site):
    with closing(sqlite3.connect(site.home.database)) as connection, connection:
        connection.execute("UPDATE tokens SET expires_at = 1e10")
        connection.execute("UPDATE jobs SET removed_at = 1e10 WHERE removed_at IS NOT NULL")


def shown(site):
    paths = OF_THE_SITE.split()
    for job in site.client.jobs(within="*", limit=1000)["jobs"]:
        parts = ["", "/record"] + ["/timeline"] * (job["kind"] in ("sweep", "workflow"))
        if job["kind"] in ("job", "trial") and job["attempt"]:
            parts += ["/log", "/metrics", "/files/outputs", "/files/checkpoints"]
        parts += ["/files/code", "/file/code?path=train.sh"] * (job["name"] == "train")
        paths += [f"jobs/{job['id']}{part}" for part in parts]
    for path in paths:
        status, answer = request(site, "GET", f"/api/v1/{path}")
        if status == 200:
            yield {"path": path, "answer": lasting(answer)}
        else:
            assert "/files/" in path, (path, answer)


def lasting(value):
    if isinstance(value, list):
        return [lasting(each) for each in value]
    if not isinstance(value, dict):
        return value
    left_out = CHANGE_WITH_TIME | ({"duration"} if value.get("ended_at", True) is None else set())
    return {key: lasting(each) for key, each in value.items() if key not in left_out}


def files_of(home):
    for path in sorted(home.rglob("*")):
        name = path.relative_to(home).as_posix()
        if path.is_file() and name.startswith(("blobs/", "jobs/", "site-", "secret.key")):
            yield {"name": name, "mode": path.stat().st_mode & 0o777, **packed(path.read_bytes())}


def members_of(backup, home):
    with tarfile.open(fileobj=io.BytesIO(backup)) as tar:
        for member in tar:
            data, own = tar.extractfile(member).read(), home / member.name
            is_known = member.name == "rota.db" or (own.exists() and own.read_bytes() == data)
            yield {"name": member.name, "mode": member.mode, **({} if is_known else packed(data))}


def dump_of(connection):
    """The index of names makes its own tables, and is filled from the names."""
    lines = [
        each
        for each in connection.iterdump()
        if not re.match(r"(CREATE TABLE|INSERT INTO) .name_grams", each)
    ]
    return "\n".join([*lines, "INSERT INTO name_grams (name_grams) VALUES ('rebuild');", ""])


def require_nothing_of_this_machine(folder):
    text = "".join(path.read_text() for path in folder.iterdir())
    for deflated in re.findall(r"X'(7801[0-9A-F]+)'", text):
        text += zlib.decompress(bytes.fromhex(deflated)).decode()
    for own in (socket.gethostname(), getpass.getuser(), str(REPOSITORY), sys.prefix, str(Path.home())):
        assert not re.search(rf"(?<!\w){re.escape(own)}(?!\w)", text), f"the home names {own}"


def main():
    for name in [name for name in os.environ if name.startswith("ROTA_")]:
        del os.environ[name]
    with ExitStack() as stack:
        FOLDER.mkdir()
        stack.callback(shutil.rmtree, FOLDER)
        stack.callback((postgres := PostgreSql()).close)

        def new_site(name, **settings):
            (FOLDER / name).mkdir()
            site = Site(FOLDER / name, SETTINGS | settings)
            stack.callback(personal.stop, site.home)
            return site

        site, moved = new_site("north"), new_site("moved", database=postgres.new_database())
        token = add_people(site)
        add_jobs(site)
        add_a_peer(site, new_site("south"))
        keep_from_expiring(site)
        (made := FOLDER / "made").mkdir()
        write_lines(made / "shown.jsonl", shown(site))
        personal.stop(site.home)
        backup = site.cli("admin", "backup", "-").raw
        moved.cli("admin", "restore", "-", input=backup)
        (made / "token").write_text(token)
        write_lines(made / "files.jsonl", files_of(site.home.path))
        write_lines(made / "backup.jsonl", members_of(backup, site.home.path))
        (made / "postgresql.sql").write_text(postgres.dump(moved.settings["database"]))
        with closing(sqlite3.connect(site.home.database)) as connection:
            (made / "sqlite.sql").write_text(dump_of(connection))
        require_nothing_of_this_machine(made)
        shutil.copytree(made, HOMES / SCHEMA_VERSION, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
