"""Signing in through a real OpenID Connect provider."""

import subprocess

import pytest

from tests.conftest import MACHINE
from tests.support.http import request
from tests.support.identity import Provider
from tests.support.people import call, set_queue
from tests.support.site import Site

GROUPS = {"cv": {"vision": "member"}, "leads": {"vision": ["reviewer", "viewer"]}}


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    provider = Provider(tmp_path_factory.mktemp("provider"))
    yield provider
    provider.close()


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    settings = {
        "local": MACHINE | {"trusted_users": True},
        "owner": "boss",
        "listen": {"port": provider.server_port},
        "oidc": provider.settings | {"groups": GROUPS, "administrators": "ops"},
    }
    site = Site(tmp_path_factory.mktemp("site"), settings)
    set_queue(site, "vision")
    yield site
    site.close()


def start(site):
    return request(site, "POST", "/api/v1/login/sso/start", Authorization=None)[1]


def finish(site, ticket, code):
    """Who that signs in, or else why it does not."""
    body = {"ticket": ticket, "code": code}
    status, answer = request(site, "POST", "/api/v1/login/sso/finish", body, Authorization=None)
    if status == 401:
        return answer["message"]
    return request(site, "GET", "/api/v1/me", Authorization=f"Bearer {answer['token']}")[1]


def sign_in(site, provider, subject, *account):
    provider.set_account(subject, *account)
    begun = start(site)
    return finish(site, begun["ticket"], provider.code_for(subject, begun["url"]))


def test_rota_login_leads_to_a_job_in_the_groups_queue(site, provider, tmp_path):
    provider.set_account("1", "Alice", "cv", "unrelated")
    laptop = {"ROTA_HOME": str(tmp_path / "laptop")}
    with site.start_cli("login", site.address.url, env=laptop, stdin=subprocess.PIPE, text=True) as login:
        url = [login.stderr.readline(), login.stderr.readline()][1].strip()
        assert "as alice" in login.communicate(provider.code_for("1", url) + "\n")[1]
    site.cli("run", "--", "true", env=laptop)
    assert [(job["owner"], job["queue"]) for job in site.json("ls")] == [("alice", "vision")]


def test_roles_follow_the_groups_and_leave_granted_ones_alone(site, provider):
    assert sign_in(site, provider, "2", "bob", "cv", "leads")["roles"] == {
        "vision": ["member", "reviewer", "viewer"]
    }
    call(site, "PUT", "/queues/default/members/bob/viewer")
    me = sign_in(site, provider, "2", "renamed", "ops")
    assert (me["name"], me["is_admin"], me["roles"]) == ("bob", True, {"default": ["viewer"]})
    assert not sign_in(site, provider, "2", "bob")["is_admin"]


def test_nobody_becomes_another_user_by_taking_their_name(site, provider):
    call(site, "POST", "/users/carol", {"is_admin": True})
    assert "belongs to another account" in sign_in(site, provider, "3", "carol", "cv")
    assert "the server's own token" in sign_in(site, provider, "3", "boss", "cv")
    site.cli("users", "set", "carol", "--sso")
    assert sign_in(site, provider, "3", "carol")["is_admin"]
    assert "belongs to another account" in sign_in(site, provider, "4", "carol", "cv")


def test_one_in_no_known_group_or_disabled_is_turned_away(site, provider):
    assert "in no group that has a role here" in sign_in(site, provider, "5", "dave", "unrelated")
    assert sign_in(site, provider, "5", "dave", "cv")["name"] == "dave"
    site.cli("users", "set", "dave", "--disable")
    assert "disabled" in sign_in(site, provider, "5", "dave", "cv")


def test_a_code_works_once_and_only_with_its_own_ticket(site, provider):
    provider.set_account("6", "erin", "cv")
    begun = start(site)
    code = provider.code_for("6", begun["url"])
    assert "was not begun here" in finish(site, "00" + begun["ticket"], code)
    assert "refuses the code" in finish(site, start(site)["ticket"], code)
    code = provider.code_for("6", begun["url"])
    assert finish(site, begun["ticket"], code)["name"] == "erin"
    assert "refuses the code" in finish(site, begun["ticket"], code)
