"""These tests run on every backend."""

import pytest


@pytest.fixture(params=["local"])
def site(request):
    return request.getfixturevalue(request.param)
