"""Fixtures for the parts that a machine may lack."""

import os

import pytest

from tests.support.browser import chromium
from tests.support.cluster import WORKER, ClusterSite, must_be_alone, offer_gpus
from tests.support.servers import S3_KEYS, PostgreSql, SeaweedFs


def pytest_collection_modifyitems(items):
    # The examples fill the cores by themselves, so they come when the cluster's tests no longer run beside.
    items.sort(key=lambda item: item.path.parent.name == "examples")
    # Started last, a long test would keep one worker busy after the others have finished.
    items.sort(key=lambda item: not (item.get_closest_marker("cluster") and item.get_closest_marker("slow")))


@pytest.fixture(scope="session")
def _workers_gpus():
    offer_gpus("4")
    yield
    offer_gpus(None)


@pytest.fixture(autouse=True)
def _share_of_the_cluster(request):
    if WORKER and request.node.get_closest_marker("cluster"):
        if request.node.get_closest_marker("alone"):
            must_be_alone(request.node.name)
        request.getfixturevalue("_workers_gpus")


@pytest.fixture(scope="session")
def postgres():
    server = PostgreSql()
    yield server
    server.close()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY")
        ]:
            patch.delenv(name)
        for name, value in S3_KEYS.items():
            patch.setenv(name, value)
        server = SeaweedFs(tmp_path_factory.mktemp("s3"))
        yield server
        server.close()


@pytest.fixture(scope="session")
def _long_lived_kubernetes(request, tmp_path_factory):
    stores = {
        "database": request.getfixturevalue("postgres").new_database(),
        **request.getfixturevalue("s3").new_settings(),
    }
    site = ClusterSite(tmp_path_factory.mktemp("site"), stores)
    yield site
    site.close()


@pytest.fixture
def kubernetes(_long_lived_kubernetes):
    """A server on PostgreSQL and S3 that tests share, one after the other."""
    _long_lived_kubernetes.client.status()
    yield _long_lived_kubernetes
    _long_lived_kubernetes.drain()


@pytest.fixture
def own(tmp_path):
    """A server on the cluster for this test alone, with SQLite and a folder."""
    site = ClusterSite(tmp_path)
    yield site
    site.close()


@pytest.fixture(scope="session")
def _chromium():
    """Playwright allows one at a time."""
    with chromium() as browser:
        yield browser


@pytest.fixture(params=["sqlite", "postgres"])
def stepwise(request, tmp_path, monkeypatch):
    """Its batches are small, so that a few dozen jobs take many transactions."""
    from tests.support.stepwise import Stepwise

    monkeypatch.setattr("rota.control.submission.commit.MAX_JOBS_PER_TRANSACTION", 10)
    monkeypatch.setattr("rota.control.jobs.cascade.MAX_JOBS_PER_TRANSACTION", 10)
    monkeypatch.setattr("rota.control.leader.controllers.workflows.MAX_DEPENDENTS_PER_PASS", 10)
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    server = Stepwise(tmp_path, url)
    yield server
    server.database.close()
