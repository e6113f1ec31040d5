"""These tests run on every backend."""

import pytest


@pytest.fixture(params=["local", pytest.param("kubernetes", marks=pytest.mark.cluster)])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def browser(_chromium):
    """With no cookies."""
    with _chromium.new_context() as context:
        context.set_default_timeout(90_000)
        yield context
