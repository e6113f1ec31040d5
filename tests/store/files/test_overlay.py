"""Merging the files of several tasks."""

import pytest

from rota.store.files.layout import blob_key
from rota.store.files.overlay import FileOverlay
from rota.store.files.staging import Staging
from rota.store.files.storage import Folder
from rota.store.files.stored import StoredSource
from rota.store.files.task_files import FolderSource

MIB = 1024**2
DATA = {0: b"head", 3 * MIB - 2: b"across"}


def sparse(folder, parts, size=64 * MIB):
    folder.mkdir()
    with (folder / "db").open("wb") as file:
        for offset, data in parts.items():
            file.seek(offset)
            file.write(data)
        file.truncate(size)
    return FolderSource(folder, folder.name)


@pytest.mark.parametrize(
    ("parts", "is_same"),
    [
        (DATA, True),
        ({8192: bytes(5 * MIB)} | DATA, True),
        ({1: bytes(64 * MIB - 1)} | DATA, True),
        (DATA | {40 * MIB: b"more"}, False),
        ({0: b"head", 4 * MIB - 2: b"across"}, False),
    ],
    ids=["same holes", "other holes", "no holes", "data in a hole", "data elsewhere"],
)
def test_sparse_files_are_the_same_if_their_bytes_are(tmp_path, parts, is_same):
    merged = FileOverlay([sparse(tmp_path / "a", DATA), sparse(tmp_path / "b", parts)], is_final=True)
    assert ("other-tasks/b/db" not in merged.by_path) == is_same


def test_a_sparse_file_is_the_same_as_its_stored_copy(tmp_path):
    source, staging, storage = sparse(tmp_path / "a", DATA, 1024**4), Staging(tmp_path), Folder(tmp_path)
    own = FileOverlay([source])
    stored = staging.take(own, own.by_path["db"], may_move=False)
    storage.keep({blob_key(stored.content): staging.path_of(stored.content)})
    assert list(FileOverlay([StoredSource(storage, [stored]), source], is_final=True).by_path) == ["db"]
