"""On a shared machine, each user's tasks run as a Unix user of their own."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import pytest

import rota
from rota.backends.local import accounts
from rota.backends.local.settings import LocalSettings
from tests.conftest import MACHINE
from tests.support import needs
from tests.support.files import downloaded, with_code
from tests.support.people import Person
from tests.support.site import Site, finished, output, pid_of, printed, reaches


@pytest.fixture(scope="module")
def site():
    """In a folder that anyone may enter, and with two accounts that every Unix has."""
    needs.root()
    folder = Path(tempfile.mkdtemp(prefix="rota-privacy-"))
    folder.chmod(0o755)
    site = Site(folder, {"local": MACHINE | {"task_folder": str(folder / "tasks")}})
    site.alice = Person(site, "alice", {"unix_user": "daemon"}, default="member")
    site.bob = Person(site, "bob", {"unix_user": "nobody"}, default="member")
    yield site
    site.close()
    shutil.rmtree(folder)


@pytest.mark.slow
def test_a_task_runs_as_its_owner_with_its_code_and_gives_outputs(site, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/run").write_text(
        "id -un >/dev/stdout; touch new; cp run $ROTA_OUTPUT_DIR; echo $USER $ROTA_TOKEN"
    )
    job = site.alice.run("sh run", code="code")
    assert output(job) == "daemon\ndaemon\n"
    assert [file["path"] for file in job.files()] == ["new", "run"]
    assert "not found" in output(site.alice.run(["no-such-program"], "failed"))


@pytest.mark.slow
def test_a_users_files_are_resumed_as_theirs_and_then_moved_out_of_their_reach(site, tmp_path):
    with_code(tmp_path, {"f": ""})
    outside = site.folder / "alices"
    outside.mkdir(0o777)
    outside.chmod(0o777)
    script = f"""
    echo $ROTA_ATTEMPT >>own-$RANK; echo $ROTA_ATTEMPT >>out/$RANK; touch $ROTA_CHECKPOINT_DIR/$RANK
    until [ -e $ROTA_CHECKPOINT_DIR/$((1 - RANK)) ]; do sleep 0.1; done; [ $ROTA_ATTEMPT = 2 ] || exit 1
    [ $RANK = 1 ] || {{ echo linked >out/linked; ln out/linked {outside}
    echo moved >out/m; stat -c %i out/m; }}"""
    job = site.alice.run(script, code="code", outputs=["out", "own-*"], replicas=2, retries=1, backoff=0)
    (outside / "linked").write_text("changed")
    assert downloaded(job) == dict.fromkeys(["own-0", "own-1", "out/0", "out/1"], "1\n2\n") | {
        "out/linked": "linked\n",
        "out/m": "moved\n",
    }
    (blob,) = site.home.path.glob("blobs/*/" + hashlib.sha256(b"moved\n").hexdigest())
    assert (blob.stat().st_ino, blob.stat().st_uid) == (int(output(job)), 0)


def test_a_task_reads_neither_the_servers_data_nor_anothers(site):
    site.bob.client.set_secret("KEY", "only for bob")
    files = "$ROTA_OUTPUT_DIR/f $ROTA_CHECKPOINT_DIR/f $PWD/f"
    script = f"echo private | tee {files} >/dev/null; echo {files} /proc/$$/environ; exec sleep 600"
    job = site.bob.submit(script, secrets=["KEY"])
    theirs = printed(job, "environ").split()
    servers = [path for path in site.home.path.rglob("*") if path.is_file()]
    assert all(Path(path).read_bytes() for path in theirs)
    paths = " ".join(
        map(str, [*theirs, *servers, f"/proc/{site.address.pid}/environ", site.folder / "public"])
    )
    (site.folder / "public").write_text("public")
    (site.folder / "public").chmod(0o644)
    pid = pid_of(job)
    reading = f"for f in {paths}; do head -c 1 $f >/dev/null 2>&1 && echo $f; done; ! kill {pid} 2>/dev/null"
    assert output(site.alice.run(reading)) == f"{site.folder}/public\n"
    job.cancel()


def test_links_in_outputs_and_checkpoints_lead_the_server_nowhere(site, tmp_path):
    links = (
        f"ln -s {site.home.token} $ROTA_OUTPUT_DIR/token; ln -s {site.home.path} $ROTA_CHECKPOINT_DIR/home"
    )
    job = site.alice.run(f"test -L $ROTA_CHECKPOINT_DIR/home || {{ {links}; }}; touch $ROTA_CHECKPOINT_DIR/f")
    with pytest.warns(match="the link 'home' is not kept"):
        finished(job.clone(resume=True))
    for area in ("outputs", "checkpoints"):
        assert {file["path"] for file in job.files(area) if file["kind"] != "link"} <= {"f"}
    assert site.home.token.stat().st_uid == 0


def test_checkpoints_last_through_a_pause_and_into_anothers_clone(site):
    job = site.alice.submit(
        "cd $ROTA_CHECKPOINT_DIR; id -un >>who; cat who; [ $(wc -l <who) -gt 1 ] || sleep 600"
    )
    printed(job, "daemon")
    job.pause()
    reaches(job, "paused").resume()
    finished(job)
    clone = site.bob.client.job(job.id).clone(resume=True)
    finished(clone)
    assert output(clone) == "daemon\ndaemon\nnobody\n"


@pytest.mark.parametrize(
    ("name", "account", "message"),
    [
        ("rota-unknown", {}, "no Unix user"),
        ("bin", {}, "one of the system's"),
        ("carol", {"unix_user": "root"}, "can read the server's data"),
        ("dave", {"unix_user": "daemon"}, "the tasks of alice run as"),
    ],
)
def test_a_user_with_no_fit_account_runs_nothing(site, name, account, message):
    with pytest.raises((rota.Conflict, AssertionError), match=message):
        Person(site, name, account, default="member").submit("true")


def test_a_server_that_is_not_root_takes_users_only_if_they_trust_each_other(monkeypatch, tmp_path):
    monkeypatch.setattr(accounts.os, "geteuid", lambda: 1000)
    with pytest.raises(rota.Conflict, match="trusted_users"):
        accounts.Accounts(LocalSettings(), tmp_path).require_privacy()
    assert accounts.Accounts(LocalSettings(trusted_users=True), tmp_path).unix_user("alice", None) is None


@pytest.mark.slow
def test_a_job_from_when_users_were_trusted_does_not_run_as_the_server(team):
    needs.root()
    team.cli("nodes", "drain", "local")
    job_id = Person(team, "alice", {"unix_user": "daemon"}, default="member").submit("id").id
    team.configure(local=MACHINE | {"task_folder": str(team.folder / "tasks")})
    team.cli("nodes", "undrain", "local")
    assert "could not start" in finished(team.client.job(job_id), "failed")["reason"]


def test_another_users_python_gets_a_copy_of_rotas_startup_modules(site):
    probe = "import sys; print(sys.modules['_rota_frameworks'].__file__)"
    assert output(site.alice.run(["/usr/bin/python3", "-c", probe])).startswith(str(site.folder / "tasks"))
