"""The schema, and what its migrations make."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from rota.errors import Unavailable
from rota.store.database import SCHEMA_VERSION, run_migrations
from rota.store.sqlite import Sqlite
from rota.store.tables import metadata


@pytest.fixture
def database(tmp_path):
    database = Sqlite(tmp_path / "rota.db")
    database.migrate()
    yield database
    database.close()


@pytest.mark.parametrize("by_migrations", [False, True])
def test_a_new_database_and_a_migrated_one_have_the_declared_schema(tmp_path, by_migrations):
    database = Sqlite(tmp_path / "rota.db")
    if by_migrations:
        with database.write() as connection:
            run_migrations(connection)
    database.migrate()
    with database.read() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == SCHEMA_VERSION


def test_a_newer_schema_is_left_alone(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="newer Rota"):
        database.migrate()
