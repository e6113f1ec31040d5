"""The settings that decide what users may do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from rota.spec.cluster import parse_one_or_more
from rota.spec.fields import (
    Identifier,
    Line,
    Section,
    Size,
    TimeLimit,
    in_any_case,
    matching,
    reads,
    whole_number,
)
from rota.spec.queues import SchedulerSettings
from rota.wire import QueueRole

MAX_LOG_BYTES = 100 * 1024**3

Role = Annotated[QueueRole, in_any_case(QueueRole)]
_Rate = Annotated[int, whole_number(1, 10**9)]
_Lines = Annotated[list[Line], reads(parse_one_or_more, str | list[str])]
SafeUrl = Annotated[
    str,
    matching(
        r"https://\S+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/\S*)?",
        "an https URL, or an http one on loopback",
    ),
]
UserName = Annotated[
    str,
    matching(
        r"[a-z0-9_][a-z0-9_.@+-]{0,127}", "a name of lower-case letters, digits and the characters _ . @ + -"
    ),
]


class AccessSettings(Section):
    sign_in_lasts: TimeLimit = 7 * 86400
    longest_token: TimeLimit = 365 * 86400
    sign_ins_per_minute: _Rate = 10
    """Failed ones, for each user from one address. An address may fail ten times as often in all."""
    submissions_per_minute: _Rate = 10_000
    """Jobs and uploads, for each user."""


class OidcSettings(Section):
    issuer: SafeUrl
    client_id: Line
    client_secret_file: Line | None = None
    server_url: SafeUrl
    """Where browsers reach this server."""
    scopes: _Lines = Field(default_factory=lambda: ["openid", "profile", "groups"])
    name_claim: Line = "preferred_username"
    groups_claim: Line = "groups"
    groups: dict[Line, dict[Identifier, Annotated[list[Role], reads(parse_one_or_more, str | list[str])]]] = (
        Field(default_factory=dict)
    )
    """For each group, its roles by queue."""
    administrators: _Lines = Field(default_factory=list)
    """Groups."""
    check_every: TimeLimit = 300
    """How often the provider is asked for each user's account and groups."""
    offline_access: bool = True
    """Whether to ask for a refresh token, which those checks need."""
    ask_consent: bool = True
    """Whether to ask for it with `prompt=consent`."""


class MonitoringSettings(Section):
    every: TimeLimit = 15
    """How often what tasks use is sampled."""
    gpu_idle_after: TimeLimit = 600
    log_limit: Size = MAX_LOG_BYTES
    """Of one task in one attempt."""


@dataclass(frozen=True)
class Options:
    owner: str
    """The name of whoever holds the server's own token."""
    retention: float
    remove_after: float | None
    scheduler: SchedulerSettings
    access: AccessSettings
    oidc: OidcSettings | None
    monitoring: MonitoringSettings
    destinations: Mapping[str, str]
    site_values: Mapping[str, Any]
    host: str
    """That the API listens on."""
    port_urls: str | None
