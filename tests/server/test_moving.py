"""A home that is moved or copied, or has a space in its path."""

import subprocess
from contextlib import closing

import pytest

from rota.backends.local import journal
from rota.client import personal
from rota.errors import InvalidInput
from tests.conftest import MACHINE
from tests.support.site import Site, finished, is_alive, output, pid_of, printed, reaches
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

WRITES = "echo $ROTA_ATTEMPT >$ROTA_OUTPUT_DIR/out; echo $ROTA_ATTEMPT >>work; echo began"


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Opens the home that is at `elsewhere.path` by then."""

    def open_it():
        sites.append(Site(folder, {"local": MACHINE}, tmp_path / "shared"))
        return sites[-1]

    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "Application Support").mkdir()
    open_it.path, sites = folder / "home", []
    yield open_it
    for site in sites:
        site.close()


def files_of(job):
    return {each["path"] for each in job.files()}


def listing(folder):
    """A supervisor keeps touching its journal, so only the size of one counts."""
    found = {path: path.lstat() for path in folder.rglob("*")}
    return {path: each.st_size if path.name == "run-0" else each.st_mtime_ns for path, each in found.items()}


def test_a_home_that_is_moved_under_its_server_keeps_what_jobs_in_every_state_wrote(fresh, elsewhere):
    (code := fresh.folder / "code").mkdir()
    (code / "file").touch()
    gate, later = fresh.gate(), fresh.gate()
    quiet = fresh.submit(f"touch $ROTA_OUTPUT_DIR/{{out,work}}; echo began; {gate.wait}")
    fresh.job_defaults = {"code": str(code)}
    ended = fresh.run(WRITES)
    paused = fresh.submit(f"{WRITES}; {gate.wait}; cat work")
    saving = fresh.submit(f"{WRITES}; {later.wait}; mkdir -p $ROTA_OUTPUT_DIR; touch $ROTA_OUTPUT_DIR/late")
    restarting = fresh.submit(
        f"[ -e once ] && exec touch $ROTA_OUTPUT_DIR/again; touch once; echo began; {later.wait}; exit 1",
        restarts=1,
    )
    for job in (paused, quiet, saving, restarting):
        printed(job, "began")
    paused.pause()
    reaches(paused, "paused")
    queued = fresh.submit(WRITES, resources={"cpu": 16})
    server = fresh.address

    fresh.home.path.rename(elsewhere.path)
    gate.open()
    eventually(lambda: journal.has_ended(str(next(elsewhere.path.glob(f"jobs/*/{quiet.id}/*/run-0")))))
    # The server, which has not noticed the move, has then looked for the running tasks in the old place.
    eventually(lambda: "moved, deleted or replaced" in (elsewhere.path / "server.log").read_text())
    moved = elsewhere()
    moved.home.server_log.write_text("")
    assert not is_alive(server.pid) or not moved.home.is_served()
    ended, paused, quiet, saving, restarting, queued = (
        moved.client.job(job.id) for job in (ended, paused, quiet, saving, restarting, queued)
    )
    later.open()
    paused.resume()
    assert [finished(job)["attempt"] for job in (quiet, saving, restarting, queued, paused)] == [1] * 4 + [2]
    assert [files_of(job) for job in (ended, quiet, queued)] == [{"out", "work"}] * 3
    assert (files_of(saving), files_of(restarting)) == ({"out", "work", "late"}, {"once", "again"})
    assert "the home was moved" in str(quiet.info()["warnings"])
    # Backups and later jobs see only the outputs that were stored.
    eventually(
        lambda: not list(moved.home.path.glob("jobs/*/*/*/outputs")), "the outputs to be stored", patience=20
    )
    assert output(paused, attempt=2) == "began\n1\n2\n"
    assert [path.name for path in fresh.home.path.rglob("*") if path.is_file()] == ["late"]


def test_a_copy_leaves_the_originals_tasks_and_files_alone(fresh, elsewhere):
    gate = fresh.gate()
    job = fresh.submit(
        f"touch $ROTA_OUTPUT_DIR/$ROTA_ATTEMPT; echo began; [ $ROTA_ATTEMPT = 2 ] || {gate.wait}"
    )
    printed(job, "began")
    pid = pid_of(job)
    personal.stop(fresh.home)
    subprocess.run(["cp", "-a", fresh.home.path, elsewhere.path], check=True)
    before = listing(fresh.home.path)
    twin = elsewhere().client.job(job.id)
    assert (finished(twin)["attempt"], files_of(twin)) == (2, {"1", "2"})
    assert is_alive(pid)
    assert listing(fresh.home.path) == before
    gate.open()
    assert (finished(job)["attempt"], files_of(job)) == (1, {"1"})


def test_a_copy_that_would_share_its_originals_storage_is_refused(fresh, tmp_path):
    fresh.configure(storage=str(tmp_path / "storage"))
    fresh.client.status()
    personal.stop(fresh.home)
    (tmp_path / "copy").mkdir()
    subprocess.run(["cp", "-a", fresh.home.path, tmp_path / "copy"], check=True)
    with closing(Site(tmp_path / "copy", fresh.settings)) as copy:
        for _ in range(2):
            with pytest.raises(InvalidInput, match=r"is a copy of .* may share its `storage`"):
                copy.client.status()
        personal.start_by_force(copy.home)
        assert copy.client.status()["nodes"]
