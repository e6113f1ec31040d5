"""Translates OpenPAI's two job formats. OpenI Octopus uses the first."""

from rota.formats.openpai import v1, v2
from rota.formats.translation import Translation


def translate(work: Translation) -> None:
    given = work.source.value
    is_v2 = "protocolVersion" in given or isinstance(given.get("taskRoles"), dict)
    work.system = "OpenPAI v2" if is_v2 else "OpenPAI v1"
    (v2 if is_v2 else v1).translate(work)
