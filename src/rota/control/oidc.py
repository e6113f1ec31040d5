"""Signing in through an OpenID Connect provider, by its authorisation code with PKCE.

The client keeps the sealed ticket and the browser gets the code, and neither is of use without the other.
So any replica can finish a sign-in, and a link that someone else started gives them nothing.
"""

import base64
import hashlib
import secrets
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection

from rota import wire
from rota.control import group_checks, passwords, tokens, users
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.identity_provider import Provider, Refused
from rota.control.settings import OidcSettings, UserName
from rota.errors import Conflict, Unauthorized
from rota.store import people
from rota.text import quote

CALLBACK = "/api/v1/login/sso/callback"
_TIME_TO_SIGN_IN = 900
_LABEL = "sign-in ticket"


def start(engine: Engine, settings: OidcSettings, address: str, mark: str) -> wire.SignInStart:
    """`mark` begins the state, which the provider hands back."""
    engine.sign_ins_by_address.spend(address)
    verifier, nonce = secrets.token_urlsafe(48), secrets.token_urlsafe(16)
    metadata = Provider(settings).metadata
    is_offline = settings.offline_access and "offline_access" in metadata.get("scopes_supported", ())
    query = {
        "response_type": "code",
        "client_id": settings.client_id,
        "redirect_uri": settings.server_url.rstrip("/") + CALLBACK,
        "scope": " ".join(dict.fromkeys(["openid", *settings.scopes, *["offline_access"] * is_offline])),
        "state": mark + secrets.token_urlsafe(8),
        "nonce": nonce,
        "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"="),
        "code_challenge_method": "S256",
    }
    if is_offline and settings.ask_consent:
        # OpenID Connect has a provider ignore `offline_access` without it.
        query["prompt"] = "consent"
    endpoint = metadata["authorization_endpoint"]
    ticket = engine.stores.vault.wrap([verifier, nonce, time.time() + _TIME_TO_SIGN_IN], _LABEL)
    return wire.SignInStart(
        url=f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}", ticket=ticket
    )


def finish(engine: Engine, settings: OidcSettings, ticket: str, code: str, address: str) -> wire.NewToken:
    with passwords.attempt(engine, Caller("", address), "sign-in"):
        verifier, nonce, good_until = engine.stores.vault.unwrap(ticket, _LABEL) or ("", "", 0)
        if good_until < time.time():
            raise Unauthorized("that sign-in is too old, or was not begun here; begin again")
        granted, claims = _redeem(settings, code, verifier, nonce)
        with engine.stores.database.write() as connection:
            name, refusal = _enrol(engine, connection, settings, granted, claims)
            if not refusal:
                Caller(name, address).did(connection, "sign-in", name, f"through {settings.issuer}")
                lasts = engine.options.access.sign_in_lasts
                return tokens.issue(connection, name, "sign-in", lasts, from_sign_in=True)
        raise Unauthorized(refusal)


def _redeem(
    settings: OidcSettings, code: str, verifier: str, nonce: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the provider's tokens, and what it says of the user."""
    provider = Provider(settings)
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": settings.server_url.rstrip("/") + CALLBACK,
        "code_verifier": verifier,
    }
    try:
        granted = provider.redeem(form)
    except Refused as refusal:
        raise Unauthorized(
            f"the provider refuses the code, which may be mistyped or too old: {refusal}"
        ) from None
    claims = provider.verified(granted, nonce=nonce)
    return granted, provider.completed(granted, claims, settings.name_claim, settings.groups_claim)


def _enrol(
    engine: Engine,
    connection: Connection,
    settings: OidcSettings,
    granted: Mapping[str, Any],
    claims: Mapping[str, Any],
) -> tuple[str, str]:
    """The user's name, and why they may not sign in. Their roles follow their groups either way."""
    # A name can be changed at the provider, or pass to someone else. The subject cannot.
    subject = f"{claims['iss']} {claims['sub']}"
    if (user := people.user_by_subject(connection, subject)) is None:
        name = _name_in(settings, claims)
        user = people.user(connection, name)
        if user and (user.subject or not user.uses_sso):
            advice = f"an administrator can link it with `rota users set {name} --sso`"
            return name, f"the name {name} belongs to another account; {advice}"
        if user is None and not any(group_checks.roles_in(settings, claims)):
            return name, f"{name} is in no group that has a role here; ask an administrator"
        if user is None:
            try:
                users.enrol(engine, connection, name)
            except Conflict as error:
                raise Unauthorized(str(error)) from None
    name = user.name if user else name
    token = (
        group_checks.sealed_token(engine.stores.vault, subject, granted) if settings.offline_access else None
    )
    people.change_user(connection, name, {"subject": subject, "uses_sso": True, "refresh_token": token})
    group_checks.follow_groups(connection, settings, name, claims, engine.options.access.sign_in_lasts)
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
