import os

from rota import threads
from rota.control import confinement
from rota.control.cluster import nodes
from rota.control.context import Context
from rota.control.identity import users
from rota.errors import RotaError
from rota.store.files.storage import Folder
from rota.store.jobs import purge, queries
from rota.store.stores import Stores
from rota.text import plural
from rota.wire import Check


def examine(context: Context) -> list[Check]:
    return [
        _database(context.stores),
        _storage(context.stores),
        *_unknown_jobs(context.stores),
        *context.stores.examine_home(),
        _threads(),
        *context.backend.diagnose(),
        *nodes.examine(context),
        *confinement.diagnose(context),
        *users.examine(context),
    ]


def _database(stores: Stores) -> Check:
    try:
        stores.database.require_sound()
        with stores.database.read() as connection:
            open_jobs = plural(len(queries.open_ids(connection)), "open job")
    except RotaError as error:
        return Check(name="database", result="problem", message=str(error))
    return Check(name="database", result="ok", message=f"{stores.database.name}, with {open_jobs}")


def _threads() -> Check:
    if problems := "; ".join(each.message for each in threads.problems()):
        advice = "the server's log has the details, and `rota server restart` may help"
        return Check(name="threads", result="problem", message=f"{problems}; {advice}")
    return Check(name="threads", result="ok", message="none is failing or stuck")


def _unknown_jobs(stores: Stores) -> list[Check]:
    """A database that is older than its storage does not know the jobs that came after it."""
    if not isinstance(stores.storage, Folder):
        return []
    folders = {path.name: path for path in stores.storage.root.glob("jobs/??/*")}
    with stores.database.read() as connection:
        for job_id in purge.known_ids(connection):
            folders.pop(job_id, None)
    if not (unknown := [path for path in folders.values() if path.exists()]):
        return []
    message = (
        f"the storage has the files of {plural(len(unknown), 'job')} that the database does not know, "
        f"such as {unknown[0]}; if an older copy has replaced it, put the latest back, or else delete them"
    )
    return [Check(name="history", result="warning", message=message)]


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
