"""What a local job's files cost on the disk, and what is left of them."""

import os
import signal
import sqlite3
import time
from contextlib import closing

import psutil
import pytest

import rota
from tests.support.files import contents, downloaded, with_code
from tests.support.site import finished, output, pid_of, printed, reaches
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _code(tmp_path):
    with_code(tmp_path, {"train.py": "pass\n"})


def folder_of(site, job):
    return site.home.path / "jobs" / job.id[:2] / job.id


def leftovers(site, job):
    """All but its logs and Rota's small records."""
    names = {name for _, _, names in os.walk(folder_of(site, job)) for name in names}
    return names - {"log", "hostfile", "tasks", "receipt", "lock", "run-0", "run-0.door"}


@pytest.mark.slow
def test_a_file_is_never_copied_on_its_way_through_a_pause_into_the_store(local):
    script = "[ -e model ] || echo never-copied >model; stat -c %i model; [ $ROTA_ATTEMPT = 2 ] || sleep 600"
    job = local.submit(script, code="code")
    printed(job, "\n")
    job.pause()
    reaches(job, "paused").resume()
    finished(job)
    (inode,) = set(map(int, output(job).split()))
    stored = [path for path in local.home.path.glob("blobs/*/*") if path.stat().st_ino == inode]
    assert [path.read_text() for path in stored] == ["never-copied\n"]
    eventually(lambda: not leftovers(local, job), "its folders to go")


@pytest.mark.slow
def test_a_file_that_has_a_name_outside_the_job_is_copied(local, tmp_path):
    (tmp_path / "mine").write_text("before")
    job = local.run(f"ln {tmp_path}/mine linked", code="code")
    (tmp_path / "mine").write_text("after")
    assert downloaded(job) == {"linked": "before"}


def test_ranks_share_a_large_checkpoint_but_not_a_file_that_each_wrote(local):
    script = """
    [ $ROTA_ATTEMPT = 1 ] || exec stat -c %i model cache
    yes $RANK | head -c 9000000 >cache; [ $RANK = 1 ] || cp cache model; touch $ROTA_CHECKPOINT_DIR/$RANK
    until [ -e $ROTA_CHECKPOINT_DIR/$((1 - RANK)) ]; do sleep 0.1; done; exit 1"""
    job = local.run(script, code="code", replicas=2, retries=1, backoff=0)
    models, caches = zip(*(output(job, task=f"main-{rank}").split() for rank in (0, 1)), strict=True)
    assert (len(set(models)), len(set(caches))) == (1, 2)
    assert [file["path"] for file in job.files()] == [
        "cache",
        "earlier-attempts/1/other-tasks/main-1/cache",
        "model",
    ]


def test_a_lost_attempts_work_is_resumed_and_its_copies_go(local):
    base = local.run("echo input >$ROTA_OUTPUT_DIR/given")
    script = "[ ! -e step ] || exec cat step; mkdir .venv; touch .venv/x; echo 7 >step; echo ready; sleep 600"
    job = local.submit(script, code="code", inputs={"base": f"job:{base.id}"})
    printed(job, "ready")
    psutil.Process(pid_of(job)).parent().send_signal(signal.SIGKILL)
    finished(job)
    assert (output(job, attempt=2), downloaded(job)) == ("7\n", {"step": "7\n"})
    eventually(lambda: not leftovers(local, job), "its folders to go")


@pytest.mark.slow
def test_a_server_that_died_before_it_had_tidied_up_does_so_when_it_starts(fresh):
    job = fresh.run("echo >model", code="code")
    eventually(lambda: not leftovers(fresh, job))
    fresh.configure()
    with_code(folder_of(fresh, job), {"model": "\n"}, "work.main-0/files")
    with closing(sqlite3.connect(fresh.home.database)) as database, database:
        database.execute("INSERT OR REPLACE INTO held_trees SELECT id, 'untidy', outputs FROM jobs")
    assert downloaded(job) == {"model": "\n"}
    eventually(lambda: not leftovers(fresh, job), "its folders to go")


def test_a_job_whose_files_cannot_all_be_saved_fails_and_keeps_them(local):
    deep = "d/" * 101
    steps = {
        "a": {"command": f"echo >model; mkdir -p {deep}; echo >{deep}f"},
        "b": {"needs": ["a"], "command": "true"},
    }
    first, second = local.run(state="failed", jobs=steps, code="code").info()["jobs"]
    assert ("Rota cannot save 'd/d/" in first["reason"], second["state"]) == (True, "skipped")
    job = local.client.job(first["id"])
    assert (downloaded(job), {"model", "f"} <= leftovers(local, job)) == ({"model": "\n"}, True)


def test_a_clone_that_resumes_has_code_as_old_as_the_originals(local):
    job = local.run("stat -c %Y train.py; touch model", code="code")
    eventually(lambda: time.time() > int(output(job)) + 4, "a later job to get a later time")
    finished(clone := job.clone(resume=True))
    assert output(clone) == output(job)


def test_a_download_into_the_code_folder_spares_the_users_edits(local, tmp_path):
    job = local.run("echo task >train.py; echo new >model", code="code")
    with_code(tmp_path, {"train.py": "edited\n", "model": "old\n"})
    with pytest.raises(rota.Conflict, match=r"train\.py differs"):
        job.download(tmp_path / "code")
    assert contents(tmp_path / "code") == {"train.py": "edited\n", "model": "new\n"}
    job.download(tmp_path / "code", force=True)
    assert (tmp_path / "code/train.py").read_text() == "task\n"


def test_a_groups_outputs_are_said_to_be_its_jobs(local):
    sweep = local.run("touch m${{ params.n }}", code="code", sweep={"params": {"n": [1]}})
    assert "has no best trial" in local.cli("download", sweep.id, "back").stderr
    with pytest.raises(rota.Conflict, match="is a sweep, whose outputs belong to the jobs"):
        local.submit("true", inputs={"model": f"job:{sweep.id}"})
