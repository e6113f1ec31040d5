"""A service's page, with Python's own file server as the service."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.http import request
from tests.support.services import serve, settles
from tests.support.site import finished, reaches
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

NAME = "sentiment-classifier-multilingual-distilled-int8-eu-west-canary"


def serve_files(site, folder, text, *, name=NAME, before="true", **keys):
    (folder / text).mkdir()
    (folder / text / "index.html").write_text(text)
    command = f"{before}; exec python3 -m http.server -b 127.0.0.1 -d {folder / text} $ROTA_PORT_WEB"
    return serve(site, command, name=name, **keys)


def test_the_page_is_the_services_through_updates_and_rollbacks(site, console, tmp_path):
    def answer():
        return request(site, "GET", f"/api/v1/services/{NAME}/")

    first, gate = serve_files(site, tmp_path, "one", replicas=2), site.gate()
    page = console.open(f"/jobs/{first.id}")
    heading = page.locator("main header").first
    versions, replicas = (page.get_by_role("region", name=name) for name in ("Versions", "Replicas"))
    expect(page.get_by_text("2 of 2 ready")).to_be_visible()
    assert page.locator(".address").inner_text() == f"{site.address.url}/api/v1/services/{NAME}/"

    # Only one new replica gets past the gate, so the update stops halfway.
    second = serve_files(site, tmp_path, "two", before=f"mkdir {tmp_path}/lock || {gate.wait}", replicas=2)
    expect(page.get_by_text("It has 1 of its 2 replicas ready")).to_be_visible()
    expect(page.get_by_text("2 of 2 ready")).to_be_visible()
    ready = replicas.get_by_role("row").filter(has_text="gets requests")
    expect(ready).to_contain_text([second.id, first.id])
    console.look("service-updating")
    assert re.search(rf"{first.id} +running +2/2 +{second.id} \(1/2 ready\)", site.cli("services").stdout)
    console.act("Scale", "Scale", replicas="1")
    finished(first)
    expect(versions.get_by_role("row")).to_contain_text(["Version", "current", "replaced"])
    expect(heading).to_contain_text(re.compile(f"running.*{second.id}"))
    assert answer() == (200, "two")
    ready.get_by_role("link", name="Log of").press("Enter")
    expect(page.get_by_role("region", name="Log")).to_contain_text("GET / HTTP")
    page.go_back()

    broken = serve(site, ["python3", "-c", "import no_such_model"], name=NAME)
    expect(page.get_by_role("alert")).to_contain_text("No module named 'no_such_model'")
    expect(versions.get_by_role("row").filter(has_text=broken.id)).to_contain_text("rolled back")
    expect(page.get_by_text("1 of 1 ready")).to_be_visible()
    console.look("service-rolled-back")
    console.link(first.id).press("Enter")
    expect(page.get_by_role("region", name="The command")).to_contain_text(f"{tmp_path}/one")
    expect(console.link("Show the current version")).to_be_visible()
    console.look("service-version")
    console.link("Overview").press("Enter")

    console.button("Roll back to this").press("Enter")
    console.button("Roll back").press("Enter")
    finished(second)
    expect(page.get_by_text("1 of 1 ready")).to_be_visible()
    assert answer() == (200, "one")

    stuck = serve(site, "sleep 600", name=NAME)
    console.act("Abandon the update", "Abandon it")
    assert "update abandoned by ada; rolled back to" in finished(stuck, "cancelled")["reason"]
    assert answer() == (200, "one")

    # The address still names the first version, which ended long ago.
    both = [site.client.job(NAME), serve(site, "sleep 600", name=NAME)]
    console.button("Pause").click()
    for version in both:
        reaches(version, "paused")
    expect(page.get_by_text("not serving")).to_be_visible()
    console.button("Resume").click()
    expect(page.get_by_text("1 of 1 ready")).to_be_visible()
    console.act("Cancel", "Cancel it")
    for version in both:
        finished(version, "cancelled")
    assert answer()[0] == 404
    expect(heading).to_contain_text("cancelled")
    console.look("service-ended")

    console.expect_errors("status of 404")
    console.act("Remove", "Remove it")
    expect(page.get_by_text("This service was removed")).to_be_visible()
    eventually(lambda: site.client.counts(name=NAME) == {})
    console.button("Restore").click()
    expect(page.get_by_text(f"Restored {NAME}")).to_be_visible()
    assert site.client.counts(name=NAME) == {"succeeded": 2, "failed": 1, "cancelled": 3}


def test_cancelling_an_update_in_the_list_stops_the_service(site, console, tmp_path):
    first = serve_files(site, tmp_path, "one", name="listed")
    settles(first, 1)
    update = serve(site, "sleep 600", name="listed")
    page = console.open("/jobs?q=listed")
    expect(page.get_by_label("Select listed")).to_have_count(2)
    page.get_by_label("Select listed").first.check()
    console.button("Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("A service stops as a whole")
    console.button("Cancel it").click()
    for version in (first, update):
        finished(version, "cancelled")
