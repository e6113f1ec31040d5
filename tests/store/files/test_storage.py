"""Logs, files and trees."""

import io
import random
import tarfile
from tempfile import TemporaryDirectory

import pytest

from rota.snapshot.tree import Entry
from rota.store.files import logs, trees
from rota.store.files.garbage import collect
from rota.store.files.layout import blob_key
from rota.store.files.overlay import FileOverlay
from rota.store.files.tars import TarSource
from rota.store.files.trees import UNCLAIMED_SECONDS, TreeStore


def test_a_log_reads_back_from_any_place_while_it_grows(connect):
    writer, reader, chance = connect(), connect(), random.Random(1)
    whole = b""
    for size in (1, 700_000, 348_575, 5, 2_500_000, 1):
        data = chance.randbytes(size)
        writer.write_log("a/log", len(whole), data)
        whole += data
        start = chance.randrange(len(whole))
        assert reader.read_log("a/log", start, 1_500_000) == whole[start : start + 1_500_000]
        assert reader.log_size("a/log") == len(whole)
    assert connect().read_log("a/log", 0, 10**7) == whole


def test_a_late_writer_never_shortens_a_log(connect):
    stale, leader = connect(), connect()
    stale.write_log("log", 0, b"one\n")
    leader.write_log("log", 0, b"one\ntwo\nthree\n")
    stale.write_log("log", 4, b"two\n")
    assert connect().read_log("log", 0, 99) == b"one\ntwo\nthree\n"


@pytest.mark.parametrize(
    ("lines", "tail"), [(0, b""), (1, b"c\n"), (2, b"b" * 300_000 + b"\nc\n")], ids=["0", "1", "2"]
)
def test_tail(storage, lines, tail):
    storage.write_log("log", 0, b"a\n" + b"b" * 300_000 + b"\nc\n")
    assert storage.read_log("log", logs.tail_offset(storage, "log", lines), 10**6) == tail


def test_files(storage, tmp_path):
    contents = {"d/empty": b"", "d/large": random.Random(2).randbytes(11_000_000), "dd/other": b"x"}
    for number, content in enumerate(contents.values()):
        (tmp_path / str(number)).write_bytes(content)
    storage.keep({key: tmp_path / str(number) for number, key in enumerate(contents)})
    for key, content in contents.items():
        with storage.open(key) as file:
            assert file.read() == content
    assert sorted(storage.names_in("d")) == ["empty", "large"]
    storage.put("site-1", b"")
    assert (storage.names_starting("site-"), storage.names_starting("d")) == (["site-1"], [])
    storage.delete_folder("d")
    assert [storage.has(key) for key in contents] == [False, False, True]
    assert (storage.log_size("none"), storage.read_log("none", 0, 9), storage.names_in("none")) == (
        0,
        b"",
        [],
    )
    with pytest.raises(FileNotFoundError):
        storage.open("d/large")


def test_garbage_collection_keeps_what_another_tree_holds(database, storage, tmp_path):
    store = TreeStore(database, storage, tmp_path)

    def add(now, *contents):
        with store.staging() as staging:
            kept = [staging.keep(io.BytesIO(content)) for content in contents]
            entries = [Entry(digest, "file", size, digest) for digest, size in kept]
            return store.add(staging, entries, "alice", now), [blob_key(digest) for digest, _ in kept]

    old, blobs = add(0, b"own", b"shared")
    new, _ = add(100, b"shared")
    collect(database, storage, lambda: UNCLAIMED_SECONDS + 50)
    assert list(map(storage.has, blobs)) == [False, True]
    with database.read() as connection:
        owned = [
            trees.owns(connection, owner, tree)
            for owner, tree in [("alice", old), ("alice", new), ("bob", new)]
        ]
    assert owned == [False, True, False]
    late = 3 * UNCLAIMED_SECONDS
    assert (store.hold(old, late), store.hold(new, late)) == (False, True)
    collect(database, storage, lambda: late)
    assert storage.has(blobs[1])


def test_a_tar_from_a_task_reaches_nothing_outside_it():
    folder = TemporaryDirectory()
    with tarfile.open(f"{folder.name}/tar", "w") as archive:
        for name, kind, target in [
            ("./fine", tarfile.REGTYPE, ""),
            ("../up", tarfile.REGTYPE, ""),
            ("/root", tarfile.REGTYPE, ""),
            ("./out", tarfile.SYMTYPE, "/etc"),
            ("./hard", tarfile.LNKTYPE, "/etc/passwd"),
            ("./device", tarfile.CHRTYPE, ""),
            ("./link", tarfile.SYMTYPE, "fine"),
            ("./link/under", tarfile.REGTYPE, ""),
        ]:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member, io.BytesIO())
    merged = FileOverlay([TarSource(folder, "tar", "/rota/outputs")])
    assert [entry.path for entry in merged.entries] == ["fine", "link"]
