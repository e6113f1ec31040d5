import os
import signal
from contextlib import closing

import pytest
from hypothesis import settings

from rota.client import server_environment
from tests.support.forking import Forker
from tests.support.site import BIN, Site

settings.register_profile("rota", derandomize=True, database=None, deadline=None)
settings.load_profile("rota")

pytest_plugins = ["tests.support.fixtures", "tests.support.isolation"]

MACHINE = {"cpu": 16, "memory": "64Gi", "gpu": 4}


def pytest_configure():
    # No test may reach the server or the GPUs of whoever runs it.
    for name in [name for name in os.environ if name.startswith("ROTA_") and "_TEST_" not in name]:
        del os.environ[name]
    # A shell starts background commands with Ctrl-C ignored, which every child would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session", autouse=True)
def _quick_starts(tmp_path_factory):
    """For the servers that a test's own client starts. Those that a command starts are new processes."""
    forker = Forker(tmp_path_factory.mktemp("forker"), server_environment.server_command)
    with closing(forker), pytest.MonkeyPatch.context() as patch:
        patch.setattr(server_environment, "server_command", forker.server_command)
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ROTA_HOME", str(tmp_path / "unused-home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def _long_lived_local(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), {"local": MACHINE})
    yield site
    site.close()


@pytest.fixture
def local(_long_lived_local):
    """A server that tests share, one after the other. It has jobs of earlier tests, all ended."""
    _long_lived_local.client.status()
    yield _long_lived_local
    _long_lived_local.drain()


@pytest.fixture
def fresh(tmp_path):
    """A server for this test alone."""
    site = Site(tmp_path, {"local": MACHINE})
    yield site
    site.close()


@pytest.fixture
def own_caches(tmp_path_factory, monkeypatch):
    """Frameworks would write in the home folder. Tests share these, to compile only once."""
    for name in ("TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR", "KERAS_HOME", "MPLCONFIGDIR"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp() / name.lower()))


@pytest.fixture
def team(tmp_path):
    """A server for this test alone, whose users trust each other."""
    site = Site(tmp_path, {"local": MACHINE | {"trusted_users": True}, "owner": "boss"})
    yield site
    site.close()
