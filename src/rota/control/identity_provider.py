"""Requests to an OpenID Connect provider."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from rota.control.settings import OidcSettings
from rota.errors import Unauthorized, Unavailable
from rota.text import quote

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "Ed25519"]
_LONGEST_ANSWER = 1024**2
_NOT_ABOUT_THE_USER = (
    "invalid_client",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "server_error",
    "temporarily_unavailable",
)


class Refused(Exception):
    """The provider has turned down a code or a refresh token. The text is its own."""


class Provider:
    """It keeps the provider's metadata and keys, so each sign-in or round of checks makes a new one."""

    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self.metadata = found = _fetch(f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration")
        if str(found.get("issuer")).rstrip("/") != settings.issuer.rstrip("/"):
            raise Unavailable(
                f"the provider calls itself {quote(found.get('issuer'))}; set `oidc.issuer` to that"
            )
        if missing := {"authorization_endpoint", "token_endpoint", "jwks_uri"} - found.keys():
            raise Unavailable(f"the provider {settings.issuer} names no {min(missing)}")

    def redeem(self, form: Mapping[str, str]) -> dict[str, Any]:
        """Returns the tokens that the provider grants for a code or a refresh token."""
        settings, endpoint = self._settings, self.metadata["token_endpoint"]
        if not settings.client_secret_file:
            return _fetch(endpoint, {**form, "client_id": settings.client_id})
        try:
            secret = Path(settings.client_secret_file).read_text().strip()
        except OSError as error:
            raise Unavailable(f"cannot read `oidc.client_secret_file`: {error}") from None
        credentials = base64.b64encode(f"{quote_plus(settings.client_id)}:{quote_plus(secret)}".encode())
        return _fetch(endpoint, form, f"Basic {credentials.decode()}")

    def verified(self, granted: Mapping[str, Any], **expected: str) -> dict[str, Any]:
        """Returns the claims of the ID token, which must have the `expected` ones."""
        expected |= {"iss": self.metadata["issuer"], "aud": self._settings.client_id}
        options: dict[str, Any] = {"sub": {"essential": True}, "exp": {"essential": True}}
        options |= {name: {"essential": True, "value": value} for name, value in expected.items()}
        try:
            claims = jwt.decode(granted["id_token"], self._keys, _ALGORITHMS).claims
            jwt.JWTClaimsRegistry(leeway=60, **options).validate(claims)
        except (JoseError, KeyError, ValueError) as error:
            raise Unauthorized(f"the provider's ID token is not valid: {error}") from None
        return claims

    def completed(self, granted: Mapping[str, Any], claims: dict[str, Any], *wanted: str) -> dict[str, Any]:
        """Adds the provider's user info, if the claims lack any of `wanted`."""
        if "userinfo_endpoint" not in self.metadata or claims.keys() >= {*wanted}:
            return claims
        more = _fetch(self.metadata["userinfo_endpoint"], None, f"Bearer {granted.get('access_token')}")
        return (more if more.get("sub") == claims["sub"] else {}) | claims

    @cached_property
    def _keys(self) -> KeySet:
        return KeySet.import_key_set({"keys": _fetch(self.metadata["jwks_uri"])["keys"]})


def _fetch(
    url: str, form: Mapping[str, str] | None = None, authorization: str | None = None
) -> dict[str, Any]:
    request = Request(url, urlencode(form).encode() if form else None, {"Accept": "application/json"})
    if authorization:
        request.add_unredirected_header("Authorization", authorization)
    try:
        with urlopen(request, timeout=15) as response:
            return dict(json.loads(response.read(_LONGEST_ANSWER)))
    except (OSError, HTTPException, ValueError, TypeError) as error:
        problem = str(error)
        if form and isinstance(error, HTTPError) and error.code in (400, 401, 403):
            # An answer that is not OAuth's comes from a proxy, and says nothing about the user.
            with error, suppress(OSError, HTTPException, ValueError, TypeError, KeyError):
                answer = json.loads(error.read(_LONGEST_ANSWER))
                problem = quote(
                    f"{answer['error']}: {answer.get('error_description', '')}".removesuffix(": ")
                )
                if answer["error"] not in _NOT_ABOUT_THE_USER:
                    raise Refused(problem) from None
        raise Unavailable(f"cannot use the identity provider at {url}: {problem}") from None
