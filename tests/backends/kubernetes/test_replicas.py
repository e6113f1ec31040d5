"""Several servers on one database: all serve, one schedules, and a stale one does no harm."""

import os
import signal

import pytest

from tests.support.cluster import ClusterSite, variable
from tests.support.http import request
from tests.support.site import Site, finished, output, printed, reaches
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster


@pytest.fixture
def pair(request, tmp_path):
    """The leader, and the other."""
    variable("ROTA_TEST_IMAGE", "a Kubernetes cluster, and an image on it")
    shared = {
        "database": request.getfixturevalue("postgres").new_database(),
        "storage": str(tmp_path / "storage"),
    }
    for name in ("token_file", "secret_key_file"):
        (tmp_path / name).write_text(os.urandom(16).hex())
        shared[name] = str(tmp_path / name)
    first = ClusterSite(tmp_path / "first", shared)
    second = Site(tmp_path / "second", first.settings, first.shared)
    second.job_defaults = first.job_defaults
    try:
        eventually(lambda: first.client.status()["leads"])
        assert not second.client.status()["leads"]
        yield first, second
    finally:
        try:
            second.close()
        finally:
            first.close()


def test_the_other_serves_everything_and_takes_over_from_a_killed_leader(pair, tmp_path):
    leader, other = pair
    gate = leader.gate()
    other.client.set_secret("S", "hunter2")
    job = other.submit(f"echo one $S | tee $ROTA_OUTPUT_DIR/f; {gate.wait}; echo two $S", secrets=["S"])
    printed(job, "one")
    assert job.download(tmp_path / "live")[0].read_text() == "one hunter2\n"
    assert other.client.status()["nodes"] == leader.client.status()["nodes"]
    leader.kill_server()
    later = other.submit("true")
    gate.open()
    assert (finished(job)["attempt"], output(job)) == (1, "one ***\ntwo ***\n")
    finished(later)
    assert other.client.status()["leads"]


def test_a_frozen_leader_that_wakes_up_changes_nothing(pair):
    leader, other = pair
    gate, ran = leader.gate(), leader.shared / "ran"
    first = other.submit(f"echo first >>{ran}; echo one; {gate.wait}; echo two")
    printed(first, "one")
    pid = leader.address.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        gate.open()
        second = other.submit(f"echo second >>{ran}; sleep 600")
        before = finished(first)
        reaches(second, "running")
    finally:
        os.kill(pid, signal.SIGCONT)
    eventually(lambda: "no longer leads" in leader.home.server_log.read_text())
    finished(leader.submit("true"))
    assert (other.client.status()["leads"], leader.client.status()["leads"]) == (True, False)
    assert (first.info(), output(first)) == (before, "one\ntwo\n")
    assert (second.state, second.info()["attempt"], ran.read_text()) == ("running", 1, "first\nsecond\n")


def test_jobs_ride_out_a_restart_of_the_database(pair, postgres):
    leader, other = pair
    gate = leader.gate()
    job = other.submit(f"echo one; {gate.wait}; echo two; exit 3")
    printed(job, "one")
    postgres.stop()
    try:
        gate.open()
        assert request(other, "GET", "/readyz")[0] == 503
        eventually(lambda: "no longer leads" in leader.home.server_log.read_text())
    finally:
        postgres.start()
    assert (finished(job, "failed")["exit_code"], output(job)) == (3, "one\ntwo\n")
