"""Signing in and out, what is offered, and staying up to date."""

from datetime import datetime, timedelta
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from tests.conftest import MACHINE
from tests.support.http import request
from tests.support.identity import Provider
from tests.support.people import Person, call, set_queue
from tests.support.site import Site, reaches

pytestmark = pytest.mark.slow


def test_a_link_signs_in_once_and_the_page_follows_the_server_through_a_restart(site, new_console):
    link = site.cli("console", "--no-open").stdout.strip()
    console, late = new_console(site), new_console(site)
    console.page.goto(link)
    expect(console.page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert (console.page.context.cookies(), "#" in console.page.url) == ([], False)

    late.expect_errors("status of 401")
    late.page.goto(link)
    expect(late.page.get_by_role("alert")).to_contain_text("has been used")
    late.look("sign-in")

    gate = site.gate()
    job = reaches(site.submit(f"echo before; {gate.wait}; echo after", name="survivor"), "running")
    console.page.get_by_role("searchbox").fill("survivor")
    expect(console.page.locator("tbody tr")).to_have_count(1)
    expect(console.row(job.id)).to_contain_text("running")
    log = late.sign_in().open(f"/jobs/{job.id}/logs").get_by_role("region", name="Log")
    expect(log).to_have_text("before")
    moved = new_console(site).sign_in()
    expect(moved.row(job.id)).to_be_visible()
    for each in (console, late, moved):
        each.expect_errors("net::ERR_|WebSocket")
    moved.expect_errors("Unable to preload|dynamically imported")
    site.kill_server()
    moved.link("Cluster").click()
    expect(moved.page.get_by_role("alert")).to_contain_text("as soon as the server is back")
    expect(console.page.get_by_text("The server does not answer, so")).to_be_visible()
    console.look("offline")
    gate.open()
    job.wait()
    expect(console.row(job.id)).to_contain_text("succeeded")
    expect(console.page.get_by_text("The server does not answer, so")).to_be_hidden()
    expect(log.locator("p")).to_have_text(["before", "after"])
    expect(moved.page.get_by_role("heading", name="Nodes")).to_be_visible()

    console.expect_errors("status of 401")
    token = console.page.evaluate("localStorage['rota.token']")
    console.button("Sign out").click()
    expect(console.page.get_by_role("heading", name="Sign in to Rota")).to_be_visible()
    assert request(site, "GET", "/api/v1/me", Authorization=f"Bearer {token}")[0] == 401


def test_a_viewer_signs_in_with_a_password_and_is_offered_only_what_they_may_use(site, new_console):
    Person(site, "vera", {"password": "a long password"}, default="viewer")
    console = new_console(site)
    console.expect_errors("status of 401|WebSocket")
    page = console.open("/sweeps")
    page.get_by_label("User").fill("Vera")
    page.get_by_label("Password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    page.get_by_label("Password").fill("a long password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Sweeps", exact=True)).to_be_visible()
    offered = page.get_by_role("complementary").get_by_role("link")
    expect(offered).to_have_text(["Rota", "Jobs", "Sweeps", "Workflows", "Cluster", "Settings"])
    expect(console.open("/submit").get_by_text("There is no such page for you")).to_be_visible()

    call(site, "PUT", "/queues/default/members/vera/member")
    expect(console.link("New job")).to_be_visible()
    call(site, "PATCH", "/users/vera", {"is_disabled": True})
    expect(page.get_by_role("heading", name="Sign in to Rota")).to_be_visible()


def test_the_identity_provider_leads_back_to_the_page_that_was_asked_for(new_console, tmp_path):
    provider = Provider(tmp_path)
    settings = {
        "local": MACHINE | {"trusted_users": True},
        "listen": {"port": provider.server_port},
        "oidc": provider.settings | {"groups": {"cv": {"vision": "member"}}},
    }
    site = Site(tmp_path, settings)
    try:
        set_queue(site, "vision")
        provider.set_account("1", "alice", "cv")
        console = new_console(site)
        # The provider's own pages ask other hosts for a font, which the browser cannot look up.
        console.expect_errors(f"ERR_NAME_NOT_RESOLVED|{provider.settings['issuer']}")
        page = console.open("/workflows")
        console.button("Continue with your organisation").click()
        page.locator("[name=login]").fill("1")
        page.locator("[name=password]").fill("any")
        page.keyboard.press("Enter")
        console.button("Continue").click()
        expect(page.get_by_role("heading", name="Workflows", exact=True)).to_be_visible()
        expect(page.get_by_title("alice")).to_be_visible()
        page.close()
    finally:
        site.close()
        provider.close()


def test_a_link_is_no_token_and_gives_no_more_than_what_made_it(site):
    def redeem(link):
        body = {"code": link["url"].partition("=")[2]}
        return request(site, "POST", "/api/v1/login/links/redeem", body, Authorization=None)

    brief = call(site, "POST", "/tokens", {"name": "brief", "expires_in": "1h"})
    bearer = {"Authorization": f"Bearer {brief['token']}"}
    first, second = (request(site, "POST", "/api/v1/login/links", **bearer)[1] for _ in range(2))
    for guess in (code := first["url"].partition("=")[2], f"link:{code}"):
        assert request(site, "GET", "/api/v1/me", Authorization=f"Bearer {guess}")[0] == 401
    made = redeem(first)[1]
    ends = [datetime.fromisoformat(each["expires_at"]) for each in (made, brief)]
    assert abs(ends[0] - ends[1]) < timedelta(minutes=1)
    call(site, "DELETE", f"/tokens/{brief['id']}")
    assert request(site, "GET", "/api/v1/me", Authorization=f"Bearer {made['token']}")[0] == 401
    assert redeem(second)[0] == 401


@pytest.mark.parametrize("origin", ["null", "http://127.0.0.1:1", "http://aaaaaaaaaaa-0-0.localhost:{port}"])
def test_no_other_origin_is_answered(site, origin):
    origin = origin.format(port=site.address.url.rpartition(":")[2])
    assert request(site, "POST", "/api/v1/login/links", Origin=origin)[0] == 401
    assert request(site, "POST", "/api/v1/login/links", Origin=site.address.url)[0] == 201


def test_pages_come_under_a_strict_policy_and_only_the_built_files_are_served(site):
    with urlopen(site.address.url) as page:
        policy = page.headers["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    for path in ("../../pages.py", "%2e%2e/%2e%2e/pages.py", "missing.js", "%00"):
        assert request(site, "GET", f"/console/assets/{path}", Authorization=None)[0] == 404
