"""A job's timeout and priority, changed from its page."""

from playwright.sync_api import expect

from tests.support.site import reaches


def test_a_job_is_given_longer_and_another_priority(site, console):
    gate = site.gate()
    job = reaches(site.submit(gate.wait, timeout="1h"), "running")
    page = console.open(f"/jobs/{job.id}")
    console.expect_errors("status of 422")
    dialog = console.act("Extend", "Extend", timeout="5m")
    expect(dialog.get_by_role("alert")).to_contain_text("may run for 1h already")
    console.look("extend")
    console.send("Extend", timeout="2h 30m")
    expect(page.get_by_role("definition").filter(has_text="2h 30m")).to_be_visible()
    console.act("Priority", "Save", priority="-7").wait_for(state="detached")
    assert (job.info()["timeout"], job.info()["priority"]) == (9000, -7)

    console.button("Priority").click()
    gate.open()
    expect(page.get_by_text("was closed")).to_be_visible()
    expect(console.button("Extend").or_(console.button("Priority"))).to_have_count(0)
