"""These tests run on every backend."""

import pytest


@pytest.fixture(params=["local", pytest.param("kubernetes", marks=pytest.mark.cluster)])
def site(request):
    return request.getfixturevalue(request.param)
