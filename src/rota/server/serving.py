"""Serves until told to stop."""

import asyncio
import gc
import logging
import os
import pwd
import resource
import socket
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

import uvicorn

from rota.api.app import create_app
from rota.control.engine import Engine
from rota.home import Address, Home
from rota.server.lock import HomeLock
from rota.server.logs import start_logging
from rota.server.settings import load_settings
from rota.server.wiring import build_engine, token_of
from rota.version import __version__

_log = logging.getLogger(__name__)

_HOME_CHECK_SECONDS = 30


def serve(home: Home, lock: HomeLock, on_ready: Callable[[], None]) -> None:
    settings = load_settings(home.config)
    start_logging(settings.log_format)
    _allow_many_files()
    host = settings.listen.host
    engine = build_engine(home, settings)
    owner = settings.owner or _unix_user()
    config = uvicorn.Config(
        create_app(engine, token_of(home, settings), owner, is_private=host in ("127.0.0.1", "localhost")),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        date_header=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=2,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, settings.listen.port), family=family, backlog=2048) as listener:
        reachable = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        address = Address(os.getpid(), f"http://{reachable}:{listener.getsockname()[1]}", __version__)
        lock.announce(address)
        on_ready()
        _log.info("serving %s at %s", home.path, address.url)
        engine.start()
        gc.freeze()
        _Server(config, engine, lock).run([listener])


def _allow_many_files() -> None:
    """Each follower and each running pod takes a connection, and tasks inherit this limit too."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))


def _unix_user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


class _Server(uvicorn.Server):
    """Sleeps until it is told to stop, where uvicorn's own loop wakes ten times a second."""

    def __init__(self, config: uvicorn.Config, engine: Engine, lock: HomeLock) -> None:
        super().__init__(config)
        self._engine = engine
        self._lock = lock
        self._stopping = asyncio.Event()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True
        asyncio.get_running_loop().call_soon_threadsafe(self._stopping.set)

    async def main_loop(self) -> None:
        await self.on_tick(0)
        while not (self.should_exit or self._lock.is_orphaned()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _HOME_CHECK_SECONDS)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._lock.withdraw()
        self._engine.bell.close()
        await super().shutdown(sockets)
        self._engine.close()
        _log.info("stopped; its tasks keep running")
