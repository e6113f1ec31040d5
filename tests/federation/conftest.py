import pytest

from tests.support.sites import Sites


@pytest.fixture(scope="session")
def _long_lived_trio(tmp_path_factory):
    sites = Sites(tmp_path_factory.mktemp("sites"), "north", "east", "south")
    yield sites
    sites.close()


@pytest.fixture
def trio(_long_lived_trio):
    """Three sites that tests share, one after the other. East and south reach each other through north."""
    yield _long_lived_trio
    _long_lived_trio.drain()
