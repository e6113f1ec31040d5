"""Rota's own reading of ignore files, with git itself as the reference."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rota.errors import InvalidInput
from rota.snapshot.folder import CodeFolder
from tests.support import needs

FILES = [
    *["a.py", "a.log", "b1", "#c", "!d", "e f", "g ", "[h]", "é.txt", "new\nline"],
    *["a/a.py", "a/keep.log", "a/b/a.log", "a/b/c/b1", "a/data", "data/a.py", "data/keep", "data/b/keep"],
]


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def kept(root):
    return {entry.path for entry in CodeFolder(root, root / "no-home").entries if entry.is_file}


def kept_without_git(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")
        return kept(root)


def git(root, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(["git", *arguments], cwd=root, env=env, capture_output=True, check=True).stdout


def kept_by_git(root):
    return set(git(root, "ls-files", "-z", "--others", "--exclude-standard").decode().split("\0")[:-1])


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    needs.program("git")
    root = tmp_path_factory.mktemp("repository")
    git(root, "init")
    write(root, dict.fromkeys(FILES, ""))
    return root


def set_rules(root, top, inner="", exclude=""):
    write(root, {".gitignore": top, "a/.gitignore": inner, ".git/info/exclude": exclude})


@pytest.mark.parametrize(
    "rules",
    [
        *["*.log", "/*.log", "data", "data/", "/data", "a/b", "**/b", "a/**/b1", "a/*/a.log", "a/**/", "*/"],
        *["b?", "b[0-9]", "b[!0-9]", "[^a]*", "b[[:digit:]]", "[z-a]*", "[]#]c", "\\[h]", "[h", "b1\\"],
        *["#c", "\\#c", "\\!d", "e f  ", "g\\ ", " b1", "b1\t", "é*", "new*", "!", "/", "a//b", "./b1"],
        "*.log\n!keep.log",
        "data/\n!data/keep",
        "data/*\n!data/keep",
        "data/**\n!data/keep",
        "data/**\n!data/**/\n!keep",
        "*\n!*/\n!*.py",
        "/*\n!/a\n*.log",
        "*.log\n!a",
        "\ufeff*.log\r\ndata/\r\n",
        "b1\x0ca.py",
        b"# caf\xe9\n*.log",
    ],
)
def test_patterns_match_as_in_git(repository, rules):
    set_rules(repository, rules)
    assert kept_without_git(repository) == kept_by_git(repository)


NAMES = st.sampled_from(["a", "b", "data", "keep", "*", "**", "*.log", "a*", "?", "*a*", "[a-c]*"])
LINES = st.tuples(
    st.sampled_from(["", "!", "/", "!/"]),
    st.lists(NAMES, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "/"]),
).map("".join)
RULES = st.lists(LINES, max_size=4).map("\n".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(RULES, RULES, RULES)
def test_any_layers_of_rules_match_as_in_git(repository, top, inner, exclude):
    set_rules(repository, top, inner, exclude)
    assert kept_without_git(repository) == kept_by_git(repository)


def test_rules_above_the_code_folder_apply(repository):
    set_rules(repository, "*.log\n/a/data\n/a.py", exclude="c/")
    assert kept_without_git(repository / "a") == kept(repository / "a") == {".gitignore", "a.py"}


def test_a_code_folder_that_git_ignores_is_not_emptied(repository):
    set_rules(repository, "*\n/data/keep", exclude="data\n*.py")
    assert kept_without_git(repository / "data") == kept(repository / "data") == {"b/keep"}


@pytest.mark.parametrize("is_repository", [False, True])
def test_any_rotaignore_goes_over_any_gitignore(tmp_path, is_repository):
    if is_repository:
        git(tmp_path, "init")
    write(tmp_path, dict.fromkeys(["data/x", "data/x.log", "sub/a.bin", "sub/b.csv", "sub/c.csv"], ""))
    write(tmp_path, {".gitignore": "data/\n*.log", "sub/.gitignore": "!a.bin\n*.csv"})
    write(tmp_path, {".rotaignore": "\ufeff.*ignore\r\n*.bin\r\n!b.csv\r\n!data/\r\n"})
    assert kept(tmp_path) == {"data/x", "sub/b.csv"}


@pytest.mark.parametrize(
    ("content", "line"),
    [("data".encode("utf-16"), 1), ("data".encode("utf-16-le"), 1), (b"a\ndonn\xe9es", 2), (b"a\rb\r", 1)],
)
def test_a_rotaignore_that_would_be_misread_is_refused(tmp_path, content, line):
    write(tmp_path, {"sub/.rotaignore": content})
    with pytest.raises(InvalidInput, match=rf"^sub/\.rotaignore:{line}: .*save the file as UTF-8"):
        kept(tmp_path)


def test_patterns_with_many_stars_finish(tmp_path):
    names = {"a" * 200, "a/" * 60 + "c"}
    write(tmp_path, {**dict.fromkeys(names, ""), ".rotaignore": f".*\n{'*a' * 30}*b\n{'**/a/' * 30}b"})
    assert kept(tmp_path) == names
