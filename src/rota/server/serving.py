import asyncio
import logging
import os
import resource
import secrets
import shutil
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, cast

import uvicorn

from rota import heartbeat
from rota.api.app import create_app
from rota.control.leader.runtime import Runtime
from rota.errors import InvalidInput
from rota.heap import release_memory, shorten_pauses
from rota.home import Address, Home
from rota.host import this_host
from rota.server import upkeep
from rota.server.lock import HomeLock
from rota.server.logs import start_logging
from rota.server.proving import Prover
from rota.server.settings import Tls, load_settings
from rota.server.wiring import build_runtime, token_of
from rota.version import __version__
from rota.wire import MAX_JSON_BYTES

_log = logging.getLogger(__name__)

_HOME_CHECK_SECONDS = 15


def serve(
    home: Home, lock: HomeLock, on_ready: Callable[[], None], bounds: tuple[int, ...], started_by: str | None
) -> None:
    settings = load_settings(home.config)
    start_logging(settings.log_format)
    _allow_many_files()
    host = settings.listen.host
    runtime, key = build_runtime(home, settings, lock)
    is_private, tls = host in ("127.0.0.1", "localhost"), settings.listen.tls
    question, answer = secrets.token_hex(16), secrets.token_hex(16)

    def needs_replacing() -> bool:
        # Whoever started a server in the foreground is the one to start its successor.
        return lock.is_lost() or (bool(bounds or started_by) and not upkeep.is_installed())

    app = create_app(runtime.context, token_of(home, settings), is_private=is_private)
    config = uvicorn.Config(
        Prover(app, question, answer, needs_replacing),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws=cast(Any, _websocket_protocol),
        ws_max_size=4 * MAX_JSON_BYTES,
        # A client that reads slowly, as through a pager, has not gone.
        ws_ping_timeout=None,
        ws_per_message_deflate=False,
        proxy_headers=False,
        date_header=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=2,
    )
    if tls:
        _load_tls(config, home, tls)
    with _listen(home, host, settings.listen.port) as listener:
        # The URL holds the address, since `localhost` also means [::1], where the port may be another's.
        bound, port = listener.getsockname()[:2]
        host = bound if host == "localhost" else host
        reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        url = f"{'https' if tls else 'http'}://{reachable}:{port}"
        address = Address(os.getpid(), url, __version__, bounds, this_host(), question, answer, started_by)
        lock.announce(address)
        on_ready()
        _log.info("serving %s at %s", home.path, address.url)
        if not (is_private or tls):
            _log.warning("passwords and tokens cross the network in the clear, unless a proxy adds TLS")
        lock.keep()
        runtime.start()
        shorten_pauses()
        _Server(config, runtime, lock).run([listener])
    upkeep.leave(home, settings, lock, key, runtime.context.stores)


def _listen(home: Home, host: str, port: int) -> socket.socket:
    """Opens the port. With none set, it prefers the last one, where an open console looks for it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listen = partial(socket.create_server, family=family, backlog=2048)
    if port:
        return listen((host, port))
    with suppress(OSError, ValueError, OverflowError):
        return listen((host, int(home.last_port.read_text())))
    listener = listen((host, 0))
    with suppress(OSError):
        home.last_port.write_text(str(listener.getsockname()[1]))
    return listener


def _websocket_protocol(**given: Any) -> asyncio.Protocol:
    """Imports the WebSocket library only when a client first opens one."""
    from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

    return WebSocketsSansIOProtocol(**given)


def _allow_many_files() -> None:
    """Raises the limit on open files, since each log stream and each running pod takes a connection."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))


def _load_tls(config: uvicorn.Config, home: Home, tls: Tls) -> None:
    config.ssl_certfile, config.ssl_keyfile = tls.certificate, tls.key
    # With no password at all, OpenSSL would ask the terminal for one.
    config.ssl_keyfile_password = "none"
    try:
        config.load()
        shutil.copyfile(tls.certificate, home.certificate)
    except OSError as error:
        raise InvalidInput(
            f"listen.tls: cannot use {tls.certificate} with {tls.key}: {error.strerror}; "
            "they must be a PEM certificate and its key, with no passphrase"
        ) from None


class _Server(uvicorn.Server):
    """Sleeps until it is told to stop, where uvicorn's own loop wakes ten times a second."""

    def __init__(self, config: uvicorn.Config, runtime: Runtime, lock: HomeLock) -> None:
        super().__init__(config)
        self._runtime = runtime
        self._lock = lock
        self._stopping = asyncio.Event()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True
        asyncio.get_running_loop().call_soon_threadsafe(self._stopping.set)

    async def main_loop(self) -> None:
        await self.on_tick(0)
        pause = heartbeat.INTERVAL if self._lock.can_be_taken else _HOME_CHECK_SECONDS
        while not (self.should_exit or self._lock.is_lost()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)
            release_memory()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._lock.withdraw()
        self._runtime.context.changes.close()
        await super().shutdown(sockets)
        self._runtime.close()
        _log.info("stopped; its tasks keep running")
