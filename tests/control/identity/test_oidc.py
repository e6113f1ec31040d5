"""Signing in through a real OpenID Connect provider."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.conftest import MACHINE
from tests.support.http import request
from tests.support.identity import Provider
from tests.support.people import call, set_queue
from tests.support.site import Site
from tests.support.waiting import eventually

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
        "oidc": provider.settings | {"groups": GROUPS, "administrators": "ops", "check_every": 1},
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


def tokens_of(site, provider, subject, *account):
    """A sign-in, a token made with that, and one made with the second."""
    provider.set_account(subject, *account)
    begun = start(site)
    body = {"ticket": begun["ticket"], "code": provider.code_for(subject, begun["url"])}
    made = [request(site, "POST", "/api/v1/login/sso/finish", body, Authorization=None)[1]["token"]]
    for name in ("script", "nested"):
        bearer = f"Bearer {made[-1]}"
        made.append(request(site, "POST", "/api/v1/tokens", {"name": name}, Authorization=bearer)[1]["token"])
    return made


def access(site, tokens):
    """What all these tokens have, or the one reason for which all are refused."""
    answers = [request(site, "GET", "/api/v1/me", Authorization=f"Bearer {each}")[1] for each in tokens]
    told = [each.get("message") or [*each["roles"], *["admin"] * each["is_admin"]] for each in answers]
    return told[0] if told.count(told[0]) == len(told) else ""


def provider_check(site):
    return next(each for each in call(site, "GET", "/doctor") if each["name"] == "identity provider")


def a_week_passes(site):
    with closing(sqlite3.connect(site.home.database)) as database, database:
        database.execute("UPDATE users SET confirmed_until = confirmed_until - 7 * 86400")


@pytest.mark.slow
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


@pytest.mark.slow
def test_tokens_follow_the_account_at_the_provider_with_no_sign_in(site, provider):
    tokens = tokens_of(site, provider, "7", "fay", "cv", "ops")
    assert access(site, tokens) == ["vision", "admin"]
    for change in (("queues", "revoke", "vision", "fay"), ("users", "set", "fay", "--no-admin")):
        assert "take them out of it there" in site.cli(*change, exits=2).stderr
    provider.set_account("7", "fay")
    eventually(lambda: access(site, tokens) == [], "her roles to go")
    (entry, _) = call(site, "GET", "/audit?action=user.groups&target=fay")["entries"]
    assert entry["detail"] == "loses member in vision, loses administrator"
    provider.set_account("7", "fay", "cv")
    eventually(lambda: access(site, tokens) == ["vision"], "her role to come back")

    password = {"password": "from before the provider"}
    call(site, "PATCH", "/users/fay", password)
    call(site, "PUT", "/queues/default/members/fay/viewer")
    provider.delete_account("7")
    eventually(lambda: "no longer confirms fay ('invalid_grant" in access(site, tokens[1:]), "a refusal")
    status, answer = request(site, "POST", "/api/v1/login", {"user": "fay"} | password, Authorization=None)
    assert (status, "no longer confirms fay" in answer["message"]) == (401, True)
    sign_in(site, provider, "7", "fay", "cv")
    assert access(site, tokens[1:]) == ["default", "vision"]


@pytest.mark.slow
def test_a_provider_that_is_down_is_taken_at_its_last_word_for_a_week(site, provider):
    tokens = tokens_of(site, provider, "8", "gus", "cv")
    assert provider_check(site)["result"] == "ok"
    with provider.down():
        eventually(lambda: "503" in provider_check(site)["message"], "the doctor to notice")
        bearer = f"Bearer {tokens[0]}"
        eventually(
            lambda: request(site, "GET", "/api/v1/me", Authorization=bearer)[1]["sign_in_by"], "his check"
        )
        assert access(site, tokens) == ["vision"]
        a_week_passes(site)
        assert "has run out (cannot use the identity provider" in access(site, tokens)
    eventually(lambda: access(site, tokens) == ["vision"], "his tokens to work again")


@pytest.mark.slow
def test_a_rate_limit_at_the_provider_suspends_nobody(site, provider):
    tokens = tokens_of(site, provider, "10", "ivy", "cv")
    with provider.down("busy"):
        bearer = f"Bearer {tokens[0]}"
        eventually(
            lambda: request(site, "GET", "/api/v1/me", Authorization=bearer)[1]["sign_in_by"], "her check"
        )
        assert "429" in provider_check(site)["message"]
        assert access(site, tokens) == ["vision"]
    eventually(lambda: provider_check(site)["result"] == "ok", "the checks to work again")


@pytest.mark.slow
def test_with_no_refresh_token_a_sign_in_counts_for_a_week(site, provider):
    settings = site.settings["oidc"]
    site.configure(oidc=settings | {"ask_consent": False})
    tokens = tokens_of(site, provider, "9", "hal", "cv")
    made = site.cli("token", "create", "nightly", "--user", "hal")
    assert "until hal signs in again" in made.stderr
    assert provider_check(site)["result"] == "warning"
    a_week_passes(site)
    assert "work again once hal signs in there with `rota login`" in access(site, tokens)
    sign_in(site, provider, "9", "hal", "cv")
    assert access(site, tokens) == ["vision"]
    call(site, "PATCH", "/users/hal", {"is_disabled": True})
    site.configure(oidc=settings)
