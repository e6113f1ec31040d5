"""The list of jobs, and a job's page."""

import base64
import re
import tarfile

import pytest
from playwright.sync_api import expect

from tests.support.http import request
from tests.support.people import Person, call
from tests.support.services import serve
from tests.support.site import finished, reaches
from tests.support.visits import serving

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TRAINER = rf"""
import base64, math, os, sys, time
out, attempt = os.environ["ROTA_OUTPUT_DIR"], os.environ["ROTA_ATTEMPT"]
print("the needle, in attempt", attempt)
if attempt == "1":
    print("::metric step=1 loss=1 accuracy=0")
    sys.exit(3)
for step in range(1, 601):
    print(f"::metric step={{step}} loss={{math.exp(-step / 150)}} accuracy={{step / 600}}")
print("\x1b[31mred\x1b[0m {MARKUP}")
print("10%|#  |\r100%|###|")
print("outer 0\ninner 0\x1b[A\router 9\n\rinner 9", flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.02)
if os.environ["ROTA_INDEX"] == "0":
    os.mkdir(out + "/plots")
    open(out + "/plots/dot.png", "wb").write(base64.b64decode("{PIXEL}"))
    open(out + "/report.html", "w").write("{MARKUP}")
print("\n\nthe last line")
"""


def test_jobs_are_counted_found_paged_and_changed_together(site, console):
    page, rows = console.page, console.page.locator("tbody tr")
    console.open("/jobs?q=label:batch=big")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    blocker = reaches(site.submit("sleep 600", name=MARKUP, resources={"cpu": 16}, grace=1), "running")
    site.client.submit_many(
        [{"command": "true", "name": f"fit-{n}", "labels": {"batch": "big"}} for n in range(53)]
    )
    expect(console.button("Queued 53")).to_be_visible()
    expect(rows).to_have_count(50)
    console.button("Older").click()
    expect(page.get_by_text("51–53 of 53")).to_be_visible()  # noqa: RUF001
    page.reload()
    expect(rows).to_have_count(3)

    page.get_by_label("Select all on this page").check()
    console.look("jobs-selected")
    console.button("Cancel").click()
    console.button("Cancel them").click()
    console.button("Cancelled 3").click()
    expect(rows).to_have_count(3)
    assert "state=cancelled" in page.url
    page.get_by_label("Select fit-1").check()
    console.button("Remove").click()
    console.button("Remove it").click()
    expect(rows).to_have_count(2)
    page.get_by_label("Show").select_option("Removed")
    page.get_by_label("Select fit-1").check()
    console.button("Restore").click()
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    assert site.client.counts(label="batch=big") == {"queued": 50, "cancelled": 3}

    console.button("Clear the filters").click()
    for typed, name in ((blocker.id[:6].upper(), MARKUP), ("IT-52", "fit-52")):
        page.locator("h1").click()
        page.keyboard.press("/")
        page.keyboard.type(typed)
        expect(rows.get_by_role("link")).to_have_text([name])
    console.link("fit-52").click()
    expect(page.locator(".notice")).to_contain_text("CPU")
    console.look("job-waiting")
    console.button("Pause").click()
    console.button("Resume").click()
    blocker.cancel()
    expect(page.locator("main header").first).to_contain_text("succeeded")


