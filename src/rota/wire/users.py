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
    """The user's roles in each queue."""
    sign_in_by: str | None
    """The time by which the user must sign in again, if the identity provider cannot re-check them."""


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
    """The token is shown only this once."""
    sign_in_by: str | None
    """If set, the token stops working at this time, until its user signs in again."""


class SignInMethods(TypedDict):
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
