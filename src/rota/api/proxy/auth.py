"""Lets a request through to a task's port, and keeps Rota's credentials from the task."""

import random
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from rota.api.proxy import tickets
from rota.api.proxy.http import Request, Upstream, note_use
from rota.api.reauthorize import lasts_while_permitted
from rota.control.context import Context
from rota.control.identity.audit import record_refusal
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import exec, lookup, services
from rota.control.jobs.exec import PortTarget
from rota.errors import Conflict, Forbidden, NotFound, Unauthorized, Unavailable
from rota.http_connection import Headers

PREFIXES = b"/api/v1/ports/", services.PATH.encode()
_SERVICE_PATH = re.compile(rb"/api/v1/services/([^/]+)(/.*)?")
_PORT_PATH = re.compile(rb"/api/v1/ports/([^/]+)/([^/]+)/([^/]+)(/.*)?")
_CACHE_SECONDS = 1.0
"""A caller's access to a port is looked up again after this long."""
_AUDIT_EVERY = 600.0
_DOMAIN = re.compile(rb";\s*domain\s*=[^;]*", re.IGNORECASE)

_Key = tuple[str, str, str, str]
"""A key holds a credential, a job, a task and a port."""


class _Incoming(NamedTuple):
    path: bytes
    headers: Headers
    scope: Scope
    sanitise: Callable[[Headers], Headers] | None = None
    """This function makes the response's headers safe, if it is not served at Rota's own host."""


