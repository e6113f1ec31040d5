"""The machine's own Chromium, which can look up no name but loopback's."""

from contextlib import contextmanager

from tests.support import needs

_QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    needs.module("playwright")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=needs.program("chromium"), args=_QUIET) as browser,
    ):
        yield browser
