"""Rota works when it is installed away from its checkout."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest

from tests.support import needs
from tests.support.console import require_a_build
from tests.support.site import REPOSITORY

pytestmark = pytest.mark.slow


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    shutil.copytree(REPOSITORY / "src", folder / "src")
    shutil.copytree(REPOSITORY / "console", folder / "console", ignore=shutil.ignore_patterns("node_modules"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def wheel(checkout):
    """With the console that `make install` has built."""
    require_a_build()
    (checkout / "src/rota/api/console/built/index.html").touch()
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", checkout)
    return next(checkout.glob("dist/*.whl"))


def git_url(checkout):
    git = [
        needs.program("git"),
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init"], ["add", "."], ["commit", "-m", "m"]):
        run(*git, *step, cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize(("package", "words"), [(wheel, "/console/assets/"), (git_url, "install Node.js")])
def test_rota_works_with_no_node(package, words, checkout, tmp_path):
    """It asks no index: the libraries come from the tests' own environment, whose link to `src` does not."""
    bin = tmp_path / "venv/bin"
    venv.create(bin.parent)
    (packages,) = bin.parent.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    offline = [
        "--no-index",
        "--no-build-isolation",
        "--no-deps",
        "--ignore-installed",
        "--disable-pip-version-check",
    ]
    (bin / "git").symlink_to(needs.program("git"))
    install = [bin / "python", "-m", "pip", "install", *offline, package(checkout)]
    run(*install, env=os.environ | {"PATH": str(bin)})
    shutil.rmtree(checkout)
    env = os.environ | {"ROTA_HOME": str(tmp_path / "home")}
    try:
        where = run(
            bin / "rota", "run", "--", bin / "python", "-c", "import rota; print(rota.__file__)", env=env
        )
        with urlopen(run(bin / "rota", "console", "--no-open", env=env).strip()) as page:
            text = page.read().decode()
        assert words in text
        for path in re.findall(r'"(/console/assets/[^"]+)"', text):
            urlopen(urljoin(page.url, path)).close()
    finally:
        run(bin / "rota", "server", "stop", env=env)
    assert where.startswith(str(packages))
    assert (packages / "rota/py.typed").exists()


def test_the_source_imports_only_what_it_declares():
    def normal(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-").replace(".", "-")

    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = [
        each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra
    ]
    declared = {*map(normal, project["dependencies"] + extras), "starlette", "pydantic-core"}
    # Tasks run that one, in an environment of their own.
    files = set(REPOSITORY.glob("src/**/*.py")) - {REPOSITORY / "src/rota/formats/nvflare/launcher.py"}
    source = "\n".join(path.read_text() for path in files)
    imported = set(
        re.findall(r"^ *(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import)", source, re.MULTILINE)
    )
    providers = importlib.metadata.packages_distributions()
    # NVFlare's launcher is text that tasks run, with the nvflare of their own environment.
    libraries = {"".join(names) for names in imported} - sys.stdlib_module_names - {"rota", "nvflare"}
    # The start-up modules import each other by their own names, since their folder is on a task's path.
    libraries -= {path.stem for path in REPOSITORY.glob("src/rota/backends/startup/*.py")}
    assert "fastapi" in libraries
    assert {name for name in libraries if declared.isdisjoint(map(normal, providers[name]))} == set()
    assert "torch" not in declared
