"""Two sites that link, share a project and run a job, each through its own console."""

import tarfile
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.conftest import MACHINE
from tests.support.dialogs import lose_the_answer
from tests.support.http import request
from tests.support.people import Person, call
from tests.support.servers import free_port
from tests.support.site import Site, output
from tests.support.sites import agreed, part_at

TRAIN = """echo reading ${{ site.data }}
awk -v lr=${{ site.lr }} 'BEGIN { for (r = 1; r <= 30; r++) print "::metric step=" r, "loss=" exp(-r * lr) }'
echo weights > $ROTA_OUTPUT_DIR/model
printf 'round 1\\rround 30 \\033[32mdone\\033[0m\\n'
"""


@pytest.fixture
def sites(tmp_path):
    with ExitStack() as stack:
        made = []
        for name in ("north", "south"):
            (tmp_path / name).mkdir()
            made.append(
                Site(
                    tmp_path / name, {"local": MACHINE | {"trusted_users": True}}, shared=tmp_path / "shared"
                )
            )
            made[-1].name = name
            stack.callback(made[-1].close)
        yield made


@pytest.mark.slow
def test_two_sites_link_share_a_project_and_see_a_run_side_by_side(sites, new_console):
    north, south = (new_console(site).sign_in() for site in sites)
    for console in (north, south):
        console.link("Projects").click()
    expect(north.page.get_by_text("No projects yet")).to_be_visible()
    north.act("Set up this site", "Save", name="north", listen_on=f"127.0.0.1:{free_port()}")
    south.act("Set up this site", "Save", name="south")
    _, unseen = lose_the_answer(north, "Invite a site", "Invite")
    invitation = north.send("Invite").get_by_label("The invitation", exact=True).input_value()
    north.button("Done").click()
    assert request(sites[1], "POST", "/api/v1/peers", {"invitation": unseen.json()["invitation"]})[0] == 409
    lose_the_answer(south, "Accept an invitation", "Accept", invitation=f" {invitation}\n")
    south.send("Accept")
    expect(north.row("south")).to_contain_text("linked")

    north.act("New project", "Create", name="study", description="Risk from chest scans", other_sites="south")
    expect(south.page.get_by_text("north invites this site to the project study")).to_be_visible()
    south.look("projects")
    south.act("Join", "Join", metrics=True)
    south.link("study").click()
    for console, lr in ((north, "0.2"), (south, "0.05")):
        console.act("New variable", "Save", name="data", value=f"/srv/{console.site.name}")
        bounds = {"the_other_sites": ["peer_writable"], "least": "0.01", "most": "1"}
        console.act("New variable", "Save", name="lr", value=lr, **bounds)
    north.expect_errors("status of 422")
    dialog = north.act("Set lr at south", "Send", value="2")
    expect(dialog.get_by_role("alert")).to_contain_text("at south")
    north.send("Send", value="0.1")
    expect(south.row("lr").first.get_by_role("cell").nth(2)).to_have_text("0.1")
    expect(north.page.get_by_text("/srv/south")).to_have_count(0)

    south.act("Grant", "Save", paths_to_write=f"{sites[1].shared}\n")
    expect(south.page.get_by_text(str(sites[1].shared))).to_be_visible()
    gate = sites[0].gate()
    job = sites[0].submit(TRAIN + gate.wait, name="rounds", project="study", sites="all")
    north.link("rounds").click()
    north.link("Sites").click()
    here, there = (north.page.get_by_role("region", name=site.name, exact=True) for site in sites)
    expect(there).to_contain_text("review")
    rita = new_console(sites[1]).sign_in(Person(sites[1], "rita", default="reviewer"))
    rita.page.get_by_role("link", name="Reviews").click()
    rita.link("rounds").click()
    reach = rita.page.locator("section", has_text="What it reaches")
    expect(reach).to_contain_text(f"/srv/southReads and writes{sites[1].shared}")
    rita.look("reach")
    rita.act("Approve", "Approve", note="agreed on Monday", also_let_in_same=True)
    expect(here).to_contain_text("round 30 done")
    expect(there).to_contain_text("south does not share its logs")

    south.open(f"/jobs/{job.id}/sites")
    south.button("Share").click()
    call(sites[1], "PATCH", f"/jobs/{job.id}/shares", {"add": ["messages"]})
    south.send("Save", logs=True, outputs=True)
    expect(there).to_contain_text("logs, messages, metrics, outputs")
    gate.open()
    agreed(job, sites)
    expect(there).to_contain_text("round 30 done")
    expect(there).to_contain_text("succeeded")
    expect(north.page.locator("figcaption > span")).to_have_text(["north", "south"])
    assert here.bounding_box()["y"] == there.bounding_box()["y"]
    assert "reading /srv/south" in output(part_at(sites[1], job))
    north.look("federated-run")
    with tarfile.open(north.download("Its outputs")) as archive:
        assert archive.extractfile("model").read() == b"weights\n"
    north.link("Its whole log").click()
    expect(north.page.get_by_role("region", name="Log", exact=True)).to_contain_text("reading /srv/south")

    keys = {"sites": "all", "min_sites": 1, "wait_for_reviews": True, "site_timeout": 1}
    alone = sites[0].submit("true", project="study", **keys)
    expect(north.open(f"/jobs/{alone.id}").get_by_text("It waits for the review at south")).to_be_visible()
    north.act("Proceed", "Proceed with it")
    expect(north.page.get_by_text("result may lack the work of south.")).to_be_visible()

    south.open("/projects/study")
    south.act("New secret", "Save", name="DB_PASSWORD", value="hunter2")
    expect(south.row("DB_PASSWORD")).to_be_visible()
    south.look("project")
    expect(south.button("End the approval of rounds")).to_be_visible()
    # Rita is no member of the project, so she cannot open its page.
    expect(rita.row("rounds")).to_contain_text("rita (you)")
    rita.look("standing-approvals")
    rita.link("rounds").click()
    expect(rita.page.get_by_text("by a standing approval that rita gave")).to_be_visible()
    rita.look("standing-approval")
    assert call(Person(sites[1], "vic", default="viewer"), "GET", "/approvals") == []
    rita.act("End the approval", "End it")
    expect(south.page.get_by_text("every job from another site waits for a review")).to_be_visible()
    south.act("Leave", "Leave")
    expect(north.open("/projects/study").get_by_role("row", name="south left")).to_be_visible()
    for console in (north, south, rita):
        console.page.close()
