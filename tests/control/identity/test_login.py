"""Passwords, tokens, rate limits and TLS."""

import stat

import pytest

import rota
from tests.support.certificates import make_certificate
from tests.support.http import request
from tests.support.people import Person, call
from tests.support.waiting import eventually

PASSWORD = "correct horse battery"


def laptop(team):
    """Runs commands in a home with no server."""
    return lambda *arguments, **options: team.cli(
        *arguments, env={"ROTA_HOME": str(team.folder / "laptop")}, **options
    )


def sign_in(team, user, password):
    return request(team, "POST", "/api/v1/login", {"user": user, "password": password}, Authorization=None)


def works(team, token):
    return request(team, "GET", "/api/v1/me", Authorization=f"Bearer {token}")[0] == 200


@pytest.mark.slow
def test_a_new_user_signs_in_runs_a_job_and_signs_out(team):
    team.cli("users", "add", "Alice", "--password", input=f"{PASSWORD}\n".encode())
    team.cli("queues", "set", "vision")
    cli = laptop(team)
    assert (
        "as alice"
        in cli("login", team.address.url, "--user", "alice", input=f"\ufeff{PASSWORD}\r\n".encode()).stderr
    )
    assert "ask an administrator" in cli("run", "--", "true", exits=2).stderr
    team.cli("queues", "grant", "vision", "alice")
    assert cli("run", "--", "echo", "hello").stdout == "hello\n"
    assert [(job["owner"], job["queue"]) for job in team.json("ls")] == [("alice", "vision")]
    assert "vision  member" in cli("whoami").stdout
    assert stat.S_IMODE((team.folder / "laptop/login.json").stat().st_mode) == 0o600
    token = cli("token").stdout.strip()
    assert works(team, token)
    cli("logout")
    assert not works(team, token)
    assert [path.name for path in (team.folder / "laptop").iterdir()] == []


@pytest.mark.slow
def test_there_is_no_default_password_and_no_telling_who_exists(team):
    call(team, "POST", "/users/alice", {})
    answers = [
        sign_in(team, user, password) for user in ("boss", "alice", "nobody") for password in ("", "admin")
    ]
    assert {(status, error["message"]) for status, error in answers} == {
        (401, "the user or the password is wrong")
    }
    assert "at least 10" in team.cli("users", "set", "alice", "--password", input=b"short\n", exits=2).stderr


def test_neither_passwords_nor_tokens_are_stored(team):
    alice = Person(team, "alice", {"password": PASSWORD})
    stored = b"".join(path.read_bytes() for path in team.home.path.glob("rota.db*"))
    assert b"alice" in stored
    assert PASSWORD.encode() not in stored
    assert alice.token.encode() not in stored


@pytest.mark.slow
def test_a_token_expires_or_is_revoked(team):
    alice, bob = Person(team, "alice"), Person(team, "bob")
    brief, lasting = (alice.json("token", "create", "ci", "--expires-in", life) for life in ("2s", "1d"))
    eventually(lambda: not works(team, brief["token"]))
    bob.cli("token", "revoke", lasting["id"], exits=2)
    assert works(team, lasting["token"])
    alice.cli("token", "revoke", lasting["id"])
    assert not works(team, lasting["token"])
    assert [token["name"] for token in alice.json("token", "ls")] == ["test"]


@pytest.mark.slow
def test_a_token_makes_none_that_outlasts_it_or_is_anothers(team):
    alice, admin = Person(team, "alice"), Person(team, "admin", {"is_admin": True})
    (own,) = alice.json("token", "ls")
    assert (
        alice.json("token", "create", "more", "--expires-in", "300d")["expires_at"][:16]
        <= own["expires_at"][:16]
    )
    alice.cli("token", "create", "theirs", "--user", "admin", exits=2)
    admin.cli("token", "create", "theirs", "--user", "boss", exits=2)


