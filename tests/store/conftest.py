"""These tests run on every database, and on every kind of storage."""

import pytest

from rota.store.sqlite import Sqlite
from rota.store.storage import Folder


@pytest.fixture(params=["sqlite", "postgres"])
def blank(request, tmp_path):
    if request.param == "sqlite":
        database = Sqlite(tmp_path / "rota.db")
    else:
        url = request.getfixturevalue("postgres").new_database()
        from rota.store.postgres import Postgres

        database = Postgres(url)
    yield database
    database.close()


@pytest.fixture
def database(blank):
    blank.migrate()
    return blank


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def connect(request, tmp_path):
    """Each call gives another replica's view of one storage."""
    if request.param == "folder":
        (tmp_path / "storage").mkdir()
        return lambda: Folder(tmp_path / "storage")
    settings = request.getfixturevalue("s3").new_settings()
    from rota.store.s3 import Bucket

    return lambda: Bucket(settings["storage"], settings["s3_endpoint"])


@pytest.fixture
def storage(connect):
    return connect()
