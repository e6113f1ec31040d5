"""Signs users in through an OpenID Connect provider, by its authorisation code flow with PKCE.

The client keeps the encrypted ticket and the browser gets the code, and neither is of use without the other.
So any replica can finish a sign-in, and a link that someone else started gives them nothing.
"""

import secrets
import time
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection

from rota import wire
from rota.control.context import Context
from rota.control.identity import groups, passwords, tokens, users
from rota.control.identity.oidc_provider import Provider, Refused
from rota.control.identity.permissions import Caller
from rota.control.settings import OidcSettings, UserName
from rota.errors import Conflict, Unauthorized
from rota.store import users as stored_users
from rota.text import quote

CALLBACK = "/api/v1/login/sso/callback"
_TICKET_LIFETIME = 900
_LABEL = "sign-in ticket"


def start(context: Context, settings: OidcSettings, address: str, state_prefix: str) -> wire.SignInStart:
    """Begins a sign-in. The provider hands the state, with `state_prefix`, back to the callback."""
    context.sign_ins_by_address.spend(address)
    provider, scopes = Provider(settings), ["openid", *settings.scopes]
    is_offline = settings.offline_access and "offline_access" in provider.metadata.get("scopes_supported", ())
    if is_offline:
        scopes.append("offline_access")
    request = provider.authorization(
        settings.server_url.rstrip("/") + CALLBACK,
        scope=" ".join(dict.fromkeys(scopes)),
        state=state_prefix + secrets.token_urlsafe(8),
        # OpenID Connect tells a provider to ignore `offline_access` without this.
        prompt="consent" if is_offline and settings.ask_consent else None,
    )
    ticket = [request["code_verifier"], request["nonce"], time.time() + _TICKET_LIFETIME]
    return wire.SignInStart(url=request["url"], ticket=context.stores.vault.wrap(ticket, _LABEL))


def finish(context: Context, settings: OidcSettings, ticket: str, code: str, address: str) -> wire.NewToken:
    with passwords.attempt(context, Caller("", address), "sign-in"):
        verifier, nonce, expires_at = context.stores.vault.unwrap(ticket, _LABEL) or ("", "", 0)
        if expires_at < time.time():
            raise Unauthorized("that sign-in is too old, or was not begun here; begin again")
        granted, claims = _redeem(settings, code, verifier, nonce)
        with context.stores.database.write() as connection:
            name, refusal = _enrol(context, connection, settings, granted, claims)
            if not refusal:
                Caller(name, address).audit(connection, "sign-in", name, f"through {settings.issuer}")
                lasts = context.options.access.sign_in_lasts
                return tokens.issue(connection, name, "sign-in", lasts, from_sign_in=True)
        raise Unauthorized(refusal)


def _redeem(
    settings: OidcSettings, code: str, verifier: str, nonce: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the provider's tokens, and what it says of the user."""
    provider, callback = Provider(settings), settings.server_url.rstrip("/") + CALLBACK
    try:
        granted = provider.redeem(
            grant_type="authorization_code", code=code, redirect_uri=callback, code_verifier=verifier
        )
    except Refused as refusal:
        problem = "the provider refuses the code, which may be mistyped or too old"
        raise Unauthorized(f"{problem}: {refusal}") from None
    claims = provider.id_claims(granted, nonce=nonce)
    return granted, provider.with_user_info(granted, claims, settings.name_claim, settings.groups_claim)


def _enrol(
    context: Context,
    connection: Connection,
    settings: OidcSettings,
    granted: Mapping[str, Any],
    claims: Mapping[str, Any],
) -> tuple[str, str]:
    """Returns the user's name and any reason to refuse them. Their roles follow their groups either way."""
    # A name can be changed at the provider, or pass to someone else. The subject cannot.
    subject = f"{claims['iss']} {claims['sub']}"
    if (user := stored_users.user_by_subject(connection, subject)) is None:
        name = _name_in(settings, claims)
        user = stored_users.user(connection, name)
        if user and (user.subject or not user.uses_sso):
            advice = f"an administrator can link it with `rota users set {name} --sso`"
            return name, f"the name {name} belongs to another account; {advice}"
        if user is None:
            if not any(groups.roles_in(settings, claims)):
                return name, f"{name} is in no group that has a role here; ask an administrator"
            try:
                users.enrol(context, connection, name)
            except Conflict as error:
                raise Unauthorized(str(error)) from None
    name = user.name if user else name
    vault = context.stores.vault
    token = groups.encrypted_refresh_token(vault, subject, granted) if settings.offline_access else None
    stored_users.change_user(connection, name, {"subject": subject, "uses_sso": True, "refresh_token": token})
    groups.follow_groups(connection, settings, name, claims, context.options.access.sign_in_lasts)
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
