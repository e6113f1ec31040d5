"""These tests run on every backend. Those of requests and workflows also run on PostgreSQL."""

import pytest

_ON_BOTH_DATABASES = {"test_requests.py", "test_workflows.py"}


def pytest_generate_tests(metafunc):
    if "site_name" in metafunc.fixturenames:
        names = ["local", pytest.param("kubernetes", marks=pytest.mark.cluster)]
        if metafunc.definition.path.name in _ON_BOTH_DATABASES:
            names.append(pytest.param("local_on_postgres", marks=pytest.mark.slow))
        metafunc.parametrize("site_name", names)


@pytest.fixture
def site(request, site_name):
    return request.getfixturevalue(site_name)
