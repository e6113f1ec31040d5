import pytest

from tests.store.conftest import blank, database, location  # noqa: F401
from tests.support.leader import Leader


@pytest.fixture
def leader(database):  # noqa: F811
    return Leader(database)
