"""What a download keeps of each file, and what it leaves when it is interrupted."""

import io
import os
import signal
import subprocess
import sys
import tarfile
from typing import ClassVar

import pytest

from rota.client import partial
from rota.client.download import unpack
from rota.errors import Unavailable
from rota.snapshot import tars
from tests.support import needs

TERABYTE = 10**12
LONG_AGO = 1_600_000_000_123_456_789


class Answer(io.BytesIO):
    headers: ClassVar = {"rota-size": str(TERABYTE)}


def download(data, folder):
    return unpack(Answer(data), folder, lambda *_: None, lambda _: True)


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_times_modes_and_holes_from_gnu_tar_are_kept(tmp_path, monkeypatch, has_unnamed_files):
    if not has_unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (source := tmp_path / "source").mkdir()
    (source / "private").mkdir(0o700)
    lmdb, data = f"private/{'long' * 40}.mdb", os.urandom(100_000)
    with (source / lmdb).open("wb") as file:
        for offset in (0, TERABYTE // 2 + 1):
            file.seek(offset)
            file.write(data)
        file.truncate(TERABYTE)
    with (source / "hole").open("wb") as file:
        file.truncate(10**7)
    modes = {"key": 0o600, "tool": 0o6777, "plain": 0o666}
    for name, mode in modes.items():
        (source / name).write_text(name)
        (source / name).chmod(mode)
    (source / "link").symlink_to("key")
    names = [lmdb, "private", "hole", "link", *modes]
    for number, name in enumerate(names):
        os.utime(source / name, ns=(0, LONG_AGO + number), follow_symlinks=False)
    tar = subprocess.check_output([needs.program("tar"), "--format=posix", "-Sc", *names[1:]], cwd=source)

    umask = os.umask(0o022)
    try:
        for _ in range(2):
            download(tar, out := tmp_path / "out")
    finally:
        os.umask(umask)
    times = {str(path.relative_to(out)): path.lstat().st_mtime_ns for path in out.rglob("*")}
    assert times == {name: LONG_AGO + number for number, name in enumerate(names)}
    assert [(out / name).stat().st_mode & 0o7777 for name in (*modes, "private")] == [
        0o600,
        0o755,
        0o644,
        0o700,
    ]
    for name, size in ((lmdb, TERABYTE), ("hole", 10**7)):
        assert ((out / name).stat().st_size, (out / name).stat().st_blocks < 2000) == (size, True)
    with (out / lmdb).open("rb") as file:
        assert file.read(len(data) + 1) == data + b"\0"
        file.seek(TERABYTE // 2)
        assert file.read(len(data) + 2) == b"\0" + data + b"\0"


def sparse_tar(numbers, size, data, /, **more):
    body = "".join(f"{number}\n" for number in numbers).encode()
    body += bytes(-len(body) % tarfile.BLOCKSIZE) + data
    member = tarfile.TarInfo("GNUSparseFile.0/file")
    member.size = len(body)
    headers = {"major": "1", "minor": "0", "name": "file", "realsize": str(size)}
    member.pax_headers = {f"GNU.sparse.{key}": value for key, value in headers.items()} | more
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        tar.addfile(member, io.BytesIO(body))
        tar.addfile(tarfile.TarInfo("next"))
    return out.getvalue()


def test_a_sparse_file_may_give_its_stored_size_as_one_with_8_gib_of_data_must(tmp_path):
    download(sparse_tar([1, 2, 3], 10_000, b"abc", size="515"), tmp_path)
    assert (tmp_path / "file").read_bytes() == b"\0\0abc".ljust(10_000, b"\0")
    assert (tmp_path / "next").exists()


@pytest.mark.parametrize(
    ("numbers", "size", "words"),
    [
        ([2, 5, 2, 6, 1], 9, "overlap"),
        ([1, -1, 3], 9, "overlap"),
        ([1, 7, 3], 9, "do not fit"),
        ([1, 0, 5000], 9000, "do not fit"),
        ([1, 0, 3], 2**70, "do not fit"),
        ([10**9, *[0] * 10_000], 9, "longer than"),
    ],
)
def test_a_wrong_map_is_refused(numbers, size, words, monkeypatch):
    monkeypatch.setattr(tars, "MAX_MAP_BYTES", 10_000)
    with pytest.raises(tarfile.TarError, match=words):
        list(tars.streamed(io.BytesIO(sparse_tar(numbers, size, b"abc"))))


def test_a_lost_connection_leaves_no_part_of_a_file(tmp_path):
    with pytest.raises(Unavailable, match="cut short"):
        download(sparse_tar([1, 0, 10**6], 10**7, bytes(10**6))[:500_000], tmp_path / "out")
    assert os.listdir(tmp_path / "out") == []


WRITER = """
import os, pathlib, sys
from rota.client import partial
if sys.argv[1] == "named":
    del os.O_TMPFILE
partial.unwind_on_signals()
with partial.PartialFile(pathlib.Path("model"), 0o600):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs Linux")
@pytest.mark.parametrize(
    ("kind", "number", "left"),
    [("unnamed", signal.SIGKILL, 0), ("named", signal.SIGTERM, 0), ("named", signal.SIGKILL, 1)],
)
def test_only_a_dead_writers_file_is_cleared(tmp_path, kind, number, left):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, kind], **pipes) as writer:
        writer.stdout.readline()
        partial.clear_leftovers(tmp_path)
        assert len(os.listdir(tmp_path)) == (kind == "named")
        writer.send_signal(number)
        writer.wait()
    assert len(os.listdir(tmp_path)) == left
    download(sparse_tar([0], 0, b""), tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["file", "next"]
