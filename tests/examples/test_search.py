import pytest

from tests.support import needs
from tests.support.search import check_the_search_example


@pytest.mark.slow
def test_it_prepares_searches_and_evaluates_through_a_kill(fresh):
    needs.module("sklearn")
    check_the_search_example(fresh)
