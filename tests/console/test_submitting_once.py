"""A lost answer never runs a job twice, and no form replaces a service unasked."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.test_submit import choose, opened_job, submitted, write, write_files
from tests.support.people import call
from tests.support.site import finished

pytestmark = pytest.mark.slow

CREATING = re.compile(r"/api/v1/jobs(/\w+/clone)?$")


def lose_the_answer(console, action, status=None):
    """Returns the id of the job that was made. With a status, a proxy answers for the server."""
    made = []

    def lose(route):
        made.append(route.fetch().json()["job"]["id"])
        route.fulfill(status=status, body="Gateway Timeout") if status else route.abort()

    console.expect_errors("net::ERR_FAILED|status of 504")
    console.page.route(CREATING, lose, times=1)
    console.button(action).click()
    expect(console.page.get_by_text("It may have been submitted")).to_be_visible()
    expect(console.page.get_by_text("not submitted")).to_have_count(0)
    return made[0]


def test_a_file_is_run_once_across_a_retry_and_a_reload(site, console, tmp_path):
    folder = write_files(tmp_path / "project", {"job.yaml": "code: .\ncommand: 'true'\n"})
    page = console.open("/submit")
    choose(console, "Choose a folder", folder)
    expect(page.get_by_label("Its job file")).to_have_value("job.yaml")
    page.get_by_label("The job's name").fill("once")
    first = lose_the_answer(console, "Submit")
    console.look("submit-lost")
    page.reload()
    expect(page.get_by_text("It may have been submitted")).to_be_visible()
    choose(console, "Choose a folder", folder)
    expect(page.get_by_label("Its job file")).to_have_value("job.yaml")
    assert submitted(console).id == first
    expect(page.get_by_text("submitted already")).to_be_visible()
    expect(page.get_by_text("It may have been submitted")).to_have_count(0)

    page.get_by_label("Example").select_option("A job")
    made = {submitted(console).id, lose_the_answer(console, "Submit")}
    page.get_by_label("The job's name").fill("changed")
    assert len(made | {submitted(console).id}) == 3


def test_a_template_clone_rerun_and_fork_are_each_run_once(site, console):
    job = site.run("echo kept > $ROTA_CHECKPOINT_DIR/state")
    workflow = site.client.submit({"jobs": {"good": {"command": "true"}, "bad": {"command": "false"}}})
    finished(workflow, "failed")
    call(site, "POST", "/templates/once", {"spec": {"command": "true"}})

    console.open("/submit/template?name=once")
    first = lose_the_answer(console, "Submit", status=504)
    call(site, "POST", "/templates/once", {"spec": {"command": "echo newer"}})
    expect(console.page.get_by_text("Version 2 has been published")).to_be_visible()
    assert submitted(console).id == first

    for original, opener, action, tick in (
        (job, "Clone", "Submit", "Start from a copy of its checkpoints"),
        (workflow, "Rerun", "Rerun", None),
        (workflow, "Fork", "Fork", "good"),
    ):
        page = console.open(f"/jobs/{original.id}")
        console.button(opener).click()
        if tick:
            page.get_by_role("checkbox", name=tick).check()
        first = lose_the_answer(console, action)
        assert opened_job(console, console.button(action).click).id == first


def test_a_repeat_is_recognised_though_the_job_that_it_reads_was_run_anew(site, console):
    def make_data(text):
        return site.run(f"echo {text} > $ROTA_OUTPUT_DIR/rows", name="rows")

    old = make_data("old")
    console.open("/submit")
    write(console, "inputs: {data: 'job:rows'}\ncommand: 'true'")
    first = lose_the_answer(console, "Submit")
    old.remove()
    make_data("new")
    console.expect_errors("status of 409")
    assert submitted(console).id == first


def test_a_running_service_is_replaced_only_when_the_user_says_so(site, console):
    def spec(name):
        keys = {"ports": ["http"], "service": {"drain": 0}, "resources": {"cpu": 0.1}}
        return {"name": name, "command": "sleep 600", **keys}

    def versions(name):
        return [each["id"] for each in call(site, "GET", "/services") if each["name"] == name]

    name = "a-classifier-of-handwritten-digits-with-a-rather-long-name"
    service = site.client.submit(spec(name))
    page = console.open(f"/jobs/{service.id}")
    console.button("Clone").click()
    expect(page.get_by_text(f"The service {name} is running")).to_be_visible()
    console.look("clone-service")
    beside = opened_job(console, lambda: console.send("Submit", name="beside"))
    assert (versions(name), versions("beside")) == ([service.id], [beside.id])
    console.open(f"/jobs/{service.id}")
    update = opened_job(console, lambda: console.act("Clone", "Replace the service"))
    assert versions(name) == [service.id, update.id]

    console.expect_errors("status of 409")
    call(site, "POST", "/templates/served", {"spec": spec("beside")})
    console.open("/submit/template?name=served")
    console.button("Submit").click()
    expect(page.get_by_text("The service beside is running")).to_be_visible()
    page.get_by_label("The job's name").fill("third")
    assert [submitted(console).id] == versions("third")

    write(console, str(spec("beside")))
    console.button("Submit").click()
    expect(page.get_by_text("The service beside is running")).to_be_visible()
    console.look("submit-service")
    assert versions("beside") == [beside.id]
    update = opened_job(console, console.button("Replace the service").click)
    assert versions("beside") == [beside.id, update.id]
