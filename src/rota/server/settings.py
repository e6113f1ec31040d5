"""`config.yaml` in ROTA_HOME. It is read when the server starts."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from rota.backends.kubernetes.settings import KubernetesSettings
from rota.backends.local.machine import LocalSettings
from rota.control.settings import AccessSettings, MonitoringSettings, OidcSettings
from rota.spec.cluster import AbsolutePath
from rota.spec.document import parse_document
from rota.spec.fields import (
    Duration,
    Identifier,
    Key,
    Line,
    Param,
    Section,
    TimeLimit,
    in_any_case,
    matching,
    whole_number,
)
from rota.spec.problems import Problem, refuse, validate
from rota.spec.queues import SchedulerSettings
from rota.spec.source import read_source

_Backend = Literal["local", "kubernetes"]
_LogFormat = Literal["text", "json"]


class Tls(Section):
    certificate: AbsolutePath
    """A PEM file, with the chain after the server's own."""
    key: AbsolutePath


class Listen(Section):
    host: Line = "127.0.0.1"
    port: Annotated[int, whole_number(0, 65535)] = 0
    """By default, the one that it last had, or else a free one."""
    tls: Tls | None = None


class Settings(Section):
    backend: Annotated[_Backend, in_any_case(_Backend)] = "local"
    local: LocalSettings = LocalSettings()
    kubernetes: KubernetesSettings = KubernetesSettings()
    database: str | None = None
    """A PostgreSQL URL. By default, SQLite in the home."""
    storage: (
        Annotated[str, matching(r"/.*|s3://\S+", "a folder's whole path, or s3://BUCKET/FOLDER")] | None
    ) = None
    """Where logs and files go. By default, the home."""
    s3_endpoint: Annotated[str, matching(r"https?://\S+", "a URL such as https://s3.example.org")] | None = (
        None
    )
    listen: Listen = Listen()
    port_urls: (
        Annotated[
            str,
            matching(r"https?://\*(\.[a-z0-9-]+)+(:\d+)?", "a URL such as https://*.rota-apps.example.org"),
        ]
        | None
    ) = None
    """Where browsers reach tasks' ports. Each gets a name of its own in place of the *."""
    scheduler: SchedulerSettings = SchedulerSettings()
    access: AccessSettings = AccessSettings()
    oidc: OidcSettings | None = None
    monitoring: MonitoringSettings = MonitoringSettings()
    destinations: dict[Identifier, Annotated[str, matching(r"\w+://\S+", "a URL")]] = Field(
        default_factory=dict
    )
    """Whom jobs may notify: a webhook, or an Apprise URL for mail or chat."""
    site: dict[Key, Param] = Field(default_factory=dict)
    """Values for ${{ site.NAME }}."""
    owner: Line | None = None
    """The name of whoever holds the token. By default, the Unix user's."""
    token_file: Line | None = None
    secret_key_file: Line | None = None
    """Replicas must share these two. By default they are made in the home."""
    log_format: Annotated[_LogFormat, in_any_case(_LogFormat)] = "text"
    retention: Duration = 7 * 86400
    """How long a removed job can still be restored."""
    remove_after: TimeLimit | None = None
    """Jobs are removed this long after they ended. By default, only their owners remove them."""


def load_settings(path: Path) -> Settings:
    document = parse_document(read_source(path) if path.exists() else "{}", str(path))
    settings = validate(Settings, document)
    # A URL holds a password, so it may come from a variable and stay out of the file.
    url = (os.environ.get("ROTA_DATABASE") or settings.database or "").strip()
    # People who know SQLAlchemy name a driver.
    settings = settings.model_copy(
        update={"database": re.sub(r"^postgresql\+\w+:", "postgresql:", url) or None}
    )
    if settings.database and not settings.database.startswith(("postgresql://", "postgres://")):
        refuse(
            document, [Problem(("database",), "expected a URL such as postgresql://user:password@host/rota")]
        )
    if settings.backend == "local" and (settings.storage or "").startswith("s3://"):
        refuse(document, [Problem(("storage",), "local tasks write their own logs, so it must be a folder")])
    return settings
