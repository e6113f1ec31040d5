"""An upgrade with jobs running."""

import shutil
from pathlib import Path

import psutil
import pytest

import rota
from rota.store.db.database import SCHEMA_VERSION
from tests.support.people import call
from tests.support.site import finished, is_alive, output, pid_of, printed

NEXT_SCHEMA = f"{int(SCHEMA_VERSION) + 1:04}"
# To change a column, SQLite has to copy its table, and drop the one that all the others refer to.
MIGRATION = f"""
from alembic import op

revision, down_revision = {NEXT_SCHEMA!r}, {SCHEMA_VERSION!r}


def upgrade():
    with op.batch_alter_table("jobs", table_kwargs={{"sqlite_autoincrement": True}}) as jobs:
        jobs.alter_column("reason", nullable=True)
"""


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def install(package):
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(Path(rota.__file__).parent, package, ignore=shutil.ignore_patterns("built"))


def upgrade(package):
    install(package)
    edit(package / "version.py", rota.__version__, "999.0.0")
    edit(package / "store/db/database.py", f'"{SCHEMA_VERSION}"', f'"{NEXT_SCHEMA}"')
    (package / f"store/db/migrations/versions/{NEXT_SCHEMA}_next.py").write_text(MIGRATION)


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_running_jobs_outlive_their_code_and_their_schema(request, fresh, tmp_path, monkeypatch, database):
    if database == "postgres":
        fresh.configure(database=request.getfixturevalue("postgres").new_database())
    install(package := tmp_path / "installed/rota")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    gate = fresh.gate()
    script = f"seq 5000; {gate.wait}; seq 5001 10000; echo model >$ROTA_OUTPUT_DIR/$RANK"
    whole = "".join(f"{number}\n" for number in range(1, 10001))
    done = fresh.run("echo done", labels={"kept": "yes"})
    pair, failing = fresh.submit(script, replicas=2), fresh.submit(f"{script}; exit 3")
    endless = fresh.submit("echo began; sleep 600")
    workflow = fresh.submit(jobs={"a": {"command": script}, "b": {"needs": "a", "command": "echo next"}})
    for job, text in ((pair, "5000"), (failing, "5000"), (endless, "began")):
        printed(job, text)
    old, before = fresh.address, done.info()
    (launcher,) = psutil.Process(old.pid).children()

    upgrade(package)
    # Until a new client comes, the old server goes on, and its launcher forks old supervisors.
    printed(late := fresh.submit(script), "5000")
    queued = fresh.submit("echo at last", resources={"cpu": 16})
    supervisors = [psutil.Process(pid_of(job)).parent() for job in (pair, endless, late)]
    assert {each.ppid() for each in supervisors} == {launcher.pid}
    fresh.cli("ls")
    assert (call(fresh, "GET", "/status")["version"], is_alive(old.pid)) == ("999.0.0", False)
    assert all(is_alive(each.pid) for each in supervisors)

    assert fresh.cli("exec", endless.id, "--", "echo", "inside").stdout == "inside\n"
    endless.cancel()
    gate.open()
    assert [finished(job)["attempt"] for job in (pair, late, queued)] == [1, 1, 1]
    assert (finished(failing, "failed")["exit_code"], output(failing)) == (3, whole)
    assert [output(pair, task="main-0"), output(pair, task="main-1"), output(late)] == [whole] * 3
    assert [each["path"] for each in pair.files()] == ["0", "1"]
    assert [each["state"] for each in finished(workflow)["jobs"]] == ["succeeded"] * 2
    finished(endless, "cancelled")
    assert (done.info(), fresh.client.counts(label="kept")) == (before, {"succeeded": 1})
