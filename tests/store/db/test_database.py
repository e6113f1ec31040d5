"""The schema, its migrations, and transactions."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from rota.errors import Unavailable
from rota.store import site
from rota.store.db.database import SCHEMA_VERSION
from rota.store.db.sqlite import Sqlite
from rota.store.db.tables import metadata
from tests.compatibility.stored import StoredHome


@pytest.mark.parametrize("by_migrations", [False, True])
def test_a_new_database_and_a_migrated_one_have_the_declared_schema(request, location, blank, by_migrations):
    if by_migrations and isinstance(blank, Sqlite):
        StoredHome("0001").write_database(location)
    elif by_migrations:
        request.getfixturevalue("postgres").load(location, StoredHome("0001").postgres_dump)
    blank.migrate()
    with blank.read() as connection:
        # The index of names is made anew after every migration, and has tables of its own on SQLite.
        declared = {"include_name": lambda name, *_: not (name or "").startswith("name_grams")}
        context = MigrationContext.configure(connection, opts=declared)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == SCHEMA_VERSION


def test_a_newer_schema_is_left_alone(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="newer Rota"):
        database.migrate()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_postgres_must_hold_any_text(postgres, encoding):
    from rota.store.db.postgres import Postgres

    url = postgres.new_database(f"TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'")
    with (
        closing(Postgres(url)) as database,
        pytest.raises(Unavailable, match=f"{encoding}, and Rota needs UTF8"),
    ):
        database.migrate()


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with (
        closing(Sqlite(tmp_path / "rota.db")) as database,
        pytest.raises(Unavailable, match=r"3\.35 or newer"),
    ):
        database.migrate()


def test_writers_never_overlap(database):
    def add_one(_):
        with database.write() as connection:
            site.change(connection, "count", str(int(site.settle(connection, "count", "0")) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, range(40)))
    with database.read() as connection:
        assert site.settle(connection, "count", "") == "40"


def test_a_read_sees_one_moment(database):
    def set_to(value):
        with database.write() as connection:
            site.change(connection, "x", value)

    set_to("before")
    with database.read() as connection:
        assert site.settle(connection, "x", "") == "before"
        set_to("after")
        assert site.settle(connection, "x", "") == "before"


def test_a_second_burst_of_readers_opens_no_connection_to_sqlite(tmp_path):
    def burst():
        with ExitStack() as stack:
            return {stack.enter_context(database.read()).connection.driver_connection for _ in range(40)}

    with closing(Sqlite(tmp_path / "rota.db")) as database:
        first = burst()
        assert (len(first), burst()) == (40, first)
