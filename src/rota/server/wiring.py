"""Builds a server's parts from its settings. An optional library loads only if a setting needs it."""

import os
import pwd
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from rota.backends.capabilities import UnixAccounts
from rota.backends.local.backend import LocalBackend
from rota.backends.protocol import PlacedBackend
from rota.backends.registry import Backends
from rota.control.context import Context
from rota.control.leader.runtime import Runtime
from rota.control.leader.workers.notifier import is_webhook
from rota.control.settings import Options
from rota.errors import Conflict, InvalidInput
from rota.home import Home
from rota.server import keys, safeguards, upkeep
from rota.server.lock import HomeLock
from rota.server.plain_paths import plain_path_to
from rota.server.settings import Settings
from rota.store import site
from rota.store import users as stored_users
from rota.store.db.database import Database
from rota.store.db.lease import Leadership, Lease
from rota.store.db.sqlite import Sqlite
from rota.store.files.disk import private_file, remove_tree
from rota.store.files.storage import Folder, Storage
from rota.store.files.trees import TreeStore
from rota.store.jobs import queries
from rota.store.stores import Stores
from rota.store.vault import Vault


def build_runtime(home: Home, settings: Settings, lock: HomeLock) -> tuple[Runtime, bytes]:
    """Returns the server's runtime and its secret key."""
    database, leadership = database_of(home, settings)
    storage = storage_of(home, settings)
    safeguards.require_own_storage(home, settings, database, storage)
    key = keys.key_for(home, settings, safeguards.facts_of(home, settings, database).get("key"))
    database.migrate()
    with database.read() as connection:
        safeguards.require_a_safe_start(connection, home, settings, storage, lock)
    remove_tree(home.scratch)
    home.scratch.mkdir()
    trees = TreeStore(database, storage, _staging_folder(home, settings, storage))
    examine = partial(upkeep.examine, home, settings, lock, key)
    stores = Stores(database, storage, trees, Vault(key), home.scratch, examine)
    site_id = _join_the_site(stores, settings, leadership)
    owner = settings.owner or _unix_user()
    policies = settings.scheduler, settings.access, settings.oidc, settings.monitoring
    options = Options(
        owner,
        settings.retention,
        settings.remove_after,
        *policies,
        _checked(settings.destinations),
        settings.site,
        settings.listen.host,
        settings.port_urls,
    )
    runtime = Runtime(stores, Backends(_backend(home, settings, stores, site_id, owner)), leadership, options)
    _check_users(runtime.context)
    return runtime, key


def _staging_folder(home: Home, settings: Settings, storage: Storage) -> Path:
    """Returns a folder on the storage's disk if local tasks write there, so that their files can be moved."""
    if not isinstance(storage, Folder):
        return home.scratch
    storage.drop_abandoned_copies()
    if settings.backend != "local" or settings.storage is None:
        return home.scratch
    remove_tree(folder := storage.root / home.scratch.name)
    folder.mkdir(0o700)
    return folder


def marker_of(site_id: str) -> str:
    """Returns the name of the file by which a database recognises its storage."""
    return f"{safeguards.MARKER_PREFIX}{site_id}"


def mark(storage: Storage, marker: str) -> None:
    storage.put(marker, b"Rota's database counts on the files here.\n")


def token_of(home: Home, settings: Settings) -> str:
    token = keys.read_or_make(settings.token_file, home.token).strip()
    if settings.token_file:
        # The personal client looks for the token in the home.
        home.token.unlink(missing_ok=True)
        private_file(home.token, lambda: token)
    return token.decode()


def _checked(destinations: dict[str, str]) -> dict[str, str]:
    for name, url in destinations.items():
        if not is_webhook(url):
            with _needing("notify"):
                import apprise

            if apprise.Apprise.instantiate(url) is None:
                raise InvalidInput(f"destinations.{name}: not a webhook, nor a URL that Apprise knows")
    return destinations


def _unix_user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def _check_users(context: Context) -> None:
    with context.stores.database.read() as connection:
        users = stored_users.all_users(connection)
    if (owner := context.options.owner) in (user.name for user in users):
        raise InvalidInput(f"{owner} is a user here, so `owner` must be set to another name")
    if context.options.oidc:
        with _needing("oidc"):
            import_module("rota.control.identity.oidc")
    has_users = context.options.oidc or not all(user.is_disabled for user in users)
    if has_users and isinstance(context.backend, UnixAccounts):
        try:
            context.backend.require_privacy()
        except Conflict as error:
            raise InvalidInput(f"several users cannot share this machine: {error}") from None


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InvalidInput(
            f"these settings need {error.name}; install Rota with its extra, as in `pip install '.[{extra}]'`"
        ) from None


def database_of(home: Home, settings: Settings) -> tuple[Database, Leadership]:
    if settings.database is None:
        return Sqlite(home.database), Leadership()
    with _needing("postgres"):
        from rota.store.db.postgres import Postgres

    database = Postgres(settings.database)
    replica_id = private_file(home.replica_id, lambda: secrets.token_hex(8).encode())
    return database, Lease(database, replica_id.decode())


def storage_of(home: Home, settings: Settings) -> Storage:
    if settings.storage and settings.storage.startswith("s3://"):
        with _needing("s3"):
            from rota.store.files.s3 import Bucket

        return Bucket(settings.storage, settings.s3_endpoint)
    root = Path(settings.storage or home.path)
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    root = plain_path_to(root) if settings.backend == "local" else root
    return Folder(root, is_local=settings.storage is None and settings.database is None)


def _join_the_site(stores: Stores, settings: Settings, leadership: Leadership) -> str:
    """Refuses settings that disagree with what is stored. Returns the id that marks this site's pods."""
    with stores.database.write() as connection:
        if site.settle(connection, "key", stores.vault.fingerprint) != stores.vault.fingerprint:
            raise InvalidInput(
                "the database was made with another secret key; set `secret_key_file` to that one"
            )
        has_replicas = isinstance(leadership, Lease) and leadership.is_held_by_another(connection)
        if has_replicas and settings.backend == "local":
            raise InvalidInput(
                "another server uses this database; only `backend: kubernetes` can have replicas"
            )
        if (before := site.settle(connection, "backend", settings.backend)) != settings.backend:
            if running := queries.open_ids(connection, queries.ACTIVE_STATES):
                raise InvalidInput(
                    f"job {running[0]} still runs on the {before} backend; set `backend: {before}` again, "
                    "and pause or cancel what runs before you change it"
                )
            site.change(connection, "backend", settings.backend)
        site_id = site.settle(connection, "id", secrets.token_hex(6))
        is_first = site.settle(connection, "storage", "") == ""
    marker = marker_of(site_id)
    if is_first:
        mark(stores.storage, marker)
        with stores.database.write() as connection:
            site.change(connection, "storage", "marked")
    elif not stores.storage.has(marker):
        raise InvalidInput(
            "`storage` is not where this database's logs and files are; point it at the same place as before "
            f"and as the other replicas, or copy blobs, jobs and {marker} there"
        )
    return site_id


def _backend(home: Home, settings: Settings, stores: Stores, site_id: str, owner: str) -> PlacedBackend:
    if settings.backend == "local" and isinstance(stores.storage, Folder):
        tls_key = settings.listen.tls.key if settings.listen.tls else None
        private = home.path, home.config, settings.token_file, settings.secret_key_file, tls_key
        return LocalBackend(settings.local, stores.storage, filter(None, private))
    with _needing("kubernetes"):
        from rota.backends.kubernetes.backend import KubernetesBackend

    return KubernetesBackend(settings.kubernetes, stores, site_id, owner)
