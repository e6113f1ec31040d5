"""Queues lend, take back and limit GPUs."""

import pytest

from tests.support.people import call, set_queue
from tests.support.site import finished, output, printed, reaches, reaches_reason

SAVES_WHEN_ASKED = """
cd $ROTA_CHECKPOINT_DIR
[ -e saved ] && exec cat saved
trap 'echo step 7 >saved; exit 1' TERM
echo training
sleep 600 & wait
"""


@pytest.fixture
def nodes(site):
    """Each has 4 GPUs."""
    names = [node["name"] for node in site.client.nodes()]
    yield names
    site.drain()
    for queue in site.client.queues():
        call(site, "DELETE", f"/queues/{queue['name']}")
    site.cli("nodes", "undrain", *names)


def submit(site, command, queue, gpu, **keys):
    return site.submit(command, queue=queue, resources={"gpu": gpu, "cpu": 0.1}, **keys)


def test_a_borrower_is_preempted_saves_and_goes_on_with_no_retry(site, nodes):
    set_queue(site, "lender", guarantee={"gpu": 4 * len(nodes)})
    set_queue(site, "borrower")
    elders = [reaches(submit(site, "sleep 600", "lender", 4), "running") for _ in nodes[1:]]
    borrower = submit(site, SAVES_WHEN_ASKED, "borrower", 4, grace="1m")
    printed(borrower, "training")
    assert {queue["name"]: queue["borrowed"]["gpu"] for queue in site.json("queues")}["borrower"] == 4
    gate = site.gate()
    reaches(submit(site, gate.wait, "lender", 1), "running")
    assert "the queue lender takes back what it lent" in site.cli("why", borrower.id).stdout
    gate.open()
    info = finished(borrower)
    assert (info["attempt"], info["preemptions"], output(borrower, attempt=2)) == (2, 1, "step 7\n")
    assert [job.info()["attempt"] for job in elders] == [1] * len(elders)


def test_a_ceiling_holds_a_job_back_until_it_is_raised(site, nodes):
    set_queue(site, "lab", ceiling={"gpu": 2})
    reaches(submit(site, "sleep 600", "lab", 2), "running")
    job = submit(site, "true", "lab", 1)
    reaches_reason(job, "the ceiling of the queue lab is 2, and the queue holds 2")
    site.cli("queues", "set", "lab", "ceiling.gpu=3")
    finished(job)


def test_a_short_job_backfills_and_one_with_no_end_does_not(site, nodes):
    gate = site.gate()
    reaches(submit(site, gate.wait, "default", 3, replicas=len(nodes), timeout="1h"), "running")
    gang = submit(site, "true", "default", 4, replicas=len(nodes))
    endless = submit(site, "true", "default", 1)
    reaches_reason(endless, f"behind job {gang.id}")
    finished(submit(site, "true", "default", 1, timeout="5m"))
    gate.open()
    assert finished(gang)["started_at"] < finished(endless)["started_at"]


def test_a_drained_node_finishes_its_jobs_and_takes_no_more(site, nodes):
    gate = site.gate()
    running = reaches(site.submit(gate.wait), "running")
    site.cli("nodes", "drain", *nodes, "--reason", "new fans")
    reaches_reason(job := site.submit("true"), "drained")
    assert "new fans" in site.cli("nodes").stdout
    gate.open()
    finished(running)
    site.cli("nodes", "undrain", nodes[-1])
    assert finished(job)["tasks"][0]["node"] == nodes[-1]


def test_a_queues_own_node_takes_its_jobs_and_no_others(site, nodes):
    set_queue(site, "lab", nodes=nodes[-1])
    job = submit(site, "true", "lab", 1)
    assert finished(job)["tasks"][0]["node"] == nodes[-1]
    everywhere = "run", "--gpu", 4, "--cpu", 0.1, "--replicas", len(nodes), "--image", "any", "--", "true"
    assert "can never run" in site.cli(*everywhere, exits=2).stderr
