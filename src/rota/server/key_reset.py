"""Runs `rota admin reset-key`, which gives a database whose secret key is lost a new one."""

import sys
import time
from contextlib import closing, suppress

from rota.backends.protocol import KEY_WAS_LOST
from rota.backends.registry import runs_on_this_machine
from rota.control.identity.permissions import Caller
from rota.errors import Conflict, InvalidInput, RotaError
from rota.home import Home
from rota.lifecycle import requests
from rota.server import keys, safeguards, wiring
from rota.server.lock import HomeLock
from rota.server.settings import Settings, load_settings
from rota.store import site, vault
from rota.store.db.database import Database
from rota.store.db.lease import Lease
from rota.store.jobs import queries
from rota.store.jobs.renderings import load_renderings, replace_rendering
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction
from rota.store.site import IDENTITY, NAME
from rota.text import plural

_WHO = "`rota admin reset-key`"


def reset(home: Home) -> str:
    """Replaces the key if it is lost, and returns a summary for the user."""
    home.create()
    settings = load_settings(home.config)
    database, leadership = wiring.database_of(home, settings)
    # A server that still runs writes its key back as it stops, and then nothing is lost.
    with HomeLock.from_the_server(home), closing(database):
        facts = safeguards.facts_of(home, settings, database)
        if "key" not in facts:
            raise InvalidInput(f"the database {database.name} has no secret key yet; see `rota doctor`")
        with suppress(InvalidInput):
            keys.key_for(home, settings, facts["key"])
            return "the secret key is the database's, so nothing was changed"
        database.migrate()
        with database.read() as connection:
            if isinstance(leadership, Lease) and leadership.is_held_by_another(connection):
                raise Conflict(f"another server uses the database {database.name}; stop every replica first")
        names = _replace_key(database, settings, _new_key(home, settings))
    lines = ["the database has a new secret key; jobs, logs and files are as they were"]
    lines += [f"set {plural(len(names), 'secret')} again: {', '.join(names)}"] if names else []
    lines += ["a job that needs its submitter's variables or an env file fails if it starts; submit it again"]
    if IDENTITY in facts:
        lines += [
            f"run `rota site init {facts[NAME]}`, and have each peer revoke this site and invite it again"
        ]
    return "\n".join(lines)


def _new_key(home: Home, settings: Settings) -> bytes:
    if settings.secret_key_file is None:
        keys.move_away(home)
    elif not keys.file_of(home, settings).exists():
        raise InvalidInput(
            f"first put a new key in {settings.secret_key_file}, as with `openssl rand -hex 32`"
        )
    return keys.key_for(home, settings, fingerprint=None)


def _replace_key(database: Database, settings: Settings, key: bytes) -> list[str]:
    """Discards all that the old key sealed, and returns the names of the discarded secrets."""
    with job_transaction(database) as changes:
        connection = changes.connection
        names = vault.all_secret_names(connection)
        _mark_running_jobs(changes, settings)
        vault.discard_all(connection)
        site.remove(connection, [IDENTITY, NAME])
        site.change(connection, "key", vault.Vault(key).fingerprint)
        Caller(settings.owner or _WHO, "").audit(connection, "server.reset_key", "secret key")
    return names


def _mark_running_jobs(changes: UnitOfWork, settings: Settings) -> None:
    """Marks attempts whose secrets are lost. Local supervisors still hold them, but pods are cancelled."""
    connection = changes.connection
    has_secrets = vault.jobs_with_attempt_secrets(connection)
    for job in changes.load(queries.open_ids(connection, queries.ACTIVE_STATES)):
        if not (job.has_live_attempt and (job.environment or job.seq in has_secrets)):
            continue
        rendering = load_renderings(connection, job.seq, job.attempt)[job.attempt] | {KEY_WAS_LOST: True}
        replace_rendering(connection, job, rendering)
        if not runs_on_this_machine(settings.backend):
            requests.cancel(job, _WHO, time.time())


if __name__ == "__main__":
    try:
        print(reset(Home()), file=sys.stderr)
    except (RotaError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput | Conflict) else 1)
