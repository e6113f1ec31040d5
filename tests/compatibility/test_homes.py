"""What an earlier release has stored is opened by this one."""

import sqlite3
from contextlib import closing

import pytest

import rota
from rota.store.db.database import MIGRATIONS, SCHEMA_VERSION
from tests.compatibility.stored import HOMES, MAKE, PASSWORD, SETTINGS, StoredHome
from tests.support.http import request
from tests.support.people import call
from tests.support.site import Site, finished, output

VERSIONS = sorted(each.name for each in HOMES.iterdir())


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, SETTINGS)
    yield site
    site.close()


def as_far_as(recorded, answer):
    """Without the fields that have been added since."""
    if isinstance(recorded, dict) and isinstance(answer, dict):
        return {key: as_far_as(recorded[key], each) for key, each in answer.items() if key in recorded}
    if isinstance(recorded, list) and isinstance(answer, list) and len(recorded) == len(answer):
        return list(map(as_far_as, recorded, answer))
    return answer


def test_every_schema_that_a_migration_follows_has_a_stored_home():
    schemas = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    missing = [each for each in schemas if each not in VERSIONS and each != SCHEMA_VERSION]
    assert not missing, f"run `{MAKE}` in a checkout of the last release with schema {missing[0]}"
    assert VERSIONS


# A backup is migrated as SQLite, whichever database it then fills.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "database"), [("home", "sqlite"), ("home", "postgres"), ("backup", "sqlite")]
)
@pytest.mark.parametrize("version", VERSIONS)
def test_it_shows_what_it_did_and_works_on(request, site, tmp_path, version, form, database):
    stored = StoredHome(version)
    if database == "postgres":
        site.configure(database=request.getfixturevalue("postgres").new_database())
    if form == "backup":
        site.cli("admin", "restore", "-", input=stored.backup(tmp_path / "scratch"))
    else:
        stored.write_files(site.home.path)
        if database == "postgres":
            request.getfixturevalue("postgres").load(site.settings["database"], stored.postgres_dump)
        else:
            stored.write_database(site.home.database)
    shows_what_it_did(site, stored)
    works_on(site, stored)


def shows_what_it_did(site, stored):
    for recorded in stored.lines("shown"):
        status, answer = request(site, "GET", f"/api/v1/{recorded['path']}")
        assert (status, as_far_as(recorded["answer"], answer)) == (200, recorded["answer"]), recorded["path"]


def works_on(site, stored):
    job = site.client.job
    ranked = site.client.jobs(within="sweep", param="x>0", sort="loss", reverse=True)["jobs"]
    assert [(each["detail"], each["metrics"]) for each in ranked] == [
        ("x=2", {"loss": 2}),
        ("x=1", {"loss": 1}),
    ]
    call(site, "POST", "/login", {"user": "member", "password": PASSWORD})
    with rota.Client(site.address.url, (stored.folder / "token").read_text()) as member:
        member.job("held").approve()
    train = job("train")
    assert [job(name).cluster for name in ("train", "paused", "workflow")] == ["local", "local", None]
    given = {"source": train.record()["source"], "code": train.info()["code"], "idempotency_key": "once"}
    assert call(site, "POST", "/jobs", given)["job"]["id"] == train.id
    job("paused").resume()
    job("last").resume()
    for each, printed in [
        (train.clone(), "reversed secret\n"),
        (site.client.submit("template:greet"), "train.sh\nhello world\n"),
        (site.client.restore("removed"), "removed\n"),
        (job("held"), "approved\n"),
        (job("paused"), "began\n7\n"),
        (job("last"), "2\n"),
    ]:
        finished(each)
        assert printed in output(each)
    finished(job("workflow"))
    assert site.client.counts(within="*", name="train") == {"succeeded": 2}
    assert site.client.counts(within="*", name="*move*") == {"succeeded": 1}


@pytest.mark.slow
def test_a_newer_home_is_refused_untouched(site):
    stored = StoredHome(VERSIONS[-1])
    stored.write_files(site.home.path)
    stored.write_database(site.home.database)
    with closing(sqlite3.connect(site.home.database)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")

    def contents():
        files = (path for path in site.home.path.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if path != site.home.server_lock}

    before = contents()
    assert "written by a newer Rota (schema 9999); upgrade Rota" in site.cli("ls", exits=1).stderr
    assert contents() == before
