"""Comes between a dialog of the console and the server."""

from contextlib import contextmanager

from playwright.sync_api import expect


@contextmanager
def next_write(console, handle):
    """Gives the block's first request that changes something to `handle`."""
    seen = []

    def intercept(route):
        if route.request.method == "GET" or seen:
            return route.fallback()
        seen.append(route)
        return handle(route)

    console.page.route("**/api/v1/**", intercept)
    yield
    console.page.unroute("**/api/v1/**")


def lose_the_answer(console, opener, action, **fields):
    """Returns the open dialog, and the answer that it never got."""
    answers = []

    def lose(route):
        answers.append(route.fetch())
        route.abort()

    console.expect_errors("ERR_FAILED")
    with next_write(console, lose):
        dialog = console.act(opener, action, **fields)
        expect(dialog.get_by_role("alert")).to_contain_text("It is not known whether this was done")
    assert answers[0].ok
    return dialog, answers[0]