class ProxyAuth:
    def __init__(self, context: Context, identify: Callable[[str, str], Awaitable[Caller]]) -> None:
        """`identify` takes a credential and an address."""
        self._context, self._identify = context, identify
        self._upstream = Upstream(context)
        self._targets: dict[_Key, tuple[float, PortTarget]] = {}
        self._replicas: dict[tuple[str, str], tuple[float, list[PortTarget]]] = {}
        self._busy: Counter[str] = Counter()
        self._audited: dict[_Key, float] = {}

    def ticket_of(self, request: HTTPConnection, label: str) -> tickets.Ticket | Response:
        """Returns a browser's ticket for a port, or the redirect that turns a link into a cookie."""
        context, headers = self._context, request.headers
        if encoded := request.query_params.get(tickets.PARAMETER):
            return tickets.redeem_link(context, encoded, label, request.url)
        # Other tasks' pages are of the same site, so the browser sends the cookie with their requests too.
        is_own = headers.get("origin", "://" + headers["host"]).partition("://")[2] == headers["host"]
        is_navigation = headers.get("sec-fetch-dest") == "document" and request.scope.get("method") == "GET"
        is_direct = is_navigation or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not (is_own and is_direct):
            raise Forbidden("this port does not answer other pages")
        for name, _, value in (each.strip().partition("=") for each in headers.get("cookie", "").split(";")):
            if name == tickets.COOKIE and (ticket := tickets.decode(context, value, label)):
                return ticket
        raise Unauthorized(
            f"this link has expired, or is not whole; get another with `rota url {label[:11]}`"
        )

    async def serve_host(self, ticket: tickets.Ticket, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [
            (name, _without_the_ticket(value) if name == b"cookie" else value)
            for name, value in scope["headers"]
        ]
        request = _Incoming(scope["raw_path"], headers, scope, _for_its_own_host)
        await self._to_a_port(ticket[:4], request, receive, send)

    async def serve_path(self, credential: str, scope: Scope, receive: Receive, send: Send) -> None:
        """Serves a program's request for a port or a service at Rota's own host."""
        headers = [each for each in scope["headers"] if each[0] not in (b"authorization", b"cookie")]
        if match := _SERVICE_PATH.fullmatch(scope["raw_path"]):
            request = _Incoming(match[2] or b"/", headers, scope)
            await self._to_a_service(credential, unquote(match[1]), request, receive, send)
        elif match := _PORT_PATH.fullmatch(scope["raw_path"]):
            job, task, port = (unquote(each) for each in match.groups()[:3])
            request = _Incoming(match[4] or b"/", headers, scope)
            await self._to_a_port((credential, job, task, port), request, receive, send)
        else:
            raise NotFound("the address is /api/v1/ports/JOB/TASK/PORT/PATH, or /api/v1/services/NAME/PATH")

    async def _to_a_port(self, key: _Key, request: _Incoming, receive: Receive, send: Send) -> None:
        target = await self._target(key, request.scope)
        lasts_while_permitted(request.scope, Permission.EXEC_IN_JOB, target.job)
        await self._forward(target, request, receive, send)

    async def _to_a_service(
        self, credential: str, name: str, request: _Incoming, receive: Receive, send: Send
    ) -> None:
        """Forwards to the least busy replica, or to the next if that fails and a repeat is safe."""
        now, cannot_repeat = time.monotonic(), False
        if self._replicas.get((credential, name), (0,))[0] <= now:
            caller = await self._identify(credential, "")
            found = await run_in_threadpool(services.ready_replicas, self._context, caller, name)
            self._replicas = {key: each for key, each in self._replicas.items() if each[0] > now}
            self._replicas[credential, name] = now + _CACHE_SECONDS / 2, found
        targets = self._replicas[credential, name][1]
        # Every replica has the service's owner and queue.
        lasts_while_permitted(request.scope, Permission.READ_JOB, targets[0].job)

        async def watched() -> Message:
            nonlocal cannot_repeat
            cannot_repeat = request.scope.get("method") not in ("GET", "HEAD")
            return await receive()

        targets = sorted(random.sample(targets, len(targets)), key=lambda target: self._busy[target.job.id])
        for target in targets:
            self._busy[target.job.id] += 1
            try:
                await self._forward(target, request, watched, send)
                return
            except Unavailable:
                if cannot_repeat or target is targets[-1]:
                    raise
            finally:
                self._busy -= Counter([target.job.id])

    async def _forward(self, target: PortTarget, request: _Incoming, receive: Receive, send: Send) -> None:
        context, (path, headers, scope, sanitise) = self._context, request
        path = b"?".join(filter(None, (path, scope["query_string"])))
        if target.job.spec.roles[target.task.role].ports[str(target.port_name)].token:
            token = b"token " + context.stores.vault.port_token(target.job.id).encode()
            headers = [*(each for each in headers if each[0] != b"authorization"), (b"authorization", token)]
        if scope["type"] == "websocket":
            from rota.api.proxy import websocket

            await websocket.forward(context, target, path, headers, scope["subprotocols"], receive, send)
            return
        # A page that is merely left open keeps polling, which does not count as use.
        if scope["method"] != "GET" or (b"sec-fetch-dest", b"empty") not in headers:
            await note_use(context, target)
        sanitise = sanitise or partial(_for_rotas_host, request)
        outgoing = Request(scope["method"].encode(), path, headers, sanitise)
        await self._upstream.forward(target, outgoing, receive, send)

    async def _target(self, key: _Key, scope: Scope) -> PortTarget:
        now = time.monotonic()
        if (known := self._targets.get(key)) and known[0] > now:
            return known[1]
        caller = await self._identify(key[0], (scope.get("client") or [""])[0])
        target = await run_in_threadpool(self._look_up, caller, key, audits=self._audited.get(key, 0) <= now)
        self._targets = {each: known for each, known in self._targets.items() if known[0] > now}
        self._audited = {each: until for each, until in self._audited.items() if until > now}
        self._audited.setdefault(key, now + _AUDIT_EVERY)
        self._targets[key] = now + _CACHE_SECONDS, target
        return target

    def _look_up(self, caller: Caller, key: _Key, *, audits: bool) -> PortTarget:
        try:
            job = lookup.permitted_id(self._context, caller, key[1], Permission.EXEC_IN_JOB, removed=False)
            target = exec.port_target(self._context, job, *key[2:])
        except Forbidden as error:
            record_refusal(self._context, caller, "job.browse", key[1], str(error))
            raise
        if target.port_name is None:
            raise Conflict(f"only a port in `ports` has a URL; use `rota forward {job} {target.port}`")
        if audits:
            exec.audit(self._context, caller, "job.browse", target)
        return target


def _without_the_ticket(cookies: bytes) -> bytes:
    own = tickets.COOKIE.encode()
    return b";".join(each for each in cookies.split(b";") if each.partition(b"=")[0].strip() != own).strip()


def _for_its_own_host(headers: Headers) -> Headers:
    """Keeps the task's cookies from other hosts, and from replacing the ticket."""
    return [
        (name, _DOMAIN.sub(b"", value) if name == b"set-cookie" else value)
        for name, value in headers
        if name != b"set-cookie" or _without_the_ticket(value.partition(b";")[0])
    ]


def _for_rotas_host(request: _Incoming, headers: Headers) -> Headers:
    """Sandboxes the response, so that a browser never treats it as one of Rota's pages."""
    kept = [
        _redirect(request, value) if name == b"location" else (name, value)
        for name, value in headers
        if name not in (b"set-cookie", b"clear-site-data", b"service-worker-allowed")
    ]
    return [*kept, (b"content-security-policy", b"sandbox"), (b"x-content-type-options", b"nosniff")]


def _redirect(request: _Incoming, location: bytes) -> tuple[bytes, bytes]:
    """Keeps a redirect under the port's path, or a client would take its token to Rota's own routes."""
    host = dict(request.headers).get(b"host", b"task")
    with suppress(ValueError):
        url = urlsplit(urljoin(b"http://" + host + request.path, location))
        if url.netloc == host and ".." not in unquote(url.path):
            prefix = request.scope["raw_path"].removesuffix(request.path)
            return b"location", b"?".join(filter(None, (prefix + (url.path or b"/"), url.query)))
    return b"rota-withheld-location", location
