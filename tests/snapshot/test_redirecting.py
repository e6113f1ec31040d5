"""A task imports its copy of the code, however its environment points into the original."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from rota.backends.local.redirecting import redirected
from rota.lifecycle.model import new_id
from tests.support import needs

PROGRAM = """
import importlib.metadata, importlib.resources, multiprocessing
import pkg.deep.module, pkg.deep.built

def which(_):
    return pkg.deep.module.WHICH

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pkg.WHICH, *pool.map(which, [0]), (importlib.resources.files(pkg) / "data").read_text())
    print(pkg.deep.built.WHICH, importlib.metadata.version("pkg"))
"""


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def write_package(folder, which):
    line = f"WHICH = {which!r}"
    write(folder, {"__init__.py": line, "deep/__init__.py": "", "deep/module.py": line, "data": which})


def run(command, environment, folder):
    done = subprocess.run(command, env=environment, cwd=folder, shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.fixture
def code(tmp_path):
    """It holds its virtual environment, as most projects do."""
    venv.create(tmp_path / "code/.venv", symlinks=True)
    return tmp_path / "code"


def snapshot_of(code, **variables):
    """Returns the task's environment. As in a real task, the copy is made afterwards."""
    copy = code.with_name("copy")
    environment = redirected(
        {"PATH": f"{code}/.venv/bin:{os.defpath}"} | variables, {str(code): str(copy)}, new_id()
    )
    shutil.copytree(code, copy, ignore=shutil.ignore_patterns(".venv", "build", "*.egg-info"))
    return environment


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "settings"),
    [
        (".", {}),
        ("src", {}),
        ("src", {"editable_mode": "strict"}),
    ],
)
def test_an_editable_install_gives_the_copy_and_what_only_the_original_has(code, layout, settings):
    needs.module("setuptools")
    write_package(package := code / layout / "pkg", "submitted")
    project = '[project]\nname = "pkg"\nversion = "1.5"\n[tool.setuptools.package-data]\npkg = ["data"]'
    write(code, {"pyproject.toml": project, "scripts/train.py": PROGRAM})
    write(package, {"deep/built.py": "WHICH = 'built'"})
    build = (
        f"import setuptools.build_meta as backend; backend.build_editable({str(code.parent)!r}, {settings})"
    )
    subprocess.run([sys.executable, "-c", build], cwd=code, check=True, capture_output=True)
    with zipfile.ZipFile(next(code.parent.glob("*.whl"))) as wheel:
        wheel.extractall(sysconfig.get_path("purelib", "venv", {"base": code / ".venv"}))

    environment, copy = snapshot_of(code), code.with_name("copy")
    (copy / layout / "pkg/deep/built.py").unlink()
    write_package(package, "edited")
    assert run("python scripts/train.py", environment, copy) == [*["submitted"] * 3, "built", "1.5"]


def test_search_paths_give_the_copy_and_the_users_sitecustomize_still_runs(code, tmp_path):
    def write_all(which):
        write(code, {"bin/tool": f"#!/bin/sh\necho {which}", "src/sitecustomize.py": f"print({which!r})"})
        write_package(code / "src/pkg", which)
        (code / "bin/tool").chmod(0o755)

    write_all("submitted")
    (link := tmp_path / "link").symlink_to(code)
    environment = snapshot_of(code, PATH=f"{link}/bin:{code}/.venv/bin", PYTHONPATH=f"{link}/src/")
    write_all("edited")
    assert run("tool; python -c 'import pkg; print(pkg.WHICH)'", environment, tmp_path) == ["submitted"] * 3
    assert "copy/.venv" not in environment["PATH"]


def test_a_python_that_does_not_point_into_the_code_is_as_it_was(code, tmp_path):
    environment = snapshot_of(code)
    modules = 'sorted({*sys.modules, "sitecustomize", "_rota_imports"})'
    command = f"python -c 'import sys; print(sys.path, len(sys.path_hooks), len(sys.meta_path), {modules})'"
    assert run(command, environment, tmp_path) == run(command, {"PATH": environment["PATH"]}, tmp_path)
    assert redirected({"PATH": "/bin"}, {}, "job") == {"PATH": "/bin"}
