"""Keeps a server from starting over files and tasks that its database does not account for."""

import os
import re
from pathlib import Path

from sqlalchemy import Connection

from rota import heartbeat
from rota.backends.local import journal, supervisors
from rota.backends.local.runs import journal_of
from rota.backends.registry import runs_on_this_machine
from rota.errors import InvalidInput, Unavailable
from rota.home import Home
from rota.host import has_open, this_host
from rota.server.claim import TASK_SILENCE, Claim, original_of
from rota.server.lock import HomeLock
from rota.server.settings import Settings
from rota.store import site
from rota.store.db.database import Database
from rota.store.federation import peers
from rota.store.files.storage import Folder, Storage
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.text import plural

MARKER_PREFIX = "site-"
_MARKER = re.compile(rf"{MARKER_PREFIX}[0-9a-f]{{12}}")
_MAX_NAMED = 10


def facts_of(home: Home, settings: Settings, database: Database) -> dict[str, str]:
    """Returns the `site` table's values, without creating or migrating the database."""
    if not (settings.database or (home.database.exists() and home.database.stat().st_size)):
        return {}
    with database.read() as connection:
        return site.facts(connection)


def require_own_storage(home: Home, settings: Settings, database: Database, storage: Storage) -> None:
    """Refuses a database that is new, or another site's, if the storage holds an earlier one's files."""
    # The markers come first, since a replica that starts just now stores its site's id before its marker.
    markers = [name for name in storage.names_starting(MARKER_PREFIX) if _MARKER.fullmatch(name)]
    site_id = facts_of(home, settings, database).get("id")
    if not markers or f"{MARKER_PREFIX}{site_id}" in markers:
        return
    place = settings.storage or home.path
    if site_id:
        problem = "is another site's"
        advice = (
            "set `storage` to where that site's files are. If its files are there too, as after an empty "
            f"history, rename {markers[0]} there to {MARKER_PREFIX}{site_id}"
        )
    else:
        problem = "is empty" if settings.database or home.database.exists() else "is missing"
        advice = f"delete {' and '.join(markers)} there to start an empty history"
    raise InvalidInput(
        f"the database {database.name} {problem}, but {place} holds the logs and files of an earlier one; "
        f"put that database back or name it in `database`, or `rota admin restore` a backup, or {advice}"
    )


def require_a_safe_start(
    connection: Connection, home: Home, settings: Settings, storage: Storage, lock: HomeLock
) -> None:
    if not lock.is_forced:
        _require_nothing_shared(connection, home, settings, lock.claim_before)
    if runs_on_this_machine(settings.backend) and isinstance(storage, Folder):
        _require_tasks_here(connection, storage, lock.claim_before)
        _require_silent_tasks(connection, home, storage, lock.claim_before)
        if not lock.is_forced:
            _require_known_tasks(connection, storage, lock.claim_before)


def _require_known_tasks(connection: Connection, storage: Folder, before: Claim | None) -> None:
    """Refuses if tasks run that the database does not know, since their GPUs would be handed out."""
    active = set(queries.open_ids(connection, queries.ACTIVE_STATES))
    unknown = {pid: job for pid, job in supervisors.running_in(storage.root).items() if job not in active}
    if unknown:
        names = ", ".join(sorted(set(unknown.values()))[:_MAX_NAMED])
        if before and before.is_on_a_network_disk and not before.host.shares_pids_with(this_host()):
            raise InvalidInput(
                f"{before.host.name} took this home over while this host was silent, and left "
                f"{plural(len(unknown), 'task')} running here (of {names}); wait for the end, or stop that "
                f"work with `kill {' '.join(map(str, unknown))}`"
            )
        raise InvalidInput(
            f"{plural(len(unknown), 'task')} that the database does not know of still "
            f"{'runs' if len(unknown) == 1 else 'run'} here (of {names}); put the latest database back, or "
            f"wait for the end, or stop that work with `kill {' '.join(map(str, unknown))}`. "
            "`rota server start --force` goes on beside it, and may hand out its GPUs"
        )


def _require_tasks_here(connection: Connection, storage: Folder, before: Claim | None) -> None:
    """Refuses if tasks run in another container or on another machine, where this server cannot stop them."""
    if before and before.host.shares_pids_with(this_host()):
        return
    for path in open_journals(connection, storage):
        # The second look is for a run that has ended meanwhile.
        if (pid := journal.holder(path)) and not has_open(pid, path) and journal.holder(path):
            where = before.host.name if before else "another host"
            raise Unavailable(
                f"job {Path(path).parents[1].name} still runs on {where}, where only a server there can stop "
                "it; run Rota there until it has ended"
            )


def _require_silent_tasks(connection: Connection, home: Home, storage: Folder, before: Claim | None) -> None:
    """Refuses if tasks still run on a host whose locks are invisible here, since they would seem lost."""
    if before is None or before.shares_locks_with_this_host(home):
        return
    paths = open_journals(connection, storage)
    unseen = [path for path in paths if not (journal.holder(path) or journal.has_ended(path))]
    if path := heartbeat.first_to_beat(unseen, TASK_SILENCE):
        raise Unavailable(
            f"job {Path(path).parents[1].name} is still running on {before.host.name}, whose server is down; "
            f"run `rota server start` on {before.host.name}"
        )


def _require_nothing_shared(
    connection: Connection, home: Home, settings: Settings, before: Claim | None
) -> None:
    """Refuses a copied home that shares state with its original: each would delete the other's files."""
    if not (original := original_of(home, before)):
        return
    shared = {
        "`database`": settings.database,
        "`storage`": settings.storage,
        "cluster": not runs_on_this_machine(settings.backend),
        "`local.task_folder`": queries.any_has_a_unix_user(connection),
        "peers": peers.listing(connection),
    }
    if names := [name for name, is_shared in shared.items() if is_shared]:
        raise InvalidInput(
            f"{home.path} is a copy of {original}, and may share its {' and '.join(names)}; stop that one's "
            "server and delete it, or, if the two share nothing, run `rota server start --force`"
        )


def open_journals(connection: Connection, storage: Folder) -> list[str]:
    """Returns the journals of the local tasks that may have started, and whose ends are not stored."""
    active = load_jobs(connection, queries.open_ids(connection, queries.ACTIVE_STATES))
    return [
        os.path.realpath(journal_of(storage, job.key_of(task)))
        for job in active
        for task in job.tasks
        if task.is_live and task.not_before is None
    ]
