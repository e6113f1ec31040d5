"""Time limits and idleness, with a server that goes away and with no metrics server."""

import time

import pytest

from tests.support.site import finished, printed, reaches
from tests.support.waiting import eventually


@pytest.fixture(params=["fresh", pytest.param("own", marks=pytest.mark.cluster)])
def site(request):
    return request.getfixturevalue(request.param)


SMALL = {"cpu": 0.05}


@pytest.mark.slow
def test_timeouts_hold_while_the_server_is_down(site):
    limit, gate, last_gate, saved = 10, site.gate(), site.gate(), site.shared / "saved"
    extended = reaches(site.submit(last_gate.wait, timeout=limit, resources=SMALL), "running")
    extended.extend(600)
    save = f"sleep 1; echo state >$ROTA_OUTPUT_DIR/kept; touch {saved}; exit 0"
    late = site.submit(f"trap '{save}' TERM; echo up; sleep 600 & wait", timeout=limit + 2, resources=SMALL)
    in_time = [site.submit(f"{gate.wait}; exit {code}", timeout=limit, resources=SMALL) for code in (0, 3)]
    for job in (late, *in_time):
        reaches(job, "running")
    site.kill_server()
    gate.open()
    eventually(saved.exists, "the job to be stopped with no server")

    info = finished(late, "failed")
    assert (info["exit_code"], info["reason_code"], info["attempt"]) == (124, "timeout", 1)
    assert site.cli("download", late.id, "out").returncode == 0
    assert (site.folder / "out/kept").read_text() == "state\n"
    for info in (finished(in_time[0]), finished(in_time[1], "failed")):
        assert not any("timed out" in event["message"] for event in info["events"]), info["events"]
        assert info["duration"] < limit
    assert in_time[1].exit_code == 3
    last_gate.open()
    finished(extended)


@pytest.mark.slow
def test_only_what_is_known_to_be_unused_is_ended(site):
    site.configure(monitoring={"every": 0.7})
    keys = {"idle_timeout": 4, "grace": 1, "resources": SMALL}
    in_use = [
        site.submit("echo up; while :; do :; done", **keys),
        site.submit("while :; do echo up; sleep 1; done", **keys),
        # Nothing here can read these GPUs.
        unread := site.submit("echo up; sleep 600", **keys | {"resources": SMALL | {"gpu": 1}}),
    ]
    for job in in_use:
        printed(job, "up")
    began = time.monotonic()
    assert finished(site.submit("sleep 600", **keys), "cancelled")["reason"] == "unused for 4s"
    assert time.monotonic() - began > 4
    assert "cannot measure the GPUs of main-0" in eventually(lambda: unread.info()["warnings"])[0]
    assert [job.state for job in in_use] == ["running"] * 3