@pytest.mark.slow
def test_disabling_a_user_or_changing_a_password_ends_sign_ins(team):
    alice = Person(team, "alice", {"password": PASSWORD})
    earlier = sign_in(team, "alice", PASSWORD)[1]["token"]
    alice.cli("passwd", input=f"{PASSWORD}\nanother long password\n".encode())
    assert (works(team, earlier), sign_in(team, "alice", PASSWORD)[0]) == (False, 401)
    later = sign_in(team, "alice", "another long password")[1]["token"]
    team.cli("users", "set", "alice", "--disable")
    assert (works(team, later), works(team, alice.token)) == (False, False)
    assert sign_in(team, "alice", "another long password")[0] == 401


@pytest.mark.slow
def test_an_organisations_role_is_its_users(team):
    team.cli("organisations", "add", "lab")
    alice = Person(team, "alice", {"organisation": "lab"})
    team.cli("queues", "grant", "default", "org:lab")
    alice.run("true")
    assert [row["organisation"] for row in team.json("usage", "--by", "organisation")] == ["lab"]
    assert "1 user" in team.cli("organisations", "rm", "lab", exits=2).stderr
    team.cli("users", "set", "alice", "--organisation", "")
    with pytest.raises(rota.Forbidden):
        alice.submit("true")


@pytest.mark.slow
def test_failed_sign_ins_and_submissions_are_limited(team):
    team.configure(access={"sign_ins_per_minute": 1, "submissions_per_minute": 2})
    alice, bob = (Person(team, name, {"password": PASSWORD}, default="member") for name in ("alice", "bob"))
    assert [sign_in(team, "alice", each)[0] for each in (PASSWORD, PASSWORD, "wrong", PASSWORD)] == [
        201,
        201,
        401,
        429,
    ]
    assert sign_in(team, "bob", PASSWORD)[0] == 201
    alice.client.submit_many([{"command": "true"}] * 2)
    with pytest.raises(rota.RateLimited, match="2 submissions a minute") as refusal:
        alice.submit("true")
    assert 0 < refusal.value.details["retry_after"] <= 30
    bob.run("true")


@pytest.mark.slow
def test_tls(team):
    authority, certificate, key = make_certificate(team.folder, "DNS:localhost")
    team.configure(listen={"tls": {"certificate": certificate, "key": key}})
    token, cli = team.cli("token", "create", "laptop").raw, laptop(team)
    url = team.json("server", "status")["url"]
    named = url.replace("127.0.0.1", "localhost")
    assert "is not trusted" in cli("login", named, "--token", input=token, exits=1).stderr
    assert "mismatch" in cli("login", url, "--token", "--ca-file", authority, input=token, exits=1).stderr
    cli("login", named.replace("https", "http"), "--token", input=token, exits=1)
    cli("login", named, "--token", "--ca-file", authority, input=token)
    (team.folder / "code").mkdir()
    (team.folder / "code/greeting").write_text("private\n")
    assert cli("run", "--code", "code", "--", "cat", "greeting").stdout == "private\n"


@pytest.mark.slow
def test_a_key_that_is_not_the_certificates_is_named(team):
    _, certificate, _ = make_certificate(team.folder, "DNS:localhost")
    team.configure(listen={"tls": {"certificate": certificate, "key": str(team.folder / "ca.key")}})
    assert "listen.tls: cannot use" in team.cli("ls", exits=2).stderr
    team.configure(listen={})


def test_a_password_is_not_sent_over_the_network_in_the_clear():
    from rota.cli.commands.login import _chosen_url

    with pytest.raises(rota.InvalidInput, match="no TLS"):
        _chosen_url("http://rota.example", insecure=False)
    assert _chosen_url(" rota.example/ ", insecure=False) == "https://rota.example"


def test_revoking_a_token_ends_those_that_were_made_with_it(team):
    alice = Person(team, "alice")
    (first,), second = alice.json("token", "ls"), alice.json("token", "create", "second")
    team.cli("token", "revoke", first["id"])
    assert not works(team, second["token"])


@pytest.mark.slow
def test_nobody_takes_a_former_owners_name(team):
    team.client.set_secret("KEY", "the first owner's")
    team.configure(owner="another")
    assert "has left jobs or secrets" in team.cli("users", "add", "boss", exits=2).stderr