def test_a_job_is_followed_from_its_logs_to_its_outputs_and_cloned(site, console, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").write_text(TRAINER)
    go = tmp_path / "go"
    command = ["python3", "train.py", str(go), "${{ params.tag }}"]
    keys = {"code": "code", "replicas": 2, "retries": 1, "backoff": 0.1, "fail_after": 2}
    job = site.submit(command, name="trainer", params={"tag": "a", "lr": 0.1}, **keys)
    page = console.open(f"/jobs/{job.id}")
    expect(page.get_by_role("img", name="Chart of loss")).to_be_visible()
    console.look("job")
    page.get_by_label("Attempt").select_option("Attempt 1")
    expect(console.row("main-1")).to_contain_text("failed")

    console.link("Logs").click()
    page.get_by_label("Task").select_option("main-1")
    log = page.get_by_role("region", name="Log")
    expect(log).to_contain_text(f"red {MARKUP}100%|###|outer 9inner 9")
    expect(log.get_by_text("red", exact=True)).to_have_css("color", "rgb(185, 34, 41)")
    expect(log).not_to_contain_text("needle")
    go.touch()
    expect(log.get_by_text("the last line")).to_be_in_viewport()
    expect(log.locator("p:nth-last-child(-n + 5)")).to_have_text(
        ["outer 9", "inner 9", "", "", "the last line"]
    )
    log.press("Home")
    expect(log).to_contain_text("the needle, in attempt 2")
    expect(console.button("Follow")).to_have_attribute("aria-pressed", "false")
    finished(job)
    saved = console.download().read_bytes()
    assert saved == b"".join(chunk.data for chunk in job.logs(task="main-1", attempt=2))
    page.get_by_label("Task").select_option("All tasks")
    page.get_by_label("Attempt").select_option("Attempt 1")
    page.get_by_label("Search the whole log").fill("NEEDLE, in")
    expect(page.get_by_role("listbox").locator("mark")).to_have_text(["needle, in"] * 2)
    expect(page.get_by_role("listbox")).to_contain_text("main-0the needle, in attempt 1")
    console.look("job-search")

    console.link("Metrics").click()
    console.button("Logarithmic").click()
    page.get_by_role("img", name="Chart of accuracy").hover()
    expect(page.locator(".pointed")).to_have_text(re.compile(r"step \d+ *main-0 ?[\d.]+ ?main-1 ?[\d.]+"))
    console.look("job-metrics")

    console.link("Outputs").click()
    expect(console.row("plots")).to_contain_text("1 file")
    with tarfile.open(console.download()) as archive:
        assert {"plots/dot.png", "report.html"} <= set(archive.getnames())
    console.look("job-outputs")
    console.button("report.html").click()
    expect(page.get_by_label("report.html")).to_have_text(MARKUP)
    console.button("outputs").click()
    console.button("plots").click()
    console.button("dot.png").click()
    expect(page.get_by_role("img", name="plots/dot.png")).to_have_js_property("naturalWidth", 1)
    assert console.download().read_bytes() == base64.b64decode(PIXEL)
    console.link("Code").click()
    console.button("train.py").click()
    expect(page.get_by_label("train.py")).to_contain_text("the needle")
    console.look("job-code")

    console.link("Spec").click()
    expect(page.get_by_label("The job's spec")).to_contain_text("retries: 1")
    console.button("Rendered").click()
    expect(page.get_by_label("The job's spec")).to_contain_text("ROTA_ATTEMPT")
    console.look("job-spec")

    console.button("Clone").click()
    page.get_by_label("tag").fill("007")
    page.get_by_label("lr").fill("1e-3")
    page.get_by_label("Name").fill("again")
    console.look("job-clone")
    console.button("Submit").click()
    expect(page.get_by_role("heading", name="again", exact=True)).to_be_visible()
    assert site.client.job("again").info()["params"] == {"tag": "007", "lr": 0.001}


def test_a_failure_comes_first_and_others_are_offered_no_way_in(site, new_console):
    job = site.run(["python3", "-c", "import torch_nightly"], "failed", name="broken")
    console = new_console(site).sign_in(Person(site, "mia", default="member"))
    page = console.open(f"/jobs/{job.id}")
    expect(page.get_by_role("alert")).to_contain_text("No module named 'torch_nightly'")
    console.look("job-failed")
    expect(page.locator("main header").first.get_by_role("button")).to_have_text(["", "Clone"])
    expect(console.link("Terminal")).to_have_count(0)
    console.link("Open the log of main-0").click()
    expect(page.get_by_role("region", name="Log")).to_contain_text("Traceback")
    console.look("job-logs")
    console.expect_errors("status of 404")
    expect(console.open("/jobs/nothing").get_by_role("alert")).to_contain_text("No job has the id")


def test_a_task_is_entered_its_port_opened_and_a_service_scaled(site, console):
    job = serving(site, name="notebook")
    page = console.open(f"/jobs/{job.id}")
    with page.context.expect_page() as opened:
        console.button("web").click()
    theirs = opened.value
    expect(theirs.locator("body")).to_contain_text('"path": "/"')
    assert theirs.evaluate("[window.opener, localStorage.length]") == [None, 0]
    assert page.evaluate("localStorage['rota.token']") not in theirs.content()
    theirs.close()

    console.link("Terminal").click()
    console.button("Open a shell").click()
    expect(page.get_by_role("status")).to_contain_text("In main-0")
    page.keyboard.type("printf '\\e[38;2;9;200;99m%s\\e[0m\\n' $ROTA_ROLE$((6 * 7))\n")
    expect(page.locator(".xterm-rows").get_by_text("main42")).to_have_css("color", "rgb(9, 200, 99)")
    console.look("job-terminal")
    page.keyboard.type("exit 7\n")
    expect(page.get_by_role("status")).to_contain_text("ended with code 7")
    console.button("Cancel").click()
    console.button("Cancel it").click()
    finished(job, "cancelled")

    console.open(f"/jobs/{serve(site).id}")
    expect(page.get_by_text("1 of 1 ready")).to_be_visible()
    console.button("Scale").click()
    page.get_by_role("spinbutton").fill("2")
    page.keyboard.press("Enter")
    expect(page.get_by_text("2 of 2 ready")).to_be_visible()
    console.look("service")
    url = page.locator(".address").inner_text()
    assert request(site, "GET", url.removeprefix(site.address.url))[0] == 200


def test_a_jobs_space_is_shown_and_freed(site, console):
    job = site.run("head -c 3M /dev/urandom >$ROTA_OUTPUT_DIR/model", name="large")
    page = console.open(f"/jobs/{job.id}")
    expect(page.locator(".card", has_text="Space used")).to_contain_text("Outputs3 MiB")
    job.remove()
    console.expect_errors("status of 404")
    console.open("/jobs?show=removed")
    page.get_by_label("Select large").check()
    console.button("Delete for good").click()
    console.look("jobs-purge")
    console.button("Delete it").click()
    expect(page.get_by_text("Deleted large, and freed 3 MiB")).to_be_visible()
    assert site.client.jobs(removed=True, name="large")["jobs"] == []


def test_a_download_is_of_one_file_and_has_the_rights_of_whoever_asked(site):
    job = site.run("echo private")
    outsider = Person(site, "otto")

    def fetch(person, path):
        address = call(person, "POST", "/downloads", {"path": path})["path"]
        return request(site, "GET", f"{address}?task=other", Authorization=None)

    assert fetch(site, f"/api/v1/jobs/{job.id}/log") == (200, "private\n")
    assert fetch(outsider, f"/api/v1/jobs/{job.id}/log")[0] == 404
    assert request(site, "GET", "/api/v1/downloads/00", Authorization=None)[0] == 401
    for path in (f"/api/v1/ports/{job.id}/main-0/web/", "/api/v1/tokens", f"/api/v1/jobs/{job.id}/log/../x"):
        assert request(site, "POST", "/api/v1/downloads", {"path": path})[0] == 422


def test_the_end_of_a_log_with_no_line_ends_is_bounded_by_bytes(site):
    job = site.run("seq 100000 | tr '\\n' '\\r'")
    (chunk,) = call(site, "GET", f"/jobs/{job.id}/logs?tail=10&tail_bytes=13")["chunks"]
    assert base64.b64decode(chunk["data"]) == b"99999\r100000\r"
