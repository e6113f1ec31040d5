"""In a repository, a snapshot holds what git would take."""

import os
import subprocess
from pathlib import Path

import pytest

from rota.client.git import state_of
from rota.errors import InvalidInput
from rota.snapshot.folder import CodeFolder
from tests.support import needs


def git(root, *arguments):
    subprocess.run([needs.program("git"), *map(str, arguments)], cwd=root, capture_output=True, check=True)


def write(root, *empty, **texts):
    for path, text in (dict.fromkeys(empty, "") | texts).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def committed(root, *paths):
    write(root, *paths)
    git(root, "init")
    git(root, "add", "--force", *paths)
    git(root, "commit", "-m", "files")
    return root


def snapshot(root, **options):
    return CodeFolder(root, root / "no-home", **options)


def kept(root):
    return {
        entry.path for entry in snapshot(root).entries if entry.is_file and "/.git" not in f"/{entry.path}"
    }


@pytest.fixture
def main(tmp_path):
    return committed(tmp_path / "main", "a.py", "sub/b.py")


def test_tracked_files_are_taken_though_a_rule_matches_them(tmp_path):
    root = committed(tmp_path, "kept.log", "build/é.py", "deleted.py")
    write(root, "new.py", "new.log", ":(top).log", "build/made.py", **{".gitignore": "*.log\nbuild/"})
    (root / "deleted.py").unlink()
    (root / "logs").mkdir()
    assert kept(root) == {"kept.log", "build/é.py", "new.py"}
    assert kept(root / "build") == {"é.py"}
    assert "logs" in [entry.path for entry in snapshot(root).entries]


def test_a_worktree_obeys_its_repositorys_excludes_and_the_users(main, tmp_path):
    git(main, "worktree", "add", side := tmp_path / "side")
    write(main, **{".git/info/exclude": "*.local"})
    write(tmp_path, ignore="*.mine")
    git(main, "config", "--global", "core.excludesFile", tmp_path / "ignore")
    write(side, "x.local", "sub/x.mine", "new/y.local", "data/x.local", "data/x.mine", "data/deep/x")
    write(side, **{".gitignore": "data/"})
    assert kept(side) == {"a.py", "sub/b.py"}
    write(side, **{".rotaignore": "!data/\n!y.local\nb.py"})
    assert kept(side) == {".rotaignore", "a.py", "new/y.local", "data/deep/x"}


def test_submodules_and_nested_repositories_have_their_own_rules(main, tmp_path):
    git(main, "submodule", "add", committed(tmp_path / "library", "c.log", "d.bin"), "inner")
    git(main, "commit", "-m", "inner")
    committed(main / "sub/nested", "e.log")
    committed(main / "hidden", "f.py")
    write(
        main, "inner/key", "sub/nested/key", **{".gitignore": "*.log\nhidden", ".rotaignore": "*.bin\n.rota*"}
    )
    write(main, **{".git/modules/inner/info/exclude": "key", "sub/nested/.git/info/exclude": "key"})
    assert kept(main) == {"a.py", "sub/b.py", "inner/c.log", "sub/nested/e.log"}
    assert snapshot(main).warnings == []

    git(tmp_path, "clone", main, "clone")
    (warning,) = snapshot(tmp_path / "clone").warnings
    assert "the submodule 'inner' is empty" in warning


def test_a_sparse_checkout_gives_what_is_checked_out(main):
    git(main, "sparse-checkout", "set", "other")
    assert kept(main) == {"a.py"}


def test_a_hooks_variables_do_not_lead_git_to_another_repository(main, tmp_path, monkeypatch):
    other = committed(tmp_path / "other", "key")
    write(main, "key", **{".git/info/exclude": "key"})
    state = state_of(main)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    assert (kept(main), state_of(main)) == ({"a.py", "sub/b.py"}, state)


def test_nothing_is_taken_when_git_refuses_to_answer(main, tmp_path):
    git(main, "worktree", "add", tmp_path / "side")
    main.rename(tmp_path / "moved")
    with pytest.raises(InvalidInput, match=r"cannot ask git .*side.*not a git repository"):
        snapshot(tmp_path / "side")


def test_another_users_repository_gets_gits_own_advice(main):
    needs.root()
    os.chown(main, 1, 1)
    with pytest.raises(InvalidInput, match=r"git config --global --add safe\.directory"):
        snapshot(main)


def test_the_submitter_is_told_when_there_is_no_git(main, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (warning,) = snapshot(main).warnings
    assert warning.startswith("git is not installed")


def test_an_ignored_env_file_and_a_link_to_data_get_the_line_to_write(main, tmp_path, monkeypatch):
    write(main, ".env", **{".gitignore": ".env"})
    write(tmp_path, "my data/x")
    (main / "data").symlink_to("../my data")
    monkeypatch.chdir(main)
    about_data, about_env = snapshot(main).warnings
    assert f'`inputs: {{data: "{tmp_path}/my data"}}`' in about_data
    assert "`env_file: .env`" in about_env
    assert snapshot(main, left_out=[Path.cwd() / ".env", Path.cwd() / "data"]).warnings == []
    write(main, **{".rotaignore": ".env\ndata"})
    assert snapshot(main).warnings == []


def test_a_folder_whose_files_are_all_ignored_is_not_empty_in_silence(main):
    write(main, "scratch/try.py", **{"scratch/.gitignore": "*"})
    (warning,) = snapshot(main / "scratch").warnings
    assert warning.startswith("git ignores every file")
