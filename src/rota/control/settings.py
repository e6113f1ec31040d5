from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from rota.spec import fields
from rota.spec.cluster import ONE_OR_MORE
from rota.spec.fields import Identifier, Line, Section, Size, TimeLimit
from rota.spec.queues import SchedulerSettings
from rota.wire import QueueRole

MAX_LOG_BYTES = 100 * 1024**3

Role = Annotated[QueueRole, fields.in_any_case(QueueRole)]
_Rate = Annotated[int, fields.whole_number(1, 10**9)]
_Lines = Annotated[list[Line], ONE_OR_MORE]
_SAFE_URL = r"https://\S+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/\S*)?"
SafeUrl = Annotated[str, fields.matching(_SAFE_URL, "an https URL, or an http one on loopback")]
_USER_NAME = r"[a-z0-9_][a-z0-9_.@+-]{0,127}"
_USER_NAME_RULE = "a name of lower-case letters, digits and the characters _ . @ + -"
UserName = Annotated[str, fields.matching(_USER_NAME, _USER_NAME_RULE)]


class AccessSettings(Section):
    sign_in_lasts: TimeLimit = 7 * 86400
    longest_token: TimeLimit = 365 * 86400
    sign_ins_per_minute: _Rate = 10
    """The limit is on a user's failures from one address. An address may fail ten times as often in all."""
    submissions_per_minute: _Rate = 10_000
    """The limit is on each user's jobs and uploads."""


class OidcSettings(Section):
    issuer: SafeUrl
    client_id: Line
    client_secret_file: Line | None = None
    server_url: SafeUrl
    scopes: _Lines = Field(default_factory=lambda: ["openid", "profile", "groups"])
    name_claim: Line = "preferred_username"
    groups_claim: Line = "groups"
    groups: dict[Line, dict[Identifier, Annotated[list[Role], ONE_OR_MORE]]] = Field(default_factory=dict)
    """Each group maps to its roles by queue."""
    administrators: _Lines = Field(default_factory=list)
    """The members of these groups are administrators."""
    check_every: TimeLimit = 300
    """The provider is asked this often for each user's account and groups."""
    offline_access: bool = True
    """Rota asks for a refresh token, which those checks need."""
    ask_consent: bool = True
    """Rota asks for the refresh token with `prompt=consent`."""


class MonitoringSettings(Section):
    every: TimeLimit = 15
    gpu_idle_after: TimeLimit = 600
    log_limit: Size = MAX_LOG_BYTES
    """The limit is on the log of one task in one attempt."""


@dataclass(frozen=True)
class Options:
    owner: str
    """The holder of the server's own token has this name."""
    retention: float
    remove_after: float | None
    scheduler: SchedulerSettings
    access: AccessSettings
    oidc: OidcSettings | None
    monitoring: MonitoringSettings
    destinations: Mapping[str, str]
    site_values: Mapping[str, Any]
    host: str
    port_urls: str | None
