"""`config.yaml` in ROTA_HOME. It is read when the server starts."""

from pathlib import Path
from typing import Literal

from rota.backends.local.machine import LocalSettings
from rota.spec.document import parse_document
from rota.spec.fields import Duration, Section
from rota.spec.problems import validate
from rota.spec.source import read_source


class Settings(Section):
    backend: Literal["local"] = "local"
    local: LocalSettings = LocalSettings()
    retention: Duration = 7 * 86400
    """How long a removed job can still be restored."""


def load_settings(path: Path) -> Settings:
    return validate(Settings, parse_document(read_source(path), str(path))) if path.exists() else Settings()
