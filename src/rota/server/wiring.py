"""Builds a server's parts from its settings. An optional library loads only if a setting needs it."""

import os
import pwd
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from rota.backends.local.backend import LocalBackend
from rota.backends.protocol import Backend
from rota.control.engine import Engine
from rota.control.notifier import is_webhook
from rota.control.settings import Options
from rota.errors import Conflict, InvalidInput
from rota.home import Home
from rota.server import keys, safeguards, upkeep
from rota.server.lock import HomeLock
from rota.server.plain_paths import plain_path_to
from rota.server.settings import Settings
from rota.store import people, queries, site
from rota.store.database import Database
from rota.store.disk import private_file, remove_tree
from rota.store.lease import Leadership, Lease
from rota.store.sqlite import Sqlite
from rota.store.storage import Folder, Storage
from rota.store.stores import Stores
from rota.store.trees import TreeStore
from rota.store.vault import Vault


def build_engine(home: Home, settings: Settings, lock: HomeLock) -> tuple[Engine, bytes]:
    """Also returns the secret key."""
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
    engine = Engine(stores, _backend(home, settings, stores, site_id, owner), leadership, options)
    _check_users(engine)
    return engine, key


def _staging_folder(home: Home, settings: Settings, storage: Storage) -> Path:
    """Local tasks write on the storage's disk, so their files can be moved only if they are staged there."""
    if not isinstance(storage, Folder):
        return home.scratch
    storage.drop_abandoned_copies()
    if settings.backend != "local" or settings.storage is None:
        return home.scratch
    remove_tree(folder := storage.root / home.scratch.name)
    folder.mkdir(0o700)
    return folder


def key_of(home: Home, settings: Settings) -> bytes:
    return keys.read_or_make(settings.secret_key_file, home.secret_key)


def marker_of(site_id: str) -> str:
    """A file by which a database knows its storage."""
    return f"{safeguards.MARKER_PREFIX}{site_id}"


def mark(storage: Storage, marker: str) -> None:
    storage.put(marker, b"Rota's database counts on the files here.\n")


def token_of(home: Home, settings: Settings) -> str:
    token = keys.read_or_make(settings.token_file, home.token).strip()
    if settings.token_file:
        # Where the personal client looks for it.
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


def _check_users(engine: Engine) -> None:
    with engine.stores.database.read() as connection:
        users = people.all_users(connection)
    if (owner := engine.options.owner) in (user.name for user in users):
        raise InvalidInput(f"{owner} is a user here, so `owner` must be set to another name")
    if engine.options.oidc:
        with _needing("oidc"):
            import_module("rota.control.oidc")
    if engine.options.oidc or not all(user.is_disabled for user in users):
        try:
            engine.backend.require_privacy()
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
        from rota.store.postgres import Postgres

    database = Postgres(settings.database)
    return database, Lease(
        database, private_file(home.replica_id, lambda: secrets.token_hex(8).encode()).decode()
    )


def storage_of(home: Home, settings: Settings) -> Storage:
    if settings.storage and settings.storage.startswith("s3://"):
        with _needing("s3"):
            from rota.store.s3 import Bucket

        return Bucket(settings.storage, settings.s3_endpoint)
    root = Path(settings.storage or home.path)
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    root = plain_path_to(root) if settings.backend == "local" else root
    return Folder(root, is_near=settings.storage is None and settings.database is None)


def _join_the_site(stores: Stores, settings: Settings, leadership: Leadership) -> str:
    """Refuses settings that disagree with what is stored. Returns the id that marks this site's pods."""
    with stores.database.write() as connection:
        if site.settle(connection, "key", stores.vault.fingerprint) != stores.vault.fingerprint:
            raise InvalidInput(
                "the database was made with another secret key; set `secret_key_file` to that one"
            )
        if (
            settings.backend == "local"
            and isinstance(leadership, Lease)
            and leadership.is_held_by_another(connection)
        ):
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


def _backend(home: Home, settings: Settings, stores: Stores, site_id: str, owner: str) -> Backend:
    if settings.backend == "local" and isinstance(stores.storage, Folder):
        tls = settings.listen.tls
        secrets = (
            home.path,
            home.config,
            settings.token_file,
            settings.secret_key_file,
            tls.key if tls else None,
        )
        return LocalBackend(settings.local, stores.storage, filter(None, secrets))
    with _needing("kubernetes"):
        from rota.backends.kubernetes.backend import KubernetesBackend

    return KubernetesBackend(settings.kubernetes, stores, site_id, owner)
