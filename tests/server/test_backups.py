"""Backups, and the removal of old jobs."""

import gzip
import io
import json
import os
import signal
import subprocess
import tarfile

import pytest

from rota.client import personal
from tests.conftest import MACHINE
from tests.support.files import with_code
from tests.support.site import Site, finished, output, printed, reaches
from tests.support.waiting import eventually

KEEPS_FILES = "cat note; echo $KEY | rev; echo model >$ROTA_OUTPUT_DIR/model"
RESUMES = """cd $ROTA_CHECKPOINT_DIR; if [ -e last ]; then cat last; exit; fi
mkdir in; echo 7 >in/step; ln -s in/step last; echo half >$ROTA_OUTPUT_DIR/half; echo began; sleep 600"""


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other").mkdir()
    site = Site(tmp_path / "other", {"local": MACHINE})
    yield site
    site.close()


def finished_job(site, folder):
    (folder / "code").mkdir(exist_ok=True)
    (folder / "code" / "note").write_text("from the code\n")
    site.client.set_secret("KEY", "terces")
    return site.run(KEEPS_FILES, code=str(folder / "code"), secrets=["KEY"], labels={"a": "b"})


@pytest.mark.slow
def test_a_live_site_is_restored_elsewhere_and_left_alone(fresh, other, tmp_path):
    done, running = finished_job(fresh, tmp_path), fresh.submit(RESUMES)
    printed(running, "began")
    assert "saved 2 jobs" in fresh.cli("admin", "backup", file := tmp_path / "b.tar.gz").stderr
    assert file.stat().st_mode & 0o777 == 0o600
    assert "exists already" in fresh.cli("admin", "backup", file, exits=2).stderr
    other.client.status()
    assert "1 job that ran at the time" in other.cli("admin", "restore", "-", input=file.read_bytes()).stderr

    copy, resumed = other.client.job(done.id), other.client.job(running.id)
    assert (copy.info(), output(copy)) == (done.info(), output(done))
    copy.download(tmp_path / "out")
    assert (tmp_path / "out" / "model").read_text() == "model\n"
    assert finished(clone := copy.clone())
    assert output(clone) == "from the code\nsecret\n"
    assert (finished(resumed)["attempt"], output(resumed)) == (2, "began\n7\n")
    assert [each["path"] for each in resumed.files("outputs")] == ["half"]
    assert (running.state, running.info()["attempt"]) == ("running", 1)
    running.cancel()


@pytest.mark.slow
def test_a_running_jobs_working_folder_is_restored_with_its_times_and_holes(fresh, other, tmp_path):
    with_code(tmp_path, {"train.py": ""})
    script = """[ ! -e step ] || exec stat -c '%n %Y %s' step out/db
    mkdir step; touch -d @1500000000 step; truncate -s 100G out/db; touch -r step out/db
    echo began; sleep 600"""
    roles = {"main": {"command": script}, "idle": {"command": "sleep 600", "helper": True}}
    printed(job := fresh.submit(roles=roles, code="code", outputs=["out", "./step*"]), "began")
    other.cli("admin", "restore", "-", input=fresh.cli("admin", "backup", "-").raw)
    finished(resumed := other.client.job(job.id))
    assert list(other.home.path.glob(f"**/{job.id}/1.main-0/times")), "they order the tasks' lines"
    found = [line.split() for line in output(resumed, attempt=2).splitlines()]
    assert (found[0][:2], found[1]) == (["step", "1500000000"], ["out/db", "1500000000", str(100 * 1024**3)])


@pytest.mark.slow
def test_a_site_moves_to_postgresql_with_a_job_running(fresh, postgres, tmp_path):
    done, gate = finished_job(fresh, tmp_path), fresh.gate()
    running = fresh.submit(f"echo before; {gate.wait}; echo after")
    printed(running, "before")
    before = done.info()
    personal.stop(fresh.home)
    fresh.cli("admin", "backup", file := tmp_path / "b.tar.gz")
    fresh.configure(database=postgres.new_database())
    fresh.cli("admin", "restore", file)
    fresh.home.database.unlink()
    gate.open()
    assert (finished(running)["attempt"], output(running), done.info()) == (1, "before\nafter\n", before)
    newer = fresh.run("true")
    assert [job["id"] for job in fresh.client.jobs()["jobs"]] == [newer.id, running.id, done.id]

    assert "--replace" in fresh.cli("admin", "restore", file, exits=2).stderr
    fresh.cli("admin", "backup", second := tmp_path / "c.tar.gz")
    later = fresh.run("echo 1 >$ROTA_OUTPUT_DIR/later")
    blobs = set(fresh.home.path.glob("blobs/*/*"))
    fresh.cli("admin", "restore", second, "--replace")
    assert fresh.client.jobs()["total"] == 3
    eventually(lambda: len(blobs - set(fresh.home.path.glob("blobs/*/*"))) == 2, "its outputs to be purged")
    assert not list(fresh.home.path.glob(f"jobs/*/{later.id}"))


