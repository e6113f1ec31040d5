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
from starlette.responses import RedirectResponse, Response
from starlette.types import Message, Receive, Scope, Send

from rota.api.lasting import lasts_while_permitted
from rota.api.proxy import passes
from rota.api.proxy.upstream import Headers, Upstream, note_use
from rota.control import entering, services
from rota.control.access import Caller, Permission
from rota.control.engine import Engine
from rota.control.entering import Place
from rota.errors import Conflict, Forbidden, NotFound, Unauthorized, Unavailable

PREFIXES = b"/api/v1/ports/", services.PATH.encode()
_OF_A_SERVICE = re.compile(rb"/api/v1/services/([^/]+)(/.*)?")
_PATH = re.compile(rb"/api/v1/ports/([^/]+)/([^/]+)/([^/]+)(/.*)?")
_FRESH_FOR = 1.0
"""How long it trusts what it found of a caller and a job."""
_AUDIT_EVERY = 600.0
_DOMAIN = re.compile(rb";\s*domain\s*=[^;]*", re.IGNORECASE)

_Key = tuple[str, str, str, str]
"""A credential, a job, a task and a port."""


class _Request(NamedTuple):
    path: bytes
    headers: Headers
    scope: Scope
    amend: Callable[[Headers], Headers] | None = None
    """Makes the answer's headers safe, if it is not served at Rota's own host."""


