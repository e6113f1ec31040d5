import os

import pytest

from tests.support.faults import all_linked
from tests.support.impostor import Impostor
from tests.support.people import call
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


@pytest.fixture
def north(trio):
    return trio[0]


@pytest.fixture
def peer(north):
    """It has joined north, and a project of the same name as itself."""
    peer = Impostor(north, f"p{os.urandom(4).hex()}").join()
    call(north, "POST", f"/projects/{peer.name}", {"add_sites": [peer.name]})
    peer.post(f"membership/{peer.name}", {"project": peer.name, "has_joined": True, "variables": {}})
    yield peer
    call(north, "DELETE", f"/peers/{peer.name}")


@pytest.fixture
def network(_long_lived_network):
    """The module's own `_long_lived_network`, linked before the test and restored after it."""
    all_linked(_long_lived_network.sites)
    yield _long_lived_network
    _long_lived_network.restore()
    for site in _long_lived_network.sites:
        site.drain()
