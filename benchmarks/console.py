"""The web console in Chromium: `python -m benchmarks.console`."""

import statistics
import time

from playwright.sync_api import Page

from benchmarks.harness import median_ms, report, server
from tests.support.browser import chromium

JOBS, BATCH = 100_000, 10_000
RUNS = 9
# The clock of the page itself, at the frame that first shows the text.
SHOWN = """([selector, text]) => new Promise((done, fail) => {
    setTimeout(() => fail(new Error(`the page never showed ${text}`)), 60_000);
    const look = () => [...document.querySelectorAll(selector)].some(each => each.textContent.includes(text))
        ? requestAnimationFrame(() => done(Date.now() / 1000)) : requestAnimationFrame(look);
    look();
})"""
_SCRIPT_BYTES = """performance.getEntriesByType("resource")
    .filter(each => each.name.endsWith(".js")).reduce((sum, each) => sum + each.encodedBodySize, 0)"""


def seconds_to_open(page: Page, url: str, *wanted: tuple[str, str]) -> float:
    """With nothing in the browser's cache."""
    page.goto("about:blank")
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    began = time.time()
    page.goto(url, wait_until="commit")
    return max(page.evaluate(SHOWN, each) for each in wanted) - began


def main() -> None:
    with server({"local": {"cpu": 1}}) as (client, home), chromium() as browser:
        blocker = client.submit({"command": ["sleep", "3600"]})
        try:
            for start in range(0, JOBS, BATCH):
                names = (f"fit-{number}" for number in range(start, start + BATCH))
                newest = client.submit_many([{"command": ["true"], "name": name} for name in names])[-1]
            # It is in the reconciler's pass after theirs.
            last = client.submit({"command": ["true"]})
            last.remove(force=True)
            last.wait()
            page = browser.new_page(viewport={"width": 1360, "height": 860})
            page.goto(client._transport.call("POST", "/login/links")["url"])
            page.wait_for_url("**/jobs")
            console = f"{home.address().url}/console"

            usable = ("tbody tr", newest.name), (".state-counts", f"{JOBS:,}")
            search_ms = median_ms(lambda: seconds_to_open(page, f"{console}/jobs?q=fit-", *usable), RUNS)
            list_ms = median_ms(lambda: seconds_to_open(page, f"{console}/jobs", *usable), RUNS)
            script_kb = page.evaluate(_SCRIPT_BYTES) / 1000

            changes = []
            for change, state in [(newest.pause, "paused"), (newest.resume, "queued")] * 10:
                began = time.time()
                change()
                changes.append((page.evaluate(SHOWN, ("tbody tr:first-child", state)) - began) * 1000)
        finally:
            # Or the server would start on the rest.
            client._transport.call("POST", "/nodes/local/drain")
            blocker.cancel()
            blocker.wait()

    change = f"{statistics.median(changes):.0f} ms, at most {max(changes):.0f} ms"
    report(
        [
            (f"The list, with {JOBS:,} jobs", f"{list_ms:.0f} ms", "", "1 s", list_ms <= 1000),
            ("A search that matches them all", f"{search_ms:.0f} ms", "", "1 s", search_ms <= 1000),
            ("A change shows in that list", change, "", "1 s", max(changes) <= 1000),
            ("The first page's compressed script", f"{script_kb:.0f} kB", "", "300 kB", script_kb < 300),
        ]
    )


if __name__ == "__main__":
    main()
