"""Checks a running server's home and Python for `rota doctor`, and updates the home when it stops."""

import logging
import os
import signal
import sys
from contextlib import suppress
from typing import cast

from rota.backends.local import supervisors
from rota.backends.registry import runs_on_this_machine
from rota.errors import Unavailable
from rota.home import Home
from rota.host import is_on_a_network_disk, this_host
from rota.server import keys, safeguards
from rota.server.lock import HomeLock
from rota.server.settings import Settings
from rota.store import site
from rota.store.files.disk import private_file
from rota.store.files.storage import Folder
from rota.store.stores import Stores
from rota.wire import Check

_log = logging.getLogger(__name__)


def is_installed() -> bool:
    """Returns whether the server's code and Python still exist. It imports lazily and starts launchers."""
    return os.path.exists(sys.executable) and os.path.exists(__file__)


def examine(home: Home, settings: Settings, lock: HomeLock, key: bytes) -> list[Check]:
    return [_home(home, lock), _key(home, settings, key), _environment()]


def leave(home: Home, settings: Settings, lock: HomeLock, key: bytes, stores: Stores) -> None:
    """Releases the home after the server has stopped, and writes the secret key back if it is missing."""
    if lock.is_lost():
        with suppress(OSError):
            _stop_tasks_if_taken_over(home, lock, stores)
        return
    with suppress(Unavailable, OSError):
        # A new connection sees the database that is there now, which its owner may have changed with the key.
        stores.database.close()
        with stores.database.read() as connection:
            is_needed = site.find(connection, "key") == stores.vault.fingerprint
            is_local = runs_on_this_machine(settings.backend) and isinstance(stores.storage, Folder)
            journals = safeguards.open_journals(connection, cast(Folder, stores.storage)) if is_local else []
        if is_needed and settings.secret_key_file is None and not _has_key(home, settings, key):
            # This process has what may be the last copy of the key.
            keys.move_away(home)
            private_file(home.secret_key, lambda: key)
            _log.warning("wrote the secret key back to %s", home.secret_key)
        lock.release([os.path.relpath(each, home.path) for each in journals])


def _stop_tasks_if_taken_over(home: Home, lock: HomeLock, stores: Stores) -> None:
    """Stops this host's tasks if another host has taken the home, since that host runs them again."""
    # A host that has not announced a server yet is still watching these tasks' heartbeats.
    has_started = (address := home.last_address()) and address.other_host
    if (name := lock.taken_by()) and has_started and isinstance(stores.storage, Folder):
        _log.warning("%s has taken the home, so this server stops, with its tasks", name)
        for pid in supervisors.running_in(stores.storage.root):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)


def _home(home: Home, lock: HomeLock) -> Check:
    if lock.is_lost():
        problem = f"{home.path} was moved, deleted or taken by another host; run `rota server restart`"
        return Check(name="home", result="problem", message=problem)
    disk = "a network disk" if is_on_a_network_disk(home.path) else "a local disk"
    return Check(name="home", result="ok", message=f"{home.path}, on {disk}, served from {this_host().name}")


def _key(home: Home, settings: Settings, key: bytes) -> Check:
    path = keys.file_of(home, settings)
    if _has_key(home, settings, key):
        return Check(name="secret key", result="ok", message=f"{path} is the database's")
    advice = (
        "put it back before the server stops"
        if settings.secret_key_file
        else "run `rota server restart` now, which writes it back from the server's memory"
    )
    return Check(name="secret key", result="problem", message=f"{path} is missing, or was replaced; {advice}")


def _has_key(home: Home, settings: Settings, key: bytes) -> bool:
    with suppress(OSError):
        stored = keys.file_of(home, settings).read_bytes()
        return key == (stored.strip() if settings.secret_key_file else stored)
    return False


def _environment() -> Check:
    if is_installed():
        message = f"the server and its launcher use {sys.executable}"
        return Check(name="environment", result="ok", message=message)
    problem = (
        f"the server's environment, {sys.prefix}, or the Rota in it was deleted, so tasks may not start; "
        "start the server again from another, as with `rota server restart`"
    )
    return Check(name="environment", result="problem", message=problem)
