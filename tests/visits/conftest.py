import pytest


@pytest.fixture(params=["local", pytest.param("kubernetes", marks=pytest.mark.cluster)])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def _chromium():
    from tests.support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(_chromium):
    """With no cookies."""
    with _chromium.new_context() as context:
        context.set_default_timeout(90_000)
        yield context
