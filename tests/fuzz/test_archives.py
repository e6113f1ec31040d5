"""A damaged zip or tar is refused, or gives only entries that stay inside their folder."""

import gzip
import io
import os
import stat
import tarfile
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import pytest

from rota.client.download import unpack
from rota.errors import InvalidInput, RotaError
from rota.formats.folders import Folder
from rota.formats.reading import Given, read_folder
from rota.home import Home
from rota.peering.bundles import from_bundle
from rota.server.backups.restoring import restore
from rota.server.settings import Settings
from rota.snapshot import tree
from rota.snapshot.archive import CodeArchive
from rota.spec.loading import load_job
from rota.store.files.overlay import FileOverlay
from rota.store.files.tars import TarSource, as_tar
from tests.fuzz.damage import PIECES, cases, in_bytes, in_text, may_refuse
from tests.support.site import printed

FILES = {
    "job/meta.json": '{"deploy_map": {"app": ["@ALL"]}}',
    "job/app/config/config_fed_server.json": "{}",
    "job/app/config/config_fed_client.json": "{}",
    "job/.gitignore": "*.log\n!/a/**/[b-c[:digit:]]?/",
    "job/link": "app/config",
}
IN_NAMES = [*(each for each in PIECES if each != "\ud800"), *["/", "../", "\\", "./", "[", "**", "-"] * 5]
NUMBERS = [b"\xff" * 12, b"\xff" * 10 + b"\xfe\0", b"\x80" + b"\xff" * 11, b"7" * 11 + b"\0", b"0" * 12]


def check(entries):
    paths = [entry.path for entry in entries]
    assert len(set(paths)) == len(paths)
    above = {parent for path in paths for parent in tree.parents(path)}
    for entry in entries:
        assert tree.is_safe_path(entry.path)
        assert entry.size >= 0
        assert entry.kind == "folder" or entry.path not in above
        assert entry.kind != "link" or tree.link_stays_inside(entry.path, entry.content)
    tree.digest_of(entries)


def damaged_files(random):
    path, content = random.choice(list(FILES.items()))
    damaged = in_text(random, path, IN_NAMES), in_text(random, content, IN_NAMES)
    return FILES | dict([random.choice([(damaged[0], content), (path, damaged[1]), (path, content)])])


def zipped(random):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for path, content in damaged_files(random).items():
            member = zipfile.ZipInfo()
            member.filename, member.compress_type = path, random.choice([0, zipfile.ZIP_DEFLATED])
            member.external_attr = (stat.S_IFLNK if "link" in path else stat.S_IFREG) << 16
            with archive.open(member, "w", force_zip64=random.randrange(2)) as opened:
                opened.write(content.encode())
    return in_bytes(random, file.getvalue()) if random.randrange(2) else file.getvalue()


@pytest.mark.slow
def test_damaged_zips(tmp_path):
    accepted = 0
    for data in map(zipped, cases(600)):
        # A real file fails in other ways than memory does.
        (tmp_path / "zip").write_bytes(data)
        with may_refuse(data), (tmp_path / "zip").open("rb") as file:
            archive = CodeArchive(file)
            check(archive.entries(lambda content: ("", len(content.read()))))
            load_job(read_folder(Folder("job.zip", archive.paths, archive.open), Given()).document)
            accepted += 1
    assert accepted


def tarred(random):
    file, starts = io.BytesIO(), []
    with tarfile.open(fileobj=file, mode="w", format=random.choice([1, tarfile.PAX_FORMAT])) as archive:
        for path, content in damaged_files(random).items():
            member = tarfile.TarInfo(path + "é" * random.choice([0, 0, 60]))
            if "link" in path:
                member.type, member.linkname = random.choice([tarfile.SYMTYPE, tarfile.LNKTYPE]), content
            elif not random.randrange(10):
                key = random.choice(["size", "path", "mtime", "GNU.sparse.map", "GNU.sparse.size"])
                member.pax_headers = {key: random.choice(["-512", "9" * 30, "1,2", "x", "", "nan"])}
            member.size = len(content.encode()) * member.isfile()
            starts.append(file.tell())
            archive.addfile(member, io.BytesIO(content.encode()))
    return with_a_damaged_header(random, file.getvalue(), random.choice(starts))


def with_a_damaged_header(random, tar, start):
    data = bytearray(tar)
    match random.randrange(4):
        case 0:
            data[start + 124 : start + 136] = random.choice(NUMBERS)
        case 1:
            data[start + 156] = random.choice(b"01234567LKSxg")
        case 2:
            data[start : start + 1024] = in_bytes(random, data[start : start + 1024]).ljust(1024, b"\0")
    # With a wrong checksum, the rest of a header is never looked at.
    data[start + 148 : start + 156] = b" " * 8
    data[start + 148 : start + 155] = b"%06o\0" % sum(data[start : start + 512])
    return bytes(data[: random.choice([None, None, random.randrange(len(data))])])


@pytest.mark.slow
def test_damaged_tars_of_tasks():
    folder, kept = TemporaryDirectory(), 0
    with folder:
        for data in map(tarred, cases(400)):
            Path(folder.name, "tar").write_bytes(data)
            with may_refuse(data, errors=()):
                merged = FileOverlay([TarSource(folder, "tar", "/rota/outputs")])
                check(merged.entries)
                "".join(merged.warnings).encode()
                assert b"".join(as_tar(merged.entries, merged.open))
                kept += len(merged.entries)
    assert kept


def test_damaged_bundles_of_certificates():
    for random in cases(200):
        data = gzip.compress(tarred(random), 1, mtime=0)
        data = data if random.randrange(4) else in_bytes(random, data)
        with may_refuse(data, errors=()), pytest.raises(InvalidInput, match="the bundle"):
            from_bundle(data)


class Download(io.BytesIO):
    headers: ClassVar = {"rota-size": "1"}


@pytest.mark.slow
def test_damaged_downloads(tmp_path):
    written = 0
    for number, data in enumerate(map(tarred, cases(300))):
        folder = tmp_path / str(number) / "around" / "into"
        with may_refuse(data, errors=RotaError):
            written += len(unpack(Download(data), folder, lambda *_: None, lambda _: False))
        assert [*folder.parents[1].iterdir(), *folder.parent.iterdir()] == [folder.parent, folder]
        assert all(Path(os.path.realpath(each)).is_relative_to(folder) for each in folder.rglob("*"))
    assert written


@pytest.mark.slow
def test_damaged_backups(fresh, tmp_path):
    """Each has a true checksum, or that alone would refuse it."""
    fresh.run("echo said; echo model >$ROTA_OUTPUT_DIR/model")
    printed(
        fresh.submit("cd $ROTA_CHECKPOINT_DIR; mkdir a; echo 1 >a/b; ln -s a/b c; echo up; sleep 600"), "up"
    )
    whole = gzip.decompress(fresh.cli("admin", "backup", "-").raw)
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        members, restored = archive.getmembers(), 0
    for number, random in enumerate(cases(24)):
        member = random.choice(members)
        start, size = member.offset_data, min(member.size, 8192)
        if size and random.randrange(2):
            content = in_bytes(random, whole[start : start + size]).ljust(size)[:size]
            data = whole[:start] + content + whole[start + size :]
        else:
            data = with_a_damaged_header(random, whole, start - 512)
        home = Home(tmp_path / "homes" / str(number))
        home.create()
        with may_refuse((number, member.name), errors=RotaError):
            restore(home, Settings(), io.BytesIO(gzip.compress(data, 1)), replace=False, rolls_back=False)
            restored += 1
    assert restored
