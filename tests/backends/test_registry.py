"""A job records its cluster, and one from a cluster that the server has left is not taken for its own."""

import sqlite3
from contextlib import closing

import pytest

import rota
from rota.backends.capabilities import Exec
from rota.backends.registry import Backends
from tests.compatibility.stored import SETTINGS, StoredHome
from tests.support.jobs import job_of
from tests.support.leader import Backend
from tests.support.site import Site, finished, printed, reaches

FIRST_ATTEMPT_WAITS = "touch $ROTA_OUTPUT_DIR/f; echo up; [ $ROTA_ATTEMPT = 2 ] || sleep 600"


def change(site, *statements):
    with closing(sqlite3.connect(site.home.database)) as database, database:
        for each in statements:
            database.execute(each)


def test_a_missing_capability_is_one_clear_error():
    with pytest.raises(rota.Conflict, match="the pretend backend cannot run commands in a task"):
        Backends(Backend()).of(job_of({"command": "true"}), Exec)


@pytest.mark.slow
def test_jobs_from_another_cluster_say_where_their_files_are(fresh):
    resumed, cancelled = jobs = [fresh.submit(FIRST_ATTEMPT_WAITS, resources={"cpu": 0.1}) for _ in range(2)]
    for job in jobs:
        printed(job, "up")
        job.pause()
        assert reaches(job, "paused").cluster == "local"
    fresh.kill_server()
    change(fresh, "UPDATE jobs SET cluster = 'kubernetes'")
    with pytest.raises(
        rota.Conflict, match="ran on the cluster kubernetes, which this server no longer uses"
    ):
        resumed.files()
    resumed.resume()
    cancelled.cancel()
    assert "files it left on kubernetes" in str(finished(resumed)["events"])
    assert "its files stay on the cluster kubernetes" in str(finished(cancelled, "cancelled")["events"])
    assert (resumed.cluster, cancelled.cluster) == ("local", "kubernetes")


@pytest.mark.slow
def test_an_upgrade_finds_each_jobs_cluster_from_its_tasks(tmp_path):
    with closing(Site(tmp_path, SETTINGS)) as site:
        stored = StoredHome("0001")
        stored.write_files(site.home.path)
        stored.write_database(site.home.database)
        change(
            site,
            "UPDATE tasks SET node = 'node1' WHERE job IN (SELECT seq FROM jobs WHERE name = 'fails')",
        )
        clusters = [site.client.job(name).cluster for name in ("train", "fails", "held")]
        assert clusters == ["local", "kubernetes", None]
