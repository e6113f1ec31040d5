"""A job's log: scrolling through all of it, searching it, following it, and finding a failure."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.support.services import serve
from tests.support.site import finished, printed

pytestmark = pytest.mark.slow

_IN_VIEW = """log => {
    const box = log.getBoundingClientRect();
    return [...log.querySelectorAll("p")]
        .map(row => [row.textContent, Math.round(row.getBoundingClientRect().top)])
        .filter(([, top]) => box.top <= top && top < box.bottom - 20);
}"""
EPOCHS = r"""
from tqdm import tqdm
print("the first line")
for epoch in range(20):
    for step in tqdm(range(300), f"epoch {epoch}", mininterval=0, miniters=1, ncols=90 + epoch * 80):
        pass
    print(f"val \x1b[32mloss\x1b[0m=\x1b[1m0.{epoch:02d}\x1b[0m", flush=True)
"""
CRASH = "seq 30; python3 -c '{}[\"no such key\"]'"


def log_of(console, job, query=""):
    return console.open(f"/jobs/{job.id}/logs{query}").get_by_role("region", name="Log", exact=True)


def in_view(log):
    """Each line in view, with its height on the screen."""
    return dict(log.evaluate(_IN_VIEW))


def line(log, text):
    return log.locator("p").filter(has_text=re.compile(f"^{re.escape(text)}$"))


def test_every_line_of_a_long_log_is_reached_and_the_place_is_kept(site, console):
    job = site.run("seq 200000")
    log, page = log_of(console, job), console.page
    expect(line(log, "200000")).to_be_in_viewport()
    log.press("Home")
    expect(line(log, "1")).to_be_in_viewport()

    bar = page.get_by_role("scrollbar")
    track = bar.bounding_box()
    bar.locator("div").hover()
    page.mouse.down()
    page.mouse.move(track["x"] - 50, track["y"] + track["height"] / 2, steps=4)
    page.mouse.up()
    expect(log.locator("p").first).to_have_text(re.compile(r"^10[78]\d\d\d$"))
    expect(bar).to_have_attribute("aria-valuenow", "50")

    # The lines are exchanged several times on the way, and each step moves by exactly its own length.
    log.hover()
    for step in (*[-800] * 7, *[800] * 9):
        text, top = next(iter(in_view(log).items()))
        wanted = str(int(text) + step // 20)
        expect(line(log, str(int(wanted) + 35 * (step > 0)))).to_be_attached()
        page.mouse.wheel(0, step)
        page.wait_for_function(
            f"([log, text, top]) => ({_IN_VIEW})(log).some(row => row[0] === text && row[1] === top)",
            arg=[log.element_handle(), wanted, top],
        )
    for key, sign in (("PageUp", -1), ("PageDown", 1)):
        before = in_view(log)
        log.press(key)
        after = in_view(log)
        assert before.keys() & after.keys()
        assert (int(min(after)) - int(min(before))) * sign > 20
    assert log.locator("p").count() <= 400
    log.press("End")
    expect(line(log, "200000")).to_be_in_viewport()

    search = page.get_by_label("Search the whole log")
    search.fill("77")
    expect(page.get_by_role("status").filter(has_text="Matching lines 1 to 1,000")).to_be_visible()
    console.button("Find more").click()
    expect(page.get_by_text("Matching lines 1,001 to 2,000")).to_be_visible()
    search.fill("123456")
    search.press("Enter")
    expect(page.get_by_text("1 matching line", exact=True)).to_be_visible()
    for _ in range(2):
        expect(log.locator("[aria-current]")).to_have_text("123456")
        expect(line(log, "123455")).to_be_in_viewport()
        expect(line(log, "123457")).to_be_in_viewport()
        page.reload()


def test_progress_bars_show_whole_and_search_goes_by_what_is_shown(site, console):
    job = site.run([sys.executable, "-c", EPOCHS], name="a-run-with-a-very-long-name-" * 2)
    log, page = log_of(console, job), console.page
    expect(log.locator("p")).to_have_count(41)
    console.button("Wrap").click()
    log.press("Home")
    expect(line(log, "the first line")).to_be_in_viewport()

    search, matches = page.get_by_label("Search the whole log"), page.get_by_role("option")
    for hidden in ("150/300", "[32m"):
        search.fill(hidden)
        page.wait_for_url(re.compile(hidden[-3:]))
        expect(page.get_by_text("No line shows that")).to_be_visible()
    search.fill("300/300")
    expect(matches).to_have_count(20)
    matches.nth(15).click()
    expect(log.locator("[aria-current] mark")).to_be_in_viewport()
    console.button("Wrap").click()
    search.fill("L LOSS=0.1")
    expect(matches).to_have_text([f"val loss=0.{epoch}" for epoch in range(10, 20)])
    for key in ("Home", "ArrowDown"):
        page.get_by_role("listbox").press(key)
    expect(log.locator("[aria-current]")).to_have_text("val loss=0.11")
    expect(log.locator("[aria-current] mark")).to_have_text("l loss=0.1")
    expect(log.locator("[aria-current]")).to_be_in_viewport()
    console.look("log-search")


def test_without_follow_a_live_log_keeps_the_lines_being_read(site, console):
    more, end, again = site.gate(), site.gate(), site.gate()
    first = f"seq 100; {more.wait}; seq 101 50000; {end.wait}; exit 1"
    command = f'if [ "$ROTA_ATTEMPT" = 1 ]; then {first}; fi; echo second try; {again.wait}; echo over'
    job = site.submit(command, retries=1, backoff=0.1)
    log = log_of(console, job)
    expect(line(log, "100")).to_be_in_viewport()
    log.press("PageUp")
    expect(console.button("Follow")).to_have_attribute("aria-pressed", "false")
    before = in_view(log)
    more.open()
    expect(console.page.get_by_role("scrollbar")).to_have_attribute("aria-valuenow", "0")
    assert in_view(log) == before
    end.open()
    printed(job, "second try")
    expect(console.page.get_by_label("Attempt")).to_have_value("1")
    expect(console.page.locator(".notice")).to_have_count(0)
    assert in_view(log).keys() & before.keys()

    console.button("Follow").click()
    expect(log).to_have_text("second try")
    again.open()
    expect(line(log, "over")).to_be_in_viewport()


def test_all_tasks_are_in_the_order_of_time_and_open_on_the_failure(site, console):
    turn, crash = site.gate(), site.gate()
    healthy = (
        f"trap 'seq -f \"saving %g\" 900; exit' TERM; {turn.wait}; echo second; while sleep 0.1; do :; done"
    )
    failing = f"echo first; {crash.wait}; {CRASH}"
    job = site.submit(roles={"loader": {"command": failing}, "trainer-of-a-long-name": {"command": healthy}})
    printed(job, "first")
    turn.open()
    printed(job, "second")
    crash.open()
    finished(job, "failed")

    log = log_of(console, job)
    expect(log.locator("[aria-current]")).to_contain_text("KeyError: 'no such key'")
    expect(log.locator("[aria-current]")).to_be_in_viewport()
    console.look("log-failure")
    log.press("Home")
    expect(log.locator("p:nth-child(-n + 3) > span")).to_have_text(["first", "second", "1"])

    box = console.open(f"/jobs/{job.id}").get_by_role("region", name="The last lines of loader-0")
    expect(box.get_by_text("KeyError: 'no such key'")).to_be_in_viewport(ratio=1)


def test_a_parents_failure_leads_to_the_log_of_the_job_that_failed(site, console, tmp_path):
    trials = {"command": CRASH + " ${{ params.lr }}", "sweep": {"params": {"lr": [1]}}, "code": "code"}
    (tmp_path / "code").mkdir()
    (tmp_path / "code/empty").touch()
    parents = [
        site.submit(jobs={"prepare": {"command": "echo fine"}, "train": {"command": CRASH}}),
        site.submit(**trials),
        site.submit(jobs={"tune": trials}),
        serve(site, CRASH, name="never-ready"),
    ]
    for parent in parents:
        finished(parent, "failed")
        page = console.open(f"/jobs/{parent.id}")
        expect(page.get_by_role("alert").get_by_role("region").locator("p").last).to_be_in_viewport()
        if parent is parents[0]:
            expect(page.get_by_role("alert")).to_contain_text(re.compile("^train failed"))
            console.look("workflow-failure")
        page.get_by_role("link", name="Open the log of").click()
        log = page.get_by_role("region", name="Log", exact=True)
        expect(log.get_by_text("KeyError: 'no such key'")).to_be_in_viewport()
