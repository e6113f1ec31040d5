"""Users, signing in, and the audit log."""

from typing import Literal

from typing_extensions import TypedDict

from rota.wire.capacity import QueueRole


class SecretInfo(TypedDict):
    name: str
    updated_at: str


class UserInfo(TypedDict):
    name: str
    organisation: str | None
    is_admin: bool
    is_disabled: bool
    unix_user: str | None
    sign_in: list[Literal["password", "sso", "owner's token"]]
    roles: dict[str, list[QueueRole]]
    """By queue."""
    sign_in_by: str | None
    """If the identity provider's checks do not work for them: when their tokens stop until they sign in."""


class OrganisationInfo(TypedDict):
    name: str
    description: str | None
    users: int


class TokenInfo(TypedDict):
    id: str
    user: str
    name: str
    created_at: str
    expires_at: str


class NewToken(TokenInfo):
    token: str
    """It is shown this once."""
    sign_in_by: str | None
    """If that is before it expires: when it stops until its user signs in at the identity provider."""


class SignInWays(TypedDict):
    password: bool
    sso: bool


class SignInStart(TypedDict):
    url: str
    ticket: str


class ConsoleLink(TypedDict):
    url: str
    expires_at: str


class AuditEntry(TypedDict):
    at: str
    user: str
    action: str
    target: str
    detail: str
    allowed: bool
    address: str


class AuditPage(TypedDict):
    entries: list[AuditEntry]
    next: str | None
