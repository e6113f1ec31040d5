"""Requests that demand a free name, or that are safe to repeat."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conftest import MACHINE
from tests.support.http import request
from tests.support.people import Person, call
from tests.support.site import Site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), {"local": MACHINE | {"trusted_users": True}})
    yield site
    site.close()


def test_of_many_who_make_one_name_at_once_only_one_does(site):
    def make(number):
        body = {"changes": {"description": f"by {number}"}}
        return request(site, "PUT", "/api/v1/queues/lab", body, If_None_Match="*")[0]

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(make, range(8)))
    assert sorted(statuses) == [200] + [409] * 7
    assert call(site, "GET", "/queues")[1]["settings"] == {"description": f"by {statuses.index(200)}"}


def test_a_repeat_undoes_no_later_change_even_after_a_restart(site):
    call(site, "POST", "/projects/study", {})
    path, shared = "/api/v1/projects/study/variables/data", {"value": "x", "access": "peer_readable"}
    headers = {"If_None_Match": "*", "Idempotency_Key": "one"}
    assert request(site, "PUT", path, shared, **headers)[0] == 204
    assert request(site, "PUT", path, {"access": "private"})[0] == 204
    site.kill_server()
    assert request(site, "PUT", path, shared, **headers)[0] == 204
    variables = call(site, "GET", "/projects/study")["sites"][0]["variables"]
    assert variables == {"data": {"value": "x", "access": "private", "bounds": {}}}


def test_a_refused_request_spends_no_key(site):
    def add():
        return request(site, "POST", "/api/v1/users/ann", {"organisation": "new"}, Idempotency_Key="two")

    assert add()[0] == 404
    call(site, "PUT", "/organisations/new", {})
    assert add()[1]["organisation"] == "new"


def test_users_do_not_share_keys_and_a_password_is_changed_once(site):
    people = [Person(site, name, {"password": "the old password"}) for name in ("bob", "cy")]
    for person in people:
        request(person, "POST", "/api/v1/tokens", {"name": "mine"}, Idempotency_Key="same")
    assert [each["name"] for each in call(site, "GET", "/tokens?everybody=true")].count("mine") == 2
    body = {"old": "the old password", "new": "the new password"}
    for _ in range(2):
        assert request(people[0], "PUT", "/api/v1/me/password", body, Idempotency_Key="three")[0] == 204


def test_a_wrong_value_is_also_reported_by_its_field(site):
    _, error = request(site, "PUT", "/api/v1/queues/odd", {"changes": {"guarantee.gpu": "many"}})
    (wrong,) = error["details"]["fields"]
    assert (wrong["field"], error["message"]) == ("guarantee.gpu", f"{wrong['place']}: {wrong['problem']}")
