"""These tests run on every database, and on every kind of storage."""

from pathlib import Path

import pytest

from rota.store.db.sqlite import Sqlite
from rota.store.files.storage import Folder


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """The path or the URL of an empty database."""
    if request.param == "sqlite":
        return tmp_path / "rota.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def blank(location):
    if isinstance(location, Path):
        database = Sqlite(location)
    else:
        from rota.store.db.postgres import Postgres

        database = Postgres(location)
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
    from rota.store.files.s3 import Bucket

    return lambda: Bucket(settings["storage"], settings["s3_endpoint"])


@pytest.fixture
def storage(connect):
    return connect()
