"""Zips of code, sound and unsound."""

import io
import stat
import warnings
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.errors import InvalidInput, TooLarge
from rota.snapshot.archive import CodeArchive


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    """Each member is a name, or a name and its content."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive, warnings.catch_warnings(action="ignore"):
        for member in members:
            name, content = (member, "") if isinstance(member, str) else member
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, content, method)
    return file.getvalue()


def with_index_field(data, offset, value):
    at = data.index(b"PK\x01\x02") + offset
    return data[:at] + value + data[at + len(value) :]


def read(data, **options):
    entries = CodeArchive(io.BytesIO(data), **options).entries(lambda file: (file.read().decode(), 0))
    return {entry.path: (entry.kind, entry.content) for entry in entries}


def test_names_from_other_tools():
    data = zipped("./", ("./a", "1"), ("win\\b", "2"), "win\\", "__MACOSX/._a", ("cafXX", "3"))
    assert read(data.replace(b"cafXX", "café".encode())) == {
        "a": ("file", "1"),
        "win": ("folder", ""),
        "win/b": ("file", "2"),
        "café": ("file", "3"),
    }


def test_a_link_inside_is_kept_and_a_folder_is_never_a_link():
    data = zipped((link("a/b"), "../c"), (link("d/"), "a"))
    assert read(data) == {"a/b": ("link", "../c"), "d": ("folder", "")}


def test_ignore_files_apply_unless_they_already_have():
    rules = [(".rotaignore", ".*\nvenv/"), ("a/.gitignore", "*.log"), (link("b/.gitignore"), "x.log")]
    data = zipped("a/x.log", "b/x.log", "venv/bin/x", ".git/config", *rules)
    assert set(read(data)) == {"b/x.log"}
    assert len(read(data, filtered=True)) == 7


def test_an_ignored_link_may_point_anywhere():
    assert set(read(zipped((".gitignore", "venv"), (link("venv/python"), "/bin/python")))) == {".gitignore"}


REFUSED = {
    **{
        name: (zipped(name), "would escape its folder; zip the folder again")
        for name in ["../x", "a/../../x", "/x", "..\\x", "C:\\x", "a//x"]
    },
    **{
        f"link to {target}": (zipped((link("a/l"), target)), "outside its folder; remove it")
        for target in ["/x", "../..", "b/../..", ""]
    },
    "under a link": (zipped((link("a"), "."), "a/b"), "which is not a folder"),
    "under a file": (zipped("a/b", "a"), "which is not a folder"),
    "twice": (zipped("a", "./a"), "in the zip twice"),
    "long name": (zipped("x" * 256), "too long; shorten it"),
    "not UTF-8": (zipped("cafX").replace(b"cafX", b"caf\x82"), "not UTF-8; give the folder itself"),
    "bzip2": (zipped("a", method=zipfile.ZIP_BZIP2), "zip it with default settings"),
    "encrypted": (with_index_field(zipped("a"), 8, b"\x01"), "without a password"),
    "understated": (with_index_field(zipped(("a", "x" * 9999)), 24, b"\x01\x00"), "not a readable zip"),
    "cut short": (zipped("a")[:-10], "not a readable zip"),
    "empty": (b"", "not a readable zip"),
}


@pytest.mark.parametrize(("data", "advice"), REFUSED.values(), ids=REFUSED)
def test_an_unsound_zip_is_refused_with_advice(data, advice):
    with pytest.raises(InvalidInput, match=advice):
        read(data)


def test_a_zip_that_expands_without_bound_is_refused_from_its_index():
    data = with_index_field(zipped("a"), 24, (2**30).to_bytes(4, "little"))
    with pytest.raises(TooLarge, match="to 1 GiB, past the limit of 64 MiB; leave data out"):
        CodeArchive(io.BytesIO(data))


@pytest.mark.parametrize("names", [list("abcdef"), ["a/b/c/d/e/f", "g"], ["a/b/c/d/e/f"]])
def test_files_and_the_folders_that_they_imply_are_counted(monkeypatch, names):
    monkeypatch.setattr("rota.snapshot.archive.MAX_CODE_FILES", 5)
    with pytest.raises(TooLarge, match="more than 5 files"):
        read(zipped(*names))


def test_a_huge_ignore_file_is_refused():
    with pytest.raises(TooLarge, match="larger than 1 MiB; shorten it"):
        read(zipped((".gitignore", "#" * 2**21)))


SOUND = zipped(("a/b.py", "print(1)"), (".gitignore", "*.log"), (link("c"), "a"))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.dictionaries(st.integers(0, len(SOUND) - 1), st.integers(0, 255), min_size=1, max_size=3))
def test_a_damaged_zip_is_refused_or_gives_only_true_content(damage):
    try:
        found = read(bytes(damage.get(at, byte) for at, byte in enumerate(SOUND)))
    except InvalidInput:
        found = {}
    assert {content for _, content in found.values()} <= {"print(1)", "*.log", "a", ""}
