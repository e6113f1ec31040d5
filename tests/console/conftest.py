import pytest
from playwright.sync_api import expect

from tests.conftest import MACHINE
from tests.support.console import Console, require_a_build
from tests.support.site import Site
from tests.support.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def _long_lived(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), {"local": MACHINE | {"trusted_users": True}, "owner": "ada"})
    yield site
    site.close()


@pytest.fixture
def site(_long_lived):
    """A server that these tests share, and that can have users. It has jobs of earlier tests, all ended."""
    _long_lived.client.status()
    yield _long_lived
    _long_lived.drain()


@pytest.fixture
def new_console(_chromium):
    """Makes a console for a site, not yet signed in. An error in it fails the test."""
    require_a_build()
    made = []

    def make(site):
        made.append(Console(_chromium, site))
        return made[-1]

    yield make
    for each in made:
        each.page.context.close()
    for each in made:
        each.check_for_errors()


@pytest.fixture
def console(site, new_console):
    """Signed in as the owner, at the list of jobs."""
    return new_console(site).sign_in()