class Gate:
    def __init__(self, engine: Engine, identify: Callable[[str, str], Awaitable[Caller]]) -> None:
        """`identify` takes a credential and an address."""
        self._engine, self._identify = engine, identify
        self._upstream = Upstream(engine)
        self._places: dict[_Key, tuple[float, Place]] = {}
        self._replicas: dict[tuple[str, str], tuple[float, list[Place]]] = {}
        self._busy: Counter[str] = Counter()
        self._audited: dict[_Key, float] = {}

    def pass_in(self, request: HTTPConnection, label: str) -> passes.Pass | Response:
        """For a browser, at a port's own host. A link is first exchanged for a cookie."""
        engine, headers = self._engine, request.headers
        if sealed := request.query_params.get(passes.PARAMETER):
            response = RedirectResponse(
                "/", 303, {"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}
            )
            if given := passes.unseal(engine, sealed, f"{label}, in a link"):
                kept = passes.seal(engine, given._replace(expires_at=time.time() + passes.IN_A_COOKIE), label)
                is_secure = (engine.options.port_urls or request.url.scheme).startswith("https")
                response.set_cookie(passes.COOKIE, kept, passes.IN_A_COOKIE, httponly=True, secure=is_secure)
            return response
        # Other tasks' pages are of the same site, so the browser sends the cookie with their requests too.
        is_own = headers.get("origin", "://" + headers["host"]).partition("://")[2] == headers["host"]
        is_typed = headers.get("sec-fetch-dest") == "document" and request.scope.get("method") == "GET"
        if not (is_own and (is_typed or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))):
            raise Forbidden("this port does not answer other pages")
        for name, _, value in (each.strip().partition("=") for each in headers.get("cookie", "").split(";")):
            if name == passes.COOKIE and (given := passes.unseal(engine, value, label)):
                return given
        raise Unauthorized(
            f"this link has expired, or is not whole; get another with `rota url {label[:11]}`"
        )

    async def serve_host(self, given: passes.Pass, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [
            (name, _without_the_pass(value) if name == b"cookie" else value)
            for name, value in scope["headers"]
        ]
        request = _Request(scope["raw_path"], headers, scope, _for_its_own_host)
        await self._to_a_port(given[:4], request, receive, send)

    async def serve_path(self, credential: str, scope: Scope, receive: Receive, send: Send) -> None:
        """For programs, at Rota's own host."""
        headers = [each for each in scope["headers"] if each[0] not in (b"authorization", b"cookie")]
        if match := _OF_A_SERVICE.fullmatch(scope["raw_path"]):
            await self._share_out(
                credential, unquote(match[1]), _Request(match[2] or b"/", headers, scope), receive, send
            )
        elif match := _PATH.fullmatch(scope["raw_path"]):
            job, task, port = (unquote(each) for each in match.groups()[:3])
            request = _Request(match[4] or b"/", headers, scope)
            await self._to_a_port((credential, job, task, port), request, receive, send)
        else:
            raise NotFound("the address is /api/v1/ports/JOB/TASK/PORT/PATH, or /api/v1/services/NAME/PATH")

    async def _to_a_port(self, key: _Key, request: _Request, receive: Receive, send: Send) -> None:
        place = await self._place(key, request.scope)
        lasts_while_permitted(request.scope, Permission.ENTER_JOB, place.job)
        await self._pass_on(place, request, receive, send)

    async def _share_out(
        self, credential: str, name: str, request: _Request, receive: Receive, send: Send
    ) -> None:
        """To the replica that has the fewest requests. If that is silent, to another, where that is safe."""
        now, is_touched = time.monotonic(), False
        if self._replicas.get((credential, name), (0,))[0] <= now:
            caller = await self._identify(credential, "")
            found = await run_in_threadpool(services.ready_replicas, self._engine, caller, name)
            self._replicas = {key: each for key, each in self._replicas.items() if each[0] > now}
            self._replicas[credential, name] = now + _FRESH_FOR / 2, found
        places = self._replicas[credential, name][1]
        # They all have the service's owner and queue.
        lasts_while_permitted(request.scope, Permission.READ_JOB, places[0].job)

        async def watched() -> Message:
            nonlocal is_touched
            is_touched = request.scope.get("method") not in ("GET", "HEAD")
            return await receive()

        places = sorted(random.sample(places, len(places)), key=lambda place: self._busy[place.job.id])
        for place in places:
            self._busy[place.job.id] += 1
            try:
                await self._pass_on(place, request, watched, send)
                return
            except Unavailable:
                if is_touched or place is places[-1]:
                    raise
            finally:
                self._busy -= Counter([place.job.id])

    async def _pass_on(self, place: Place, request: _Request, receive: Receive, send: Send) -> None:
        engine, (path, headers, scope, amend) = self._engine, request
        target = b"?".join(filter(None, (path, scope["query_string"])))
        if place.job.spec.roles[place.task.role].ports[str(place.port_name)].token:
            token = b"token " + engine.stores.vault.port_token(place.job.id).encode()
            headers = [*(each for each in headers if each[0] != b"authorization"), (b"authorization", token)]
        if scope["type"] == "websocket":
            from rota.api.proxy import sockets

            await sockets.exchange(engine, place, target, headers, scope["subprotocols"], receive, send)
            return
        # A page that is only left open keeps asking for news.
        if scope["method"] != "GET" or (b"sec-fetch-dest", b"empty") not in headers:
            await note_use(engine, place)
        line = b"%s %s" % (scope["method"].encode(), target)
        amend = amend or partial(_for_rotas_host, request)
        await self._upstream.exchange(place, line, headers, receive, send, amend)

    async def _place(self, key: _Key, scope: Scope) -> Place:
        now = time.monotonic()
        if (known := self._places.get(key)) and known[0] > now:
            return known[1]
        caller = await self._identify(key[0], (scope.get("client") or [""])[0])
        place = await run_in_threadpool(self._look_up, caller, key, audits=self._audited.get(key, 0) <= now)
        self._places = {each: known for each, known in self._places.items() if known[0] > now}
        self._audited = {key: now + _AUDIT_EVERY} | {
            each: at for each, at in self._audited.items() if at > now
        }
        self._places[key] = now + _FRESH_FOR, place
        return place

    def _look_up(self, caller: Caller, key: _Key, *, audits: bool) -> Place:
        try:
            job = entering.require_permission(self._engine, caller, key[1])
            place = entering.port_to_reach(self._engine, job, *key[2:])
        except Forbidden as error:
            self._engine.record_refusal(caller, "job.browse", key[1], str(error))
            raise
        if place.port_name is None:
            raise Conflict(f"only a port in `ports` has a URL; use `rota forward {job} {place.port}`")
        if audits:
            entering.audit(self._engine, caller, "job.browse", place)
        return place


def _without_the_pass(cookies: bytes) -> bytes:
    own = passes.COOKIE.encode()
    return b";".join(each for each in cookies.split(b";") if each.partition(b"=")[0].strip() != own).strip()


def _for_its_own_host(headers: Headers) -> Headers:
    """Its cookies reach no other host, and none replaces the pass."""
    return [
        (name, _DOMAIN.sub(b"", value) if name == b"set-cookie" else value)
        for name, value in headers
        if name != b"set-cookie" or _without_the_pass(value.partition(b";")[0])
    ]


def _for_rotas_host(request: _Request, headers: Headers) -> Headers:
    """Should a browser ever get such an answer, it is not Rota's page."""
    kept = [
        _redirect(request, value) if name == b"location" else (name, value)
        for name, value in headers
        if name not in (b"set-cookie", b"clear-site-data", b"service-worker-allowed")
    ]
    return [*kept, (b"content-security-policy", b"sandbox"), (b"x-content-type-options", b"nosniff")]


def _redirect(request: _Request, location: bytes) -> tuple[bytes, bytes]:
    """A client would take its token along to any of Rota's routes, under any name that Rota has."""
    host = dict(request.headers).get(b"host", b"task")
    with suppress(ValueError):
        target = urlsplit(urljoin(b"http://" + host + request.path, location))
        if target.netloc == host and ".." not in unquote(target.path):
            prefix = request.scope["raw_path"].removesuffix(request.path)
            return b"location", b"?".join(filter(None, (prefix + (target.path or b"/"), target.query)))
    return b"rota-withheld-location", location
