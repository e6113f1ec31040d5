"""Reads `config.yaml` in ROTA_HOME when the server starts."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from rota.backends.kubernetes.settings import KubernetesSettings
from rota.backends.local.settings import LocalSettings
from rota.backends.registry import BackendName, runs_on_this_machine
from rota.control.settings import AccessSettings, MonitoringSettings, OidcSettings
from rota.spec.cluster import AbsolutePath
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
from rota.spec.queues import SchedulerSettings
from rota.spec.yaml.document import parse_document
from rota.spec.yaml.problems import Problem, refuse, validate
from rota.spec.yaml.source import read_source

_LogFormat = Literal["text", "json"]
_Storage = Annotated[str, matching(r"/.*|s3://\S+", "a folder's whole path, or s3://BUCKET/FOLDER")]
_S3Endpoint = Annotated[str, matching(r"https?://\S+", "a URL such as https://s3.example.org")]
_PortUrls = Annotated[
    str, matching(r"https?://\*(\.[a-z0-9-]+)+(:\d+)?", "a URL such as https://*.rota-apps.example.org")
]
_Destination = Annotated[str, matching(r"\w+://\S+", "a URL")]


class Tls(Section):
    certificate: AbsolutePath
    """The certificate is a PEM file, with the chain after the server's own."""
    key: AbsolutePath


class Listen(Section):
    host: Line = "127.0.0.1"
    port: Annotated[int, whole_number(0, 65535)] = 0
    """By default the server reuses its last port, or else takes a free one."""
    tls: Tls | None = None


class Settings(Section):
    backend: Annotated[BackendName, in_any_case(BackendName)] = "local"
    local: LocalSettings = LocalSettings()
    kubernetes: KubernetesSettings = KubernetesSettings()
    database: str | None = None
    """The database is a PostgreSQL URL. By default it is SQLite, in the home."""
    storage: _Storage | None = None
    """Logs and files go here. By default they go in the home."""
    s3_endpoint: _S3Endpoint | None = None
    listen: Listen = Listen()
    port_urls: _PortUrls | None = None
    """Browsers reach tasks' ports at this URL. Each port gets a name of its own in place of the *."""
    scheduler: SchedulerSettings = SchedulerSettings()
    access: AccessSettings = AccessSettings()
    oidc: OidcSettings | None = None
    monitoring: MonitoringSettings = MonitoringSettings()
    destinations: dict[Identifier, _Destination] = Field(default_factory=dict)
    """Jobs may notify these destinations. Each is a webhook, or an Apprise URL for mail or chat."""
    site: dict[Key, Param] = Field(default_factory=dict)
    """Jobs read these values as ${{ site.NAME }}."""
    owner: Line | None = None
    """The owner is whoever holds the token. By default it has the Unix user's name."""
    token_file: Line | None = None
    secret_key_file: Line | None = None
    """Replicas must share the token and the secret key. By default both are made in the home."""
    log_format: Annotated[_LogFormat, in_any_case(_LogFormat)] = "text"
    retention: Duration = 7 * 86400
    """A removed job can be restored for this long."""
    remove_after: TimeLimit | None = None
    """Jobs are removed this long after they ended. By default, only their owners remove them."""


def load_settings(path: Path) -> Settings:
    document = parse_document(read_source(path) if path.exists() else "{}", str(path))
    settings = validate(Settings, document)
    # A URL holds a password, so it may come from a variable and stay out of the file.
    url = (os.environ.get("ROTA_DATABASE") or settings.database or "").strip()
    # People who know SQLAlchemy name a driver.
    url = re.sub(r"^postgresql\+\w+:", "postgresql:", url)
    if url and not url.startswith(("postgresql://", "postgres://")):
        problem = Problem(("database",), "expected a URL such as postgresql://user:password@host/rota")
        refuse(document, [problem])
    if runs_on_this_machine(settings.backend) and (settings.storage or "").startswith("s3://"):
        refuse(document, [Problem(("storage",), "local tasks write their own logs, so it must be a folder")])
    return settings.model_copy(update={"database": url or None})
