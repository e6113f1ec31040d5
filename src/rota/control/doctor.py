"""Checks that this server can do its work, and names what is missing."""

import os

from rota import threads
from rota.control import nodes, users
from rota.control.engine import Engine
from rota.errors import RotaError
from rota.store import queries
from rota.store.stores import Stores
from rota.text import plural
from rota.wire import Check


def examine(engine: Engine) -> list[Check]:
    return [
        _database(engine.stores),
        _storage(engine.stores),
        *engine.stores.examine_home(),
        _threads(),
        *engine.backend.examine(),
        *nodes.examine(engine),
        *users.examine(engine),
    ]


def _database(stores: Stores) -> Check:
    try:
        with stores.database.read() as connection:
            open_jobs = plural(len(queries.open_ids(connection)), "open job")
    except RotaError as error:
        return Check(name="database", result="problem", message=str(error))
    return Check(name="database", result="ok", message=f"{stores.database.name}, with {open_jobs}")


def _threads() -> Check:
    if ailing := "; ".join(each.message for each in threads.ailments()):
        advice = "the server's log has the details, and `rota server restart` may help"
        return Check(name="threads", result="problem", message=f"{ailing}; {advice}")
    return Check(name="threads", result="ok", message="none is failing or stuck")


def _storage(stores: Stores) -> Check:
    key = f"probe-{os.urandom(8).hex()}"
    try:
        stores.storage.put(key, b"probe")
        with stores.storage.open(key) as file:
            file.read()
        stores.storage.delete(key)
    except OSError as error:
        return Check(name="storage", result="problem", message=f"cannot keep logs and files: {error}")
    return Check(name="storage", result="ok", message="logs and files can be written and read")
