"""Logs of 1 GB in the web console: `python -m benchmarks.logs`. It needs that much room in TMPDIR."""

import random
import statistics
import subprocess
import time
from pathlib import Path

import psutil
from playwright.sync_api import Page

import rota
from benchmarks.console import SHOWN, seconds_to_open
from benchmarks.harness import Row, report, server
from rota.home import Home
from tests.support.browser import chromium

LOG_BYTES, SMALL_BYTES = 10**9, 10**5
RUNS = 7
NEEDLE, LAST_LINE = "CUDA out of memory", "this is the end"
STEP = "epoch 12 step 34567 loss 0.123456 accuracy 0.987654 lr 0.000100 tokens/s 123456"
BAR = "\\repoch 12:  45%%|████▌     | 4500/10000 [01:23<01:41, 54.21it/s, loss=0.123456]"
SHAPES = {
    "plain lines": f"yes '{STEP}' | head -c $HALF",
    "coloured lines": f"yes $'\\e[32mINFO\\e[0m {STEP}' | head -c $HALF",
    "40 progress bars": (
        f"for n in $(seq 20); do yes \"$(printf '{BAR}')\" | tr -d '\\n' | head -c $((HALF / 20)); echo; done"
    ),
}
# The time from a press of the mouse to the frame that shows another view.
_WATCH = """() => {
    const log = document.querySelector(".log-view .log"), first = log.querySelector("p"), top = log.scrollTop;
    window.moved = new Promise(done => addEventListener("pointerdown", ({timeStamp}) => {
        const look = () => log.querySelector("p") !== first || log.scrollTop !== top
            ? requestAnimationFrame(() => done((performance.now() - timeStamp) / 1000))
            : requestAnimationFrame(look);
        look();
    }, {once: true, capture: true}));
}"""


def write_log(client: rota.Client, half: str, size: int) -> rota.Job:
    command = f"HALF={size // 2}; {half}; echo; echo {NEEDLE}; {half}; echo; echo {LAST_LINE}"
    job = client.submit({"command": command})
    job.wait()
    return job


def seconds_to_jump(page: Page, share: float) -> float:
    track = page.get_by_role("scrollbar").bounding_box()
    page.evaluate(_WATCH)
    page.mouse.click(track["x"] + track["width"] / 2, track["y"] + track["height"] * share)
    return page.evaluate("moved")


def seconds_to_open_a_match(page: Page) -> float:
    page.get_by_role("region", name="Log", exact=True).press("End")
    page.evaluate(SHOWN, (".log-view p", LAST_LINE))
    began = time.time()
    page.get_by_role("listbox").get_by_role("option").dispatch_event("click")
    return page.evaluate(SHOWN, (".log-view [aria-current]", NEEDLE)) - began


def timing(name: str, seconds: list[float]) -> Row:
    figure = f"{statistics.median(seconds) * 1000:.0f} ms, at most {max(seconds) * 1000:.0f} ms"
    return name, figure, "", "1 s", max(seconds) <= 1


def measure(page: Page, client: rota.Client, home: Home, job: rota.Job) -> tuple[list[Row], str]:
    """Returns the timings, and the memory that is in use afterwards."""
    url, process = f"{home.address().url}/console/jobs/{job.id}/logs", psutil.Process(home.address().pid)
    opened = [seconds_to_open(page, url, (".log p:last-child", LAST_LINE)) for _ in range(RUNS)]
    # A press on the thumb moves nothing, so the presses go to either end in turn.
    shares = [random.uniform(0.02, 0.2) + 0.78 * (run % 2) for run in range(RUNS)]
    jumps = [seconds_to_jump(page, share) for share in shares]

    began, cpu, others = time.time(), sum(process.cpu_times()[:2]), []
    page.get_by_label("Search the whole log").fill(NEEDLE.lower())
    while not page.get_by_text("1 matching line", exact=True).count():
        asked = time.time()
        client.status()
        others.append(time.time() - asked)
        time.sleep(0.1)
    searched, cpu = time.time() - began, sum(process.cpu_times()[:2]) - cpu
    matches = [seconds_to_open_a_match(page) for _ in range(RUNS)]

    (log,) = Path(home.path).glob(f"**/{job.id}/*/log")
    began = time.time()
    subprocess.run(["grep", "-aci", NEEDLE, log], stdout=subprocess.PIPE, check=True)
    grep = f"`grep -i`: {time.time() - began:.1f} s"

    browser = page.context.new_cdp_session(page)
    browser.send("HeapProfiler.collectGarbage")
    heap, nodes = (
        browser.send("Runtime.getHeapUsage")["usedSize"],
        browser.send("Memory.getDOMCounters")["nodes"],
    )
    memory = f"page {heap / 1e6:.0f} MB and {nodes:,} nodes, server {process.memory_info().rss / 1e6:.0f} MB"
    rows = [
        timing("open", opened),
        timing("jump to a random place", jumps),
        timing("open a match", matches),
        ("search it all", f"{searched:.1f} s, {cpu:.1f} s of CPU", grep, "", None),
        timing("another request meanwhile", others),
    ]
    return rows, memory


def main() -> None:
    rows: list[Row] = []
    with server({"local": {"cpu": 1}}) as (client, home), chromium() as browser:
        small = write_log(client, SHAPES["plain lines"], SMALL_BYTES)
        page = browser.new_page(viewport={"width": 1360, "height": 860})
        page.goto(client._transport.call("POST", "/login/links")["url"])
        page.wait_for_url("**/jobs")
        _, least = measure(page, client, home, small)
        for shape, half in SHAPES.items():
            job = write_log(client, half, LOG_BYTES)
            timings, memory = measure(page, client, home, job)
            timings.append(("memory", memory, f"100 kB: {least}", "flat", None))
            rows += [(f"1 GB of {shape}: {row[0]}", *row[1:]) for row in timings]
            page.goto("about:blank")
            job.purge()
    report(rows)


if __name__ == "__main__":
    main()
