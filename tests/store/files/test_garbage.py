"""The sweep of trees beside those who store new ones, and after a crash."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from rota.snapshot.tree import Entry
from rota.store.db import tables
from rota.store.files import garbage, trees
from rota.store.files.layout import blob_key
from rota.store.files.storage import Folder
from rota.store.files.trees import UNCLAIMED_SECONDS, TreeStore
from tests.support.waiting import PATIENCE, eventually

DUE = UNCLAIMED_SECONDS + 1
OLD = [b"%d" % number for number in range(12)]


class Watched(Folder):
    """It calls `before_delete` with each key."""

    def before_delete(self, key):
        pass

    def delete(self, key):
        self.before_delete(key)
        super().delete(key)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(garbage, "_LOCAL_BATCH", 3)
    return Watched(tmp_path / "storage", is_local=True)


@pytest.fixture
def add(database, folder, tmp_path):
    def add(now, contents):
        store = TreeStore(database, folder, tmp_path)
        with store.staging() as staging:
            kept = [staging.keep(io.BytesIO(content)) for content in contents]
            digest = store.add(staging, [Entry(name, "file", size, name) for name, size in kept], "ada", now)
        return {blob_key(blob) for blob in (digest, *(name for name, _ in kept))}

    return add


def stored(folder):
    return {str(path.relative_to(folder.root)) for path in folder.root.glob("blobs/*/*")}


def someone_waits(database):
    if not database.is_shared:
        return database._storers
    with database.read() as connection:
        # Other tests' servers may use other databases of the same PostgreSQL meanwhile.
        return connection.exec_driver_sql(
            "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database "
            "WHERE NOT granted AND datname = current_database()"
        ).scalar()


@pytest.mark.parametrize("new", [OLD, OLD[::2]], ids=["the same tree", "the same blobs"])
def test_a_new_tree_waits_for_one_batch_and_keeps_its_blobs(database, folder, add, new, monkeypatch):
    add(0, OLD)
    deleted, adding, listings, list_blobs = [], [], [], trees.list_blobs
    monkeypatch.setattr(trees, "list_blobs", lambda *given: listings.append(given) or list_blobs(*given))

    def before_delete(key):
        deleted.append(key)
        if len(deleted) == 2:
            adding.append(pool.submit(add, DUE, new))
            eventually(lambda: someone_waits(database), "the new tree to wait")
        elif len(deleted) == 5:
            # The first batch was the manifest and three files, and the new tree began before the second.
            assert listings

    folder.before_delete = before_delete
    with ThreadPoolExecutor() as pool:
        garbage.collect(database, folder, lambda: DUE)
    assert adding[0].result() == stored(folder)


def test_a_sweep_that_waits_for_a_slow_upload_holds_up_no_other(database, folder, add, monkeypatch):
    old, is_waiting = add(0, OLD), threading.Event()
    monkeypatch.setattr("rota.store.db.database.time", SimpleNamespace(sleep=lambda _: is_waiting.set()))
    with ThreadPoolExecutor() as pool:
        with database.moving_blobs(alone=False):
            sweep = pool.submit(garbage.collect, database, folder, lambda: DUE)
            assert is_waiting.wait(PATIENCE)
            new = pool.submit(add, DUE, [b"new"]).result(PATIENCE)
            assert stored(folder) == old | new
        sweep.result(PATIENCE)
    assert stored(folder) == new


def test_a_tree_that_fails_holds_up_no_other_and_is_finished_later(database, folder, add):
    failing = add(0, OLD)
    add(0, [b"other"])
    deleted = []

    def before_delete(key):
        if key in failing:
            deleted.append(key)
            if len(deleted) > 5:
                raise OSError("the disk is away")

    folder.before_delete = before_delete
    with pytest.raises(OSError, match="away"):
        garbage.collect(database, folder, lambda: DUE)
    assert stored(folder) == failing - set(deleted[:5])
    del folder.before_delete
    garbage.collect(database, folder, lambda: DUE)
    with database.read() as connection:
        rows = [tables.trees, tables.tree_blobs, tables.tree_gc_queue]
        assert [connection.scalar(select(func.count()).select_from(table)) for table in rows] == [0, 0, 0]
    assert stored(folder) == set()
