import pytest

from tests.conftest import MACHINE
from tests.support.site import Site


@pytest.fixture
def team(tmp_path):
    """A server for this test alone, whose users trust each other."""
    site = Site(tmp_path, {"local": MACHINE | {"trusted_users": True}, "owner": "boss"})
    yield site
    site.close()
