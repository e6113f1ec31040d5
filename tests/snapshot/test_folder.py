"""Code folders: what a snapshot holds, and the digest that names it."""

import hashlib
import os
import shutil

import pytest

from rota.client.code import Code
from rota.errors import InvalidInput, TooLarge
from rota.snapshot.archive import CodeArchive
from rota.snapshot.folder import CodeFolder
from rota.snapshot.tree import MAX_CODE_BYTES, decode, digest_of, encode


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "code"
    for path in ["train.py", "run.sh", "pkg/训练.py", "pkg/x.log", "data/big"]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path)
    (root / ".gitignore").write_text("*.log")
    (root / ".rotaignore").write_text("data/")
    (root / "empty").mkdir()
    (root / "run.sh").chmod(0o755)
    return root


def snapshot(root):
    return CodeFolder(root, private=root / "home")


def digest_of_folder(folder):
    return Code(folder, "code", folder / "home").digest()


def digest_of_zip(file, **options):
    def keep(content):
        data = content.read()
        return hashlib.sha256(data).hexdigest(), len(data)

    return digest_of(CodeArchive(file, **options).entries(keep))


def test_what_a_snapshot_holds(root):
    for path in [".git/config", "pkg/__pycache__/a.pyc", "home/token"]:
        (root / path).parent.mkdir()
        (root / path).touch()
    (root / ".rotaignore").write_text("data/\n!.git\n!__pycache__\n!home")
    os.mkfifo(root / "pipe")
    assert {entry.path: entry.kind for entry in decode(encode(snapshot(root).entries))} == {
        **dict.fromkeys([".gitignore", ".rotaignore", "train.py", "pkg/训练.py"], "file"),
        "run.sh": "executable",
        "empty": "folder",
    }


def test_the_digest_ignores_place_times_and_ignored_files(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "elsewhere")
    os.utime(copy / "train.py", (0, 0))
    (copy / "train.py").chmod(0o600)
    (copy / "new.log").touch()
    assert digest_of_folder(copy) == digest_of_folder(root)


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file.write_text("train.pY"),
        lambda file: file.chmod(0o755),
        lambda file: file.rename(file.with_name("other.py")),
        lambda file: file.with_name("folder").mkdir(),
        lambda file: file.with_name("link").symlink_to(file.name),
    ],
)
def test_the_digest_follows_content_modes_and_names(root, change):
    before = digest_of_folder(root)
    change(root / "train.py")
    assert digest_of_folder(root) != before


def test_a_zip_of_the_whole_folder_has_the_folders_digest(root, tmp_path):
    with open(shutil.make_archive(tmp_path / "all", "zip", root), "rb") as file:
        assert digest_of_zip(file) == digest_of_folder(root)


@pytest.mark.parametrize(
    ("target", "stored"),
    [
        ("../train.py", "../train.py"),
        ("missing", "missing"),
        ("link", "link"),
        ("..", ".."),
        ("{root}/train.py", "../train.py"),
        ("../../code/train.py", "../train.py"),
        ("../..", None),
        ("{root}/../outside", None),
        ("up/..", None),
    ],
)
def test_links_are_kept_only_if_they_stay_inside(root, target, stored):
    (root / "pkg/up").symlink_to("..")
    (root / "pkg/link").symlink_to(target.format(root=root))
    folder = snapshot(root)
    assert {entry.path: entry.content for entry in folder.entries}.get("pkg/link") == stored
    assert ["outside the code folder" in warning for warning in folder.warnings] == [True] * (not stored)


def test_a_virtual_environments_links_get_one_warning_that_names_it(root):
    (root / "env/bin").mkdir(parents=True)
    (root / "env/pyvenv.cfg").touch()
    for name in ("python", "python3"):
        (root / "env/bin" / name).symlink_to("/usr/bin/python3")
    assert [warning.partition(",")[0] for warning in snapshot(root).warnings] == [
        "'env' is a virtual environment"
    ]


def test_a_name_that_a_zip_cannot_carry_is_refused(root):
    (root / "a\\b").touch()
    with pytest.raises(InvalidInput, match=r"rename it, or list it in \.rotaignore"):
        snapshot(root)


def test_rota_home_itself_is_refused(root):
    with pytest.raises(InvalidInput, match="is ROTA_HOME"):
        CodeFolder(root, private=root)


def test_too_many_bytes(root):
    os.truncate(root / "train.py", MAX_CODE_BYTES + 1)
    with pytest.raises(TooLarge, match=r"2 GiB.*'train\.py'.*\.rotaignore"):
        snapshot(root)


def test_too_many_files(root, monkeypatch):
    monkeypatch.setattr("rota.snapshot.folder.MAX_CODE_FILES", 3)
    with pytest.raises(TooLarge, match=r"3 files.*\.rotaignore"):
        snapshot(root)


@pytest.mark.parametrize(
    ("name", "advice"), [("pgk", "no folder or zip .*did you mean 'pkg'"), ("train.py", "not a readable zip")]
)
def test_bad_code_is_blamed_on_its_line_in_the_job_file(root, name, advice):
    with pytest.raises(InvalidInput, match=rf"^job\.yaml:2: code: .*{advice}"):
        Code(root / name, "job.yaml:2: code", private=root / "home").check()