@pytest.mark.slow
def test_a_job_that_ends_during_or_after_a_backup_keeps_its_outputs(fresh, other, tmp_path):
    gate, model = fresh.gate(), "$ROTA_OUTPUT_DIR/model"
    script = f"[ $ROTA_ATTEMPT = 1 ] || exit 0; head -c 4M /dev/urandom; echo -n a >{model}; echo began; "
    job = fresh.submit(f"{script}{gate.wait}; echo b >>{model}")
    printed(job, "began")
    fresh.cli("admin", "backup", before := tmp_path / "b.tar.gz")
    with fresh.start_cli("admin", "backup", "-") as backup:
        # It has copied the database, and cannot get past the log until the pipe is read.
        during = backup.stdout.read(100_000)
        gate.open()
        finished(job)
        eventually(lambda: not list(fresh.home.path.glob("jobs/*/*/*/outputs")), "its outputs to be moved")
        during += backup.stdout.read()
    other.cli("admin", "restore", "-", input=during)
    fresh.cli("admin", "restore", before, "--replace")
    for site, attempt in ((other, 2), (fresh, 1)):
        again = site.client.job(job.id)
        assert finished(again)["attempt"] == attempt
        again.download(folder := tmp_path / f"out-{attempt}")
        assert {each.name: each.read_text() for each in folder.iterdir()} == {"model": "ab\n"}


@pytest.mark.slow
def test_a_killed_backup_or_restore_leaves_no_copies(fresh, other, tmp_path):
    fresh.run("head -c 4M /dev/urandom | tee $ROTA_OUTPUT_DIR/model")
    whole = fresh.cli("admin", "backup", "-").raw

    def copies(site, *patterns):
        return [
            path
            for pattern in (".rota-partial-*/rota.db", *patterns)
            for path in site.home.path.glob(pattern)
        ]

    with fresh.start_cli("admin", "backup", "-", start_new_session=True) as backup:
        backup.stdout.read(100_000)
        os.killpg(backup.pid, signal.SIGKILL)
    assert copies(fresh) == []

    with other.start_cli("admin", "restore", "-", stdin=subprocess.PIPE, start_new_session=True) as restore:
        restore.stdin.write(whole[:-1_000_000])
        eventually(lambda: copies(other, "jobs/*/*/*/log")[1:], "the log to be restored in part")
        os.killpg(restore.pid, signal.SIGKILL)
    assert len(copies(other, "blobs/*/*")) == 3
    assert other.client.jobs()["total"] == 0
    eventually(lambda: not copies(other, ".rota-partial-*", "blobs/*/*", "jobs/*/*"), "the copies to go")


def repacked(data, change):
    with (
        tarfile.open(fileobj=io.BytesIO(data)) as source,
        tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar,
    ):
        for member in source:
            member.name, content = change(member.name, source.extractfile(member).read())
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return gzip.compress(out.getvalue())


@pytest.mark.slow
def test_a_damaged_backup_changes_nothing(fresh, other, tmp_path):
    finished_job(fresh, tmp_path)
    whole, own = fresh.cli("admin", "backup", "-").raw, other.run("true")
    server = other.address
    (file := tmp_path / "b.tar.gz").write_bytes(whole[:-8] + bytes(8))
    assert "CRC check failed" in other.cli("admin", "restore", file, "--replace", exits=2).stderr
    assert (other.address, len(list(other.home.path.glob("jobs/*/*")))) == (server, 1)
    assert "not a folder" in fresh.cli("admin", "backup", tmp_path / "no" / "b", exits=2).stderr
    personal.stop(other.home)
    newer = json.dumps({"format": 99, "rota": "9.0"}).encode()
    damaged = {
        "Not a gzipped file": b"hello",
        "ended before": whole[:-9],
        "is damaged": repacked(whole, lambda name, data: (name, data + b"x" * name.startswith("blobs/"))),
        "unknown file": repacked(whole, lambda name, data: (name.replace("jobs/", "jobs/../"), data)),
        "upgrade Rota": repacked(whole, lambda name, data: (name, newer if "backup" in name else data)),
    }
    for words, data in damaged.items():
        for blob in other.home.path.glob("blobs/*/*"):
            blob.unlink()
        assert words in other.cli("admin", "restore", "-", "--replace", input=data, exits=2).stderr
    assert [job["id"] for job in other.client.jobs()["jobs"]] == [own.id]


@pytest.mark.cluster
def test_a_site_on_kubernetes_and_s3_is_restored_onto_one_machine(kubernetes, other, tmp_path):
    job = kubernetes.run("seq 300000; echo model >$ROTA_OUTPUT_DIR/model")
    kubernetes.cli("admin", "backup", file := tmp_path / "b.tar.gz")
    other.cli("admin", "restore", file)
    copy = other.client.job(job.id)
    assert (output(copy), copy.files("outputs")) == (output(job), job.files("outputs"))


@pytest.mark.slow
def test_old_jobs_are_removed_and_then_purged(fresh):
    sweep = fresh.run("echo ${{ params.n }} | tee $ROTA_OUTPUT_DIR/n", sweep={"params": {"n": [1]}})
    running = fresh.submit("echo still; sleep 600")
    reaches(running, "running")
    fresh.configure(remove_after="0.1s", retention=0)
    assert running.state == "running"
    eventually(lambda: not list(fresh.home.path.glob("blobs/*/*")), "its outputs to be purged")
    eventually(lambda: [each.name for each in fresh.home.path.glob("jobs/*/*")] == [running.id])
    assert "no removed job" in fresh.cli("restore", sweep.id, exits=2).stderr
    running.cancel()
