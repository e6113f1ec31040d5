"""The schema, and what its migrations make."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from rota.errors import Unavailable
from rota.store.database import SCHEMA_VERSION, Database
from rota.store.tables import metadata


@pytest.fixture
def database(tmp_path):
    database = Database(tmp_path / "rota.db")
    database.migrate()
    yield database
    database.close()


def test_the_migrations_make_the_declared_schema(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == SCHEMA_VERSION


def test_a_newer_schema_is_left_alone(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="newer Rota"):
        database.migrate()
