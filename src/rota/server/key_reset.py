"""`python -m rota.server.key_reset`: gives a database whose secret key is lost a new one."""

import json
import sys
import time
import zlib
from contextlib import closing, suppress

from sqlalchemy import delete, select, update

from rota.backends.protocol import KEY_WAS_LOST
from rota.control.access import Caller
from rota.control.federation.variables import IDENTITY, NAME
from rota.errors import Conflict, InvalidInput, RotaError
from rota.home import Home
from rota.lifecycle import requests
from rota.server import keys, safeguards, wiring
from rota.server.lock import HomeLock
from rota.server.settings import Settings, load_settings
from rota.store import queries, site, tables, vault
from rota.store.database import Database
from rota.store.jobs import Changes, changing, load_renderings
from rota.store.lease import Lease
from rota.text import plural

_WHO = "`rota admin reset-key`"


def reset(home: Home) -> str:
    """Returns what it did, in words."""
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
        names = _start_over(database, settings, _new_key(home, settings))
    told = ["the database has a new secret key; jobs, logs and files are as they were"]
    told += [f"set {plural(len(names), 'secret')} again: {', '.join(names)}"] if names else []
    told += ["a job that needs its submitter's variables or an env file fails if it starts; submit it again"]
    if IDENTITY in facts:
        told += [
            f"run `rota site init {facts[NAME]}`, and have each peer revoke this site and invite it again"
        ]
    return "\n".join(told)


def _new_key(home: Home, settings: Settings) -> bytes:
    if settings.secret_key_file is None:
        keys.set_aside(home)
    elif not keys.file_of(home, settings).exists():
        raise InvalidInput(
            f"first put a new key in {settings.secret_key_file}, as with `openssl rand -hex 32`"
        )
    return wiring.key_of(home, settings)


def _start_over(database: Database, settings: Settings, key: bytes) -> list[str]:
    """Returns the names of the secrets that there were."""
    with changing(database) as changes:
        connection = changes.connection
        names = sorted(set(connection.scalars(select(tables.secrets.c.name))))
        _mark_what_runs(changes, settings)
        vault.discard_all(connection)
        connection.execute(delete(tables.site).where(tables.site.c.name.in_([IDENTITY, NAME])))
        site.change(connection, "key", vault.Vault(key).fingerprint)
        Caller(settings.owner or _WHO, "").did(connection, "server.reset_key", "secret key")
    return names


def _mark_what_runs(changes: Changes, settings: Settings) -> None:
    """Local tasks go on, since their supervisors have their secrets. For pods, the server would need them."""
    connection, attempts = changes.connection, tables.attempts
    has_secrets = set(connection.scalars(select(tables.attempt_secrets.c.job)))
    for job in changes.load(queries.open_ids(connection, queries.ACTIVE_STATES)):
        if not (job.has_live_attempt and (job.environment or job.seq in has_secrets)):
            continue
        rendering = load_renderings(connection, job.seq, job.attempt)[job.attempt] | {KEY_WAS_LOST: True}
        packed = zlib.compress(json.dumps(rendering).encode())
        connection.execute(
            update(attempts).filter_by(job=job.seq, attempt=job.attempt).values(rendering=packed)
        )
        if settings.backend != "local":
            requests.cancel(job, _WHO, time.time())


if __name__ == "__main__":
    try:
        print(reset(Home()), file=sys.stderr)
    except (RotaError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput | Conflict) else 1)
