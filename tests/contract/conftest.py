"""These tests run on every backend."""

import pytest


@pytest.fixture(
    params=[
        "local",
        pytest.param("local_on_postgres", marks=pytest.mark.slow),
        pytest.param("kubernetes", marks=pytest.mark.cluster),
    ]
)
def site(request):
    return request.getfixturevalue(request.param)
