"""`rota du` and `rota rm --purge`."""

import os
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

import rota
from rota.control.identity.permissions import Caller
from rota.control.jobs.actions import Actions
from rota.control.leader.workers.retention import RetentionWorker
from rota.lifecycle import requests
from rota.store.db.sqlite import Sqlite
from rota.store.files.layout import log_key
from rota.store.files.storage import Folder
from rota.store.jobs.unit_of_work import Submission, job_transaction
from rota.store.stores import Stores
from tests.conftest import MACHINE
from tests.support.jobs import job_of
from tests.support.people import Person, set_queue
from tests.support.site import Site, finished, printed
from tests.support.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*its trials share one folder")

MB = 1_000_000


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def site(request, tmp_path):
    settings = {"local": MACHINE | {"trusted_users": True}}
    if request.param == "postgres":
        settings["database"] = request.getfixturevalue("postgres").new_database()
    with closing(Site(tmp_path, settings)) as site:
        yield site


def write(megabytes, path="$ROTA_OUTPUT_DIR/model"):
    return f"head -c {megabytes * MB} /dev/urandom >{path}"


def in_mb(sizes, *names):
    return [round(sizes[name] / MB) for name in names]


def on_disk(site):
    files = [path for name in ("blobs", "jobs") for path in site.home.path.glob(f"{name}/**/*")]
    return round(sum(path.stat().st_size for path in files if path.is_file()) / MB)


@pytest.mark.slow
def test_du_counts_shared_files_once_and_a_purge_frees_what_nothing_else_uses(site, tmp_path):
    (code := tmp_path / "code").mkdir()
    (code / "data").write_bytes(os.urandom(4 * MB))
    command = f"{write(3)}; {write(2, '$ROTA_CHECKPOINT_DIR/last')}; yes | head -c {MB}"
    large = site.run(command, code="code", name="large")
    (code / "edit").write_text("another tree, with the same data")
    small = site.run(write(1), code="code", name="small")
    sweep = site.run(write(3) + " # ${{ params.n }}", sweep={"params": {"n": [1, 2]}})
    small.remove()

    usage = site.json("du")
    assert [(job["id"], job["removed"]) for job in usage["jobs"]] == [
        (large.id, False),
        (sweep.id, False),
        (small.id, True),
    ]
    assert in_mb(usage["jobs"][0], "outputs", "code", "checkpoints", "logs", "total") == [3, 4, 2, 1, 10]
    assert in_mb(usage, "of_jobs", "removed", "other") == [17, 1, 0]
    assert usage["total"] - usage["of_jobs"] == usage["database"] > 0
    assert in_mb(sweep.disk_usage(), "outputs") == [6]
    assert [line.split()[0] for line in site.cli("du", "-n", 1).stdout.splitlines()[:2]] == ["ID", large.id]

    trial = site.client.jobs(within=sweep.id)["jobs"][0]["id"]
    assert "only as a whole" in site.cli("rm", "--purge", trial, exits=2).stderr
    assert [round(job.purge() / MB) for job in (large, sweep)] == [6, 6]
    assert on_disk(site) == 5
    assert "freed 4.8 MiB" in site.cli("rm", "--purge", "small").stderr
    assert [*site.home.path.glob("blobs/*/*"), *site.home.path.glob("jobs/*/*")] == []
    assert "no removed job" in site.cli("restore", small.id, exits=2).stderr
    assert [entry["action"] for entry in site.json("audit", "--limit", 1)] == ["job.purge"]


@pytest.mark.slow
def test_a_running_job_is_purged_only_by_force_and_with_its_roles_uploads(site, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "data").write_bytes(os.urandom(MB))
    roles = {
        name: {"code": name, "command": f"{write(1, f'$ROTA_OUTPUT_DIR/{name}')}; echo {name}; sleep 600"}
        for name in "ab"
    }
    job = site.submit(roles=roles)
    for name in "ab":
        printed(job, name)
    assert "--force" in site.cli("rm", "--purge", job.id, exits=2).stderr
    assert (job.state, [each["id"] for each in site.json("du")["jobs"]]) == ("running", [job.id])
    assert round(job.purge(force=True) / MB) >= 4
    assert [*site.home.path.glob("blobs/*/*"), *site.home.path.glob("jobs/*/*")] == []


@pytest.mark.slow
def test_users_see_and_purge_only_what_they_may(site):
    for queue in ("lab", "other"):
        set_queue(site, queue)
    ada, bob, eve = (
        Person(site, name, **{queue: role})
        for name, queue, role in [
            ("ada", "lab", "member"),
            ("bob", "lab", "viewer"),
            ("eve", "other", "member"),
        ]
    )
    trials = {"command": write(1) + " # ${{ params.n }}", "sweep": {"params": {"n": [1, 2]}}}
    finished(job := ada.submit(jobs={"search": trials}, queue="lab"))
    seen, unseen = bob.json("du"), eve.json("du")
    assert ([each["id"] for each in seen["jobs"]], seen["database"]) == ([job.id], None)
    assert in_mb(seen["jobs"][0], "outputs") == in_mb(seen, "total") == [2]
    assert [each["id"] for each in site.json("du")["jobs"]] == [job.id]
    assert (unseen["jobs"], unseen["total"]) == ([], 0)
    with pytest.raises(rota.Forbidden):
        bob.client.job(job.id).purge()
    job.remove()
    assert "no job" in eve.cli("rm", "--purge", job.id, exits=2).stderr
    assert "freed" in ada.cli("rm", "--purge", job.id[:6]).stderr


def test_a_slow_or_failing_deletion_holds_up_no_other(tmp_path):
    (database := Sqlite(tmp_path / "rota.db")).migrate()
    storage, is_slow, may_go_on = Folder(tmp_path), threading.Event(), threading.Event()

    def forget(jobs):
        if "slow" in (ids := [job.id for job in jobs]):
            is_slow.set()
            may_go_on.wait()
        if "failing" in ids:
            raise OSError("its volume is away")

    def remove(*ids):
        with job_transaction(database) as changes:
            changes.add([(job_of({"command": "x"}, id=id), Submission("job.yaml", "")) for id in ids])
            for job in changes.load(ids):
                storage.write_log(log_key(job.id, 1, "main-0"), 0, b"x")
                requests.remove(job, "ada", time.time())
        worker.wake()

    def left():
        return {path.name for path in tmp_path.glob("jobs/*/*")}

    stores = Stores(database, storage, None, None, tmp_path)
    (worker := RetentionWorker(stores, SimpleNamespace(purge=forget), 0, None)).start()
    remove("slow")
    eventually(is_slow.is_set)
    remove("failing", "plain")
    eventually(lambda: left() == {"slow", "failing"}, "the plain job to go")
    may_go_on.set()
    eventually(lambda: left() == {"failing"}, "the slow job to go")
    with pytest.raises(rota.Conflict, match="being purged"):
        Actions(SimpleNamespace(stores=stores), Caller("ada"), "failing").restore()


@pytest.mark.cluster
def test_a_job_on_kubernetes_is_purged_from_s3_and_from_its_volume(kubernetes):
    job = kubernetes.run(f"{write(2)}; echo 1 >$ROTA_CHECKPOINT_DIR/purged")
    assert list(kubernetes.disk.glob("kept/**/purged"))
    assert in_mb(job.disk_usage(), "outputs") == [2]
    before = kubernetes.json("du")["of_jobs"]
    assert round(job.purge() / MB) == round((before - kubernetes.json("du")["of_jobs"]) / MB) == 2
    assert not list(kubernetes.disk.glob("kept/**/purged"))
