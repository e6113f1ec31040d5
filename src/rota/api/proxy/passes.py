"""A port's host name, and the passes that let a browser in. A pass opens one port, and holds no token."""

import re
import time
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import URL

from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.entering import Place
from rota.errors import Conflict

PARAMETER = COOKIE = "rota-pass"
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
IN_A_LINK, IN_A_COOKIE = 600, 12 * 3600
"""How many seconds a pass lasts."""
_LABEL = re.compile(r"[a-z0-9]{11}-[0-9]{1,4}-[0-9]{1,2}")


class Pass(NamedTuple):
    credential: str
    """The hash of the token that it was made with. It ends when that does."""
    job: str
    task: str
    port: str
    expires_at: float


def link_to(engine: Engine, caller: Caller, place: Place, asked_at: URL) -> str:
    job, task, _, name = place
    if name is None:
        raise Conflict(f"only a port in `ports` has a URL; use `rota forward {job.id} {place.port}`")
    pattern = engine.options.port_urls
    if pattern is None and asked_at.hostname in LOOPBACK_NAMES:
        pattern = str(asked_at.replace(hostname="*.localhost", path="", query=""))
    if pattern is None:
        raise Conflict(
            "browsers need a host name for each port, which an administrator sets up in `port_urls`; "
            f"until then, use `rota forward {job.id} {name}`"
        )
    label = f"{job.id}-{task.position}-{list(job.spec.roles[task.role].ports).index(name)}"
    given = Pass(caller.credential, job.id, task.name, name, time.time() + IN_A_LINK)
    return f"{pattern.replace('*', label)}/?{PARAMETER}={seal(engine, given, label + ', in a link')}"


def label_in(engine: Engine, host: str) -> str | None:
    """Of a port's host name."""
    label, _, domain = host.lower().partition(":")[0].partition(".")
    own = str(urlsplit(engine.options.port_urls or "//*.localhost").hostname).removeprefix("*.")
    return label if domain == own and _LABEL.fullmatch(label) else None


def seal(engine: Engine, given: Pass, label: str) -> str:
    return engine.stores.vault.wrap(given, f"pass for {label}")


def unseal(engine: Engine, sealed: str, label: str) -> Pass | None:
    fields = engine.stores.vault.unwrap(sealed, f"pass for {label}")
    return given if fields and (given := Pass(*fields)).expires_at > time.time() else None
