"""What a job's page says of a job that is reused, removed, waiting or still writing."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.people import Person, set_queue
from tests.support.site import finished, reaches
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:the sweep .* has no `code`")]

TRIAL = "echo ${{ params.x }} >$ROTA_OUTPUT_DIR/model.txt; echo ::metric loss=${{ params.x }}"
SWEEP = {"params": {"x": [1, 2]}, "metric": {"name": "loss", "goal": "min"}}


def test_a_sweep_shows_its_best_trials_files_and_what_is_reused_leads_to_its_original(site, console):
    gate, page = site.gate(), console.page
    jobs = {
        "prepare": {"command": "echo tokenised; echo ::metric rows=7; echo all >$ROTA_OUTPUT_DIR/rows.txt"},
        "tune": {"command": TRIAL + "; [ ${{ params.x }} = 1 ] || " + gate.wait, "sweep": SWEEP},
    }
    first = site.submit(name="tuning", jobs=jobs)
    prepare, tune = (site.client.job(each["id"]) for each in first.info()["jobs"])
    console.open(f"/jobs/{tune.id}/outputs")
    console.button("model.txt").click()
    expect(page.get_by_label("model.txt")).to_have_text("1")
    expect(page.get_by_text("the best trial so far")).to_contain_text(tune.info()["best"]["name"])
    assert [each["path"] for each in tune.files()] == ["model.txt"]
    console.look("sweep-outputs")
    gate.open()
    finished(first)

    # The second fork reuses what the first has reused, and still leads to the jobs that ran.
    fork = first.fork(reuse=jobs).wait().fork(reuse=jobs)
    again, tune_again = (each["id"] for each in fork.info()["jobs"])
    original = page.get_by_role("link", name="its original")
    console.open(f"/jobs/{tune_again}")
    expect(original).to_have_attribute("href", f"/console/jobs/{tune.id}")
    expect(console.link(tune.info()["best"]["name"]).first).to_be_visible()
    console.link("Outputs").click()
    expect(console.button("model.txt")).to_be_visible()
    console.open(f"/jobs/{again}")
    for tab, shown in {
        "Outputs": console.button("rows.txt"),
        "Metrics": page.get_by_role("heading", name="rows"),
        "Logs": page.get_by_role("region", name="Log").get_by_text("tokenised"),
    }.items():
        console.link(tab).click()
        expect(shown).to_be_visible()
        expect(original).to_have_attribute("href", f"/console/jobs/{prepare.id}")
    console.look("job-reused")
    console.expect_errors("status of 404")
    first.purge()
    page.reload()
    expect(page.get_by_text("It has been deleted for good")).to_be_visible()


def test_a_removed_job_is_restored_or_deleted_from_its_page(site, console, new_console):
    job = site.run("echo kept", name="mistake")
    page = console.open(f"/jobs/{job.id}")
    console.expect_errors("status of 404")
    console.act("Remove", "Remove it")
    expect(page.get_by_text("This job was removed")).to_be_visible()
    console.look("job-removed")

    other = new_console(site).sign_in(Person(site, "remy", default="member"))
    expect(other.open(f"/jobs/{job.id}/logs").get_by_text("This job was removed")).to_be_visible()
    expect(other.button("Restore")).to_have_count(0)
    other.page.close()

    console.button("Restore").press("Enter")
    console.link("Logs").click()
    expect(page.get_by_role("region", name="Log")).to_contain_text("kept")
    job.remove()
    console.act("Delete for good", "Delete it")
    page.wait_for_url("**/console/jobs")
    assert site.client.jobs(removed=True, name="mistake")["jobs"] == []


def test_time_in_which_nothing_runs_is_not_counted(fresh, new_console):
    site, console = fresh, new_console(fresh).sign_in()
    set_queue(site, "lender", guarantee={"gpu": 4})
    set_queue(site, "borrower")
    keys = {"resources": {"gpu": 4}, "grace": 1}
    preempted = reaches(site.submit("sleep 600", queue="borrower", preemptible=True, **keys), "running")
    lender = site.submit("sleep 600", queue="lender", **keys)
    sweep = site.submit("sleep ${{ params.x }}", sweep={"params": {"x": [600]}}, grace=1)
    retried = site.submit("exit 1", retries=1, backoff=600)
    restarted = site.submit("exit 1", restarts=1, backoff=600)
    eventually(lambda: sweep.info()["jobs"])
    sweep.pause()
    reaches(sweep, "paused")
    reaches(lender, "running")
    eventually(lambda: retried.reason_code == "retrying")
    eventually(lambda: any(task["restarts"] for task in restarted.info()["tasks"]))
    resting = {job: job.info()["duration"] for job in (preempted, sweep, retried)}

    page = console.page
    page.clock.install()
    console.open(f"/jobs/{preempted.id}")
    ran_for = page.locator("dl > div").filter(has_text="Ran for")
    shown = ran_for.text_content()
    page.clock.fast_forward("02:00:00")
    expect(page.locator(".byline")).to_contain_text(re.compile("[12]h ago"))
    assert ran_for.text_content() == shown
    assert {job: job.info()["duration"] for job in resting} == resting
    assert restarted.info()["tasks"][0]["duration"] is None
    sweep.resume()
    eventually(lambda: sweep.info()["duration"] > resting[sweep])


def test_a_preview_follows_a_file_that_keeps_its_size(site, console):
    gate, write = site.gate(), "echo epoch {} >$ROTA_OUTPUT_DIR/status.txt"
    job = site.submit(f"{write.format(1)}; {gate.wait}; {write.format(2)}; sleep 600", grace=1)
    page = console.open(f"/jobs/{job.id}/outputs?path=status.txt")
    expect(page.get_by_label("status.txt")).to_have_text("epoch 1")
    gate.open()
    expect(page.get_by_label("status.txt")).to_have_text("epoch 2")


def test_the_command_is_shown_and_labels_and_params_lead_to_their_like(site, console):
    note, prompt = 'first try, "quick" and ' + "long " * 12, "say: a, b"
    command = ["echo", "--lr", "${{ params.lr }}", "${{ params.prompt }}", "/data/" + "x" * 300]
    job = site.run(command, labels={"note": note.strip()}, params={"lr": 0.01, "prompt": prompt})
    page = console.open(f"/jobs/{job.id}")
    expect(page.get_by_role("region", name="The command")).to_contain_text(
        f"echo --lr 0.01 '{prompt}' /data/"
    )
    expect(console.link("Compare")).to_have_attribute("href", f"/console/compare?jobs={job.id}")
    for text, search in {
        f"note={note.strip()}": "label:" + json.dumps(f"note={note.strip()}"),
        "0.01": 'param:"lr=0.01"',
        prompt: f'param:"prompt={prompt}"',
    }.items():
        assert parse_qs(urlsplit(console.link(text).get_attribute("href")).query) == {"q": [search]}
    console.look("job-command")
