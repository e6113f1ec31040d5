"""Talks to an OpenID Connect provider, through Authlib."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import (
    BaseApp,
    FrameworkIntegration,
    InvalidIDTokenError,
    MismatchingIssuerError,
    OAuth2Mixin,
    OAuthError,
    OpenIDMixin,
)
from authlib.integrations.requests_client import OAuth2Session

from rota.control.settings import OidcSettings
from rota.errors import Unauthorized, Unavailable
from rota.text import format_bytes, quote

_TIMEOUT = 15
_MAX_ANSWER_BYTES = 1024**2
_NOT_ABOUT_THE_USER = (
    "invalid_client",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "server_error",
    "temporarily_unavailable",
)


class Refused(Exception):
    """The provider has rejected a code or a refresh token. The message is the provider's."""


class _Session(OAuth2Session):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.hooks["response"].append(_read_within_limit)
        self.register_compliance_hook("access_token_response", _checked)


class _App(OAuth2Mixin[Any], OpenIDMixin, BaseApp[Any]):
    client_cls = _Session


class Provider:
    """A provider caches its metadata and keys, so each sign-in or round of checks makes a new one."""

    def __init__(self, settings: OidcSettings) -> None:
        self._issuer, system = settings.issuer, ssl.get_default_verify_paths()
        url = f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration"
        self._app = _App(
            FrameworkIntegration("rota"),
            client_id=settings.client_id,
            client_secret=_client_secret(settings),
            server_metadata_url=url,
            client_kwargs={
                "code_challenge_method": "S256",
                "default_timeout": _TIMEOUT,
                "verify": system.cafile or system.capath or True,
            },
        )
        with self._reporting_failures():
            try:
                self.metadata = self._app.load_server_metadata()
            except MismatchingIssuerError:
                raise Unavailable(f"set `oidc.issuer` to the `issuer` that {url} gives") from None
        if missing := {"authorization_endpoint", "token_endpoint", "jwks_uri"} - self.metadata.keys():
            raise Unavailable(f"the provider {settings.issuer} names no {min(missing)}")

    def authorization(self, redirect_uri: str, **parameters: str | None) -> dict[str, str]:
        """Returns the `url` to send the user to, with a new `code_verifier` and `nonce`."""
        return self._app.create_authorization_url(redirect_uri, **parameters)

    def redeem(self, **form: str) -> dict[str, Any]:
        """Returns the tokens that the provider grants for a code or a refresh token."""
        with self._reporting_failures():
            try:
                return self._app.fetch_access_token(**form)
            except OAuthError as error:
                if error.error in _NOT_ABOUT_THE_USER:
                    raise
                raise Refused(quote(str(error).removesuffix(": "))) from None

    def id_claims(self, granted: Mapping[str, Any], **expected: str) -> dict[str, Any]:
        """Verifies the ID token, which must have the `expected` claims, and returns its claims."""
        options: Any = {name: {"essential": True, "value": value} for name, value in expected.items()}
        with self._reporting_failures():
            try:
                claims = self._app.parse_id_token(granted, expected.get("nonce"), options, leeway=60)
            except InvalidIDTokenError as error:
                raise Unauthorized(f"the provider's ID token is not valid: {error}") from None
        if claims is None:
            raise Unauthorized("the provider gave no ID token")
        return claims

    def with_user_info(
        self, granted: Mapping[str, Any], claims: dict[str, Any], *wanted: str
    ) -> dict[str, Any]:
        """Adds the provider's user info to the claims, if they lack any of `wanted`."""
        if "userinfo_endpoint" not in self.metadata or claims.keys() >= {*wanted}:
            return claims
        with self._reporting_failures():
            # Given all the tokens, Authlib could spend the refresh token, and its successor would be lost.
            more = self._app.userinfo(token={"access_token": str(granted.get("access_token"))})
        return {**more, **claims} if more.get("sub") == claims["sub"] else claims

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except (AuthlibBaseError, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise Unavailable(f"cannot use the identity provider at {self._issuer}: {error}") from None


def _client_secret(settings: OidcSettings) -> str | None:
    try:
        return Path(settings.client_secret_file).read_text().strip() if settings.client_secret_file else None
    except OSError as error:
        raise Unavailable(f"cannot read `oidc.client_secret_file`: {error}") from None


def _read_within_limit(response: Any, **_: object) -> None:
    """Reads the body in place of Requests, which has no limit."""
    content = bytearray()
    for chunk in response.iter_content(_MAX_ANSWER_BYTES):
        content += chunk
        if len(content) > _MAX_ANSWER_BYTES:
            response.close()
            raise ValueError(f"its answer is larger than {format_bytes(_MAX_ANSWER_BYTES)}")
    response._content = bytes(content)


def _checked(response: Any) -> Any:
    """Raises for a status, such as a rate limit's 429, whose error says nothing about the user."""
    if response.status_code not in (400, 401, 403):
        response.raise_for_status()
    return response
