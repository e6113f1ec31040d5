"""Signing in through an OpenID Connect provider, by its authorisation code with PKCE.

The client keeps the sealed ticket and the browser gets the code, and neither is of use without the other.
So any replica can finish a sign-in, and a link that someone else started gives them nothing.
"""

import base64
import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection

from rota import wire
from rota.control import passwords, tokens, users
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.settings import OidcSettings, UserName
from rota.errors import Conflict, Unauthorized, Unavailable
from rota.store import people
from rota.text import quote

CALLBACK = "/api/v1/login/sso/callback"
_TIME_TO_SIGN_IN = 900
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "Ed25519"]
_LONGEST_ANSWER = 1024**2
_LABEL = "sign-in ticket"


def start(engine: Engine, settings: OidcSettings, address: str, mark: str) -> wire.SignInStart:
    """`mark` begins the state, which the provider hands back."""
    engine.sign_ins_by_address.spend(address)
    verifier, nonce = secrets.token_urlsafe(48), secrets.token_urlsafe(16)
    query = {
        "response_type": "code",
        "client_id": settings.client_id,
        "redirect_uri": settings.server_url.rstrip("/") + CALLBACK,
        "scope": " ".join(dict.fromkeys(["openid", *settings.scopes])),
        "state": mark + secrets.token_urlsafe(8),
        "nonce": nonce,
        "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"="),
        "code_challenge_method": "S256",
    }
    endpoint = _discover(settings)["authorization_endpoint"]
    ticket = engine.stores.vault.wrap([verifier, nonce, time.time() + _TIME_TO_SIGN_IN], _LABEL)
    return wire.SignInStart(
        url=f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}", ticket=ticket
    )


def finish(engine: Engine, settings: OidcSettings, ticket: str, code: str, address: str) -> wire.NewToken:
    with passwords.attempt(engine, Caller("", address), "sign-in"):
        verifier, nonce, good_until = engine.stores.vault.unwrap(ticket, _LABEL) or ("", "", 0)
        if good_until < time.time():
            raise Unauthorized("that sign-in is too old, or was not begun here; begin again")
        claims = _claims(settings, code, verifier, nonce)
        with engine.stores.database.write() as connection:
            name, refusal = _enrol(engine, connection, settings, claims)
            if not refusal:
                Caller(name, address).did(connection, "sign-in", name, f"through {settings.issuer}")
                lasts = engine.options.access.sign_in_lasts
                return tokens.issue(connection, name, "sign-in", lasts, from_sign_in=True)
        raise Unauthorized(refusal)


def _claims(settings: OidcSettings, code: str, verifier: str, nonce: str) -> dict[str, Any]:
    provider = _discover(settings)
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": settings.server_url.rstrip("/") + CALLBACK,
        "code_verifier": verifier,
    }
    if settings.client_secret_file:
        secret = Path(settings.client_secret_file).read_text().strip()
        credentials = base64.b64encode(f"{quote_plus(settings.client_id)}:{quote_plus(secret)}".encode())
        granted = _fetch(provider["token_endpoint"], form, f"Basic {credentials.decode()}")
    else:
        granted = _fetch(provider["token_endpoint"], form | {"client_id": settings.client_id})
    try:
        keys = KeySet.import_key_set({"keys": _fetch(provider["jwks_uri"])["keys"]})
        claims = jwt.decode(granted["id_token"], keys, _ALGORITHMS).claims
        jwt.JWTClaimsRegistry(
            leeway=60,
            iss={"essential": True, "value": provider["issuer"]},
            aud={"essential": True, "value": settings.client_id},
            nonce={"essential": True, "value": nonce},
            sub={"essential": True},
            exp={"essential": True},
        ).validate(claims)
    except (JoseError, KeyError, ValueError) as error:
        raise Unauthorized(f"the provider's ID token is not valid: {error}") from None
    if "userinfo_endpoint" in provider and not {settings.name_claim, settings.groups_claim} <= claims.keys():
        more = _fetch(provider["userinfo_endpoint"], authorization=f"Bearer {granted.get('access_token')}")
        claims = (more if more.get("sub") == claims["sub"] else {}) | claims
    return claims


def _enrol(
    engine: Engine, connection: Connection, settings: OidcSettings, claims: Mapping[str, Any]
) -> tuple[str, str]:
    """The user's name, and why they may not sign in. Their roles follow their groups either way."""
    listed = claims.get(settings.groups_claim) or []
    groups = set(map(str, listed if isinstance(listed, list) else [listed]))
    is_admin = not groups.isdisjoint(settings.administrators)
    grants = {
        (queue, role)
        for group in groups & settings.groups.keys()
        for queue, roles in settings.groups[group].items()
        for role in roles
    }
    # A name can be changed at the provider, or pass to someone else. The subject cannot.
    subject = f"{claims['iss']} {claims['sub']}"
    if (user := people.user_by_subject(connection, subject)) is None:
        name = _name_in(settings, claims)
        user = people.user(connection, name)
        if user and (user.subject or not user.uses_sso):
            advice = f"an administrator can link it with `rota users set {name} --sso`"
            return name, f"the name {name} belongs to another account; {advice}"
        if user is None and not (grants or is_admin):
            return name, f"{name} is in no group that has a role here; ask an administrator"
        if user is None:
            try:
                users.enrol(engine, connection, name)
            except Conflict as error:
                raise Unauthorized(str(error)) from None
    name = user.name if user else name
    people.change_user(
        connection, name, {"subject": subject, "uses_sso": True, "is_admin_by_group": is_admin}
    )
    people.revoke(connection, name=name, from_sign_in=True)
    for queue, role in grants:
        people.grant(connection, queue, name, role, from_sign_in=True)
    return name, f"the user {name} is disabled; ask an administrator" if user and user.is_disabled else ""


def _name_in(settings: OidcSettings, claims: Mapping[str, Any]) -> str:
    given = claims.get(settings.name_claim)
    if settings.name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Unauthorized(f"the provider has not verified the address {quote(given)}")
    try:
        return TypeAdapter(UserName).validate_python(given.lower() if isinstance(given, str) else given)
    except ValidationError:
        raise Unauthorized(
            f"the provider gives {quote(given)} as {settings.name_claim}, which cannot be a user's name; "
            "an administrator sets `oidc.name_claim` and `oidc.scopes`"
        ) from None


def _discover(settings: OidcSettings) -> dict[str, Any]:
    provider = _fetch(f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration")
    if str(provider.get("issuer")).rstrip("/") != settings.issuer.rstrip("/"):
        raise Unavailable(
            f"the provider calls itself {quote(provider.get('issuer'))}; set `oidc.issuer` to that"
        )
    if missing := {"authorization_endpoint", "token_endpoint", "jwks_uri"} - provider.keys():
        raise Unavailable(f"the provider {settings.issuer} names no {min(missing)}")
    return provider


def _fetch(
    url: str, form: Mapping[str, str] | None = None, authorization: str | None = None
) -> dict[str, Any]:
    request = Request(url, urlencode(form).encode() if form else None, {"Accept": "application/json"})
    if authorization:
        request.add_unredirected_header("Authorization", authorization)
    try:
        with urlopen(request, timeout=15) as response:
            return dict(json.loads(response.read(_LONGEST_ANSWER)))
    except (OSError, ValueError, TypeError) as error:
        if form and isinstance(error, HTTPError) and error.code < 500:
            told = quote(error.read(1000).decode(errors="replace"))
            raise Unauthorized(
                f"the provider refuses the code, which may be mistyped or too old: {told}"
            ) from None
        raise Unavailable(f"cannot use the identity provider at {url}: {error}") from None
