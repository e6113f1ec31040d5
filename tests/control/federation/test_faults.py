"""Sites in separate network namespaces, through partitions and crashes."""

import sys
import time

import pytest

from tests.support.faults import (
    FAULTS,
    SMALL,
    Runs,
    block,
    federate,
    frozen,
    make_room,
    nothing_is_left,
    sees,
    survive_at_each_step,
)
from tests.support.networks import Network
from tests.support.site import finished
from tests.support.sites import agreed, approve, part_at
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CALL_A_LISTENER = """
import socket, subprocess, sys
with socket.create_server((sys.argv[1], 7000)):
    caller = f"import socket; socket.create_connection(('{sys.argv[1]}', 7000), float({sys.argv[3]}))"
    print(subprocess.run(["ip", "netns", "exec", sys.argv[2], sys.executable, "-c", caller]).returncode == 0)
"""


@pytest.fixture(scope="module")
def _long_lived_network(tmp_path_factory):
    """North listens. South and east only dial out, and so reach each other through north."""
    with Network(tmp_path_factory.mktemp("network")) as network:
        for name in ("north", "south", "east"):
            network.add_site(name, listens=name == "north")
        network.start()
        federate(network.sites)
        yield network


def test_a_site_that_only_dials_out_cannot_be_called(network):
    north, south, _ = (site.host for site in network.sites)

    def gets_through(caller, called, patience):
        return called.run(sys.executable, "-c", CALL_A_LISTENER, called.address, caller.namespace, patience)

    assert gets_through(south, north, "60").stdout == "True\n"
    assert gets_through(north, south, "0.5").stdout == "False\n"


@pytest.mark.parametrize(
    ("coordinator", "fault"), list(zip(["dials", "listens", "dials"], FAULTS, strict=True))
)
def test_every_step_of_the_start_survives(network, coordinator, fault):
    pair = network.sites[:2] if coordinator == "listens" else network.sites[1::-1]
    survive_at_each_step(network, *pair, fault)


def test_a_reservation_expires_and_a_late_order_to_start_is_not_followed(network):
    """South is cut off, and sees its reservations expire. East sleeps through the end of its own."""
    north, south, east = network.sites
    runs, timeout = Runs(north), 5
    blockers = [block(north, name) for name in ("reserved", "ordered", "asked")]

    def submit(project, guest):
        keys = {"site_timeout": timeout, "start_tries": 100, "backoff": 0, "resources": SMALL}
        return north.submit(runs.note, project=project, sites=["north", guest.name], **keys), guest

    jobs = (held, _), (late, _), (slept, _) = (
        submit("reserved", south),
        submit("ordered", south),
        submit("asked", east),
    )
    for job, guest in jobs:
        part_at(guest, job)
    for job, guest in jobs:
        approve(job, guest)
    for job, guest in jobs:
        sees(north, job, guest, "starting")
    expiry = time.time() + 2 * timeout + 10
    south.host.cut()
    with frozen(east):
        for queue in ("ordered", "asked"):
            make_room(north, queue)
        eventually(lambda: runs.of(late) == runs.of(slept) == {"north": [1]}, "north to start", patience=30)
        for job in (held, late):
            sees(south, job, south, "waiting", "reservation_expired")
        assert south.in_use() == 0
        eventually(lambda: time.time() > expiry)
    south.host.mend()
    for blocker in blockers:
        blocker.cancel()

    for job, guest in jobs:
        agreed(job, [north, guest])
    assert runs.of(held) == {"north": [1], "south": [1]}
    for job, guest in jobs[1:]:
        assert runs.of(job) == {"north": [1, 2], guest.name: [1]}
        told = f"interrupted at {guest.name} (its reservation expired)"
        assert any(event["message"].startswith(told) for event in job.info()["events"])
    nothing_is_left(network.sites)


@pytest.mark.parametrize("fails", ["coordinator", "participant"])
def test_a_failure_is_reported_while_the_other_site_is_down(network, fails):
    north, south, _ = network.sites
    failing, down = (north, south) if fails == "coordinator" else (south, north)
    runs, gate = Runs(north), north.gate()
    roles = {
        "fails": {"sites": failing.name, "command": f"{runs.note}; {gate.wait}; exit 3"},
        "waits": {"sites": down.name, "command": f"{runs.note}; sleep 600"},
    }
    job = approve(north.submit(roles=roles, site_timeout=600), south)
    eventually(lambda: len(runs.of(job)) == 2, "both to run")
    part = part_at(failing, job)
    down.kill_server()
    gate.open()
    info = finished(part.wait(15), "failed")
    assert (info["reason"], info["exit_code"]) == ("fails-0 exited with code 3", 3)

    down.start()
    assert finished(part_at(down, job), "failed")["reason"] == f"failed at {failing.name} (a task failed)"
    assert runs.of(job) == {"north": [1], "south": [1]}
    nothing_is_left([north, south])
