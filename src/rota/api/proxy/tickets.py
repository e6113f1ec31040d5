"""Makes ports' host names, and the tickets that let a browser in. A ticket opens one port."""

import re
import time
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import URL
from starlette.responses import RedirectResponse, Response

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs.exec import PortTarget
from rota.errors import Conflict

PARAMETER = COOKIE = "rota-pass"
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
LINK_LIFETIME, COOKIE_LIFETIME = 600, 12 * 3600
"""A ticket lasts this many seconds in a link, and in a cookie."""
_LABEL = re.compile(r"[a-z0-9]{11}-[0-9]{1,4}-[0-9]{1,2}")


class Ticket(NamedTuple):
    credential: str
    """A ticket holds no token, only the hash of the one that made it, and ends when that token does."""
    job: str
    task: str
    port: str
    expires_at: float


def link_to(context: Context, caller: Caller, target: PortTarget, request_url: URL) -> str:
    job, task, _, name = target
    if name is None:
        raise Conflict(f"only a port in `ports` has a URL; use `rota forward {job.id} {target.port}`")
    pattern = context.options.port_urls
    if pattern is None and request_url.hostname in LOOPBACK_NAMES:
        pattern = str(request_url.replace(hostname="*.localhost", path="", query=""))
    if pattern is None:
        raise Conflict(
            "browsers need a host name for each port, which an administrator sets up in `port_urls`; "
            f"until then, use `rota forward {job.id} {name}`"
        )
    label = f"{job.id}-{task.position}-{list(job.spec.roles[task.role].ports).index(name)}"
    ticket = Ticket(caller.credential, job.id, task.name, name, time.time() + LINK_LIFETIME)
    return f"{pattern.replace('*', label)}/?{PARAMETER}={encode(context, ticket, label + ', in a link')}"


def redeem_link(context: Context, encoded: str, label: str, request_url: URL) -> Response:
    response = RedirectResponse("/", 303, {"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"})
    if ticket := decode(context, encoded, f"{label}, in a link"):
        cookie = encode(context, ticket._replace(expires_at=time.time() + COOKIE_LIFETIME), label)
        is_secure = (context.options.port_urls or request_url.scheme).startswith("https")
        response.set_cookie(COOKIE, cookie, COOKIE_LIFETIME, httponly=True, secure=is_secure)
    return response


def label_in(context: Context, host: str) -> str | None:
    """Returns the first label of a port's host name, or None for any other host."""
    label, _, domain = host.lower().partition(":")[0].partition(".")
    own = str(urlsplit(context.options.port_urls or "//*.localhost").hostname).removeprefix("*.")
    return label if domain == own and _LABEL.fullmatch(label) else None


def encode(context: Context, ticket: Ticket, label: str) -> str:
    return context.stores.vault.wrap(ticket, f"pass for {label}")


def decode(context: Context, encoded: str, label: str) -> Ticket | None:
    fields = context.stores.vault.unwrap(encoded, f"pass for {label}")
    return ticket if fields and (ticket := Ticket(*fields)).expires_at > time.time() else None
