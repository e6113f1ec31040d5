"""Wires the parts together, and serves until told to stop."""

import asyncio
import gc
import logging
import os
import pwd
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

import uvicorn

from rota.api.app import create_app
from rota.backends.local.backend import LocalBackend
from rota.control.engine import Engine
from rota.home import Address, Home
from rota.server.lock import HomeLock
from rota.server.settings import load_settings
from rota.store.database import Database
from rota.store.disk import private_file, remove_tree
from rota.store.layout import Layout
from rota.store.stores import Stores
from rota.store.trees import TreeStore
from rota.store.vault import Vault
from rota.version import __version__

_log = logging.getLogger(__name__)

_HOME_CHECK_SECONDS = 30


def open_stores(home: Home) -> Stores:
    database = Database(home.database)
    database.migrate()
    layout = Layout(home.path)
    remove_tree(layout.scratch)
    layout.scratch.mkdir()
    vault = Vault(private_file(home.secret_key, lambda: secrets.token_bytes(32)))
    return Stores(database, layout, TreeStore(database, layout), vault)


def serve(home: Home, lock: HomeLock, on_ready: Callable[[], None]) -> None:
    settings = load_settings(home.config)
    stores = open_stores(home)
    token = private_file(home.token, lambda: secrets.token_urlsafe(32).encode()).decode().strip()
    engine = Engine(stores, LocalBackend(settings.local, stores.layout), settings.retention)
    config = uvicorn.Config(
        create_app(engine, token, _owner()),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        date_header=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=2,
    )
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        address = Address(os.getpid(), f"http://127.0.0.1:{listener.getsockname()[1]}", __version__)
        lock.announce(address)
        on_ready()
        logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
        logging.getLogger("rota").setLevel(logging.INFO)
        _log.info("serving %s at %s", home.path, address.url)
        engine.start()
        gc.freeze()
        _Server(config, engine, lock).run([listener])


def _owner() -> str:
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
