"""The forms for params, in Clone, Fork and templates, change only what the user changed."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.test_submit import opened_job
from tests.support.people import call

pytestmark = pytest.mark.slow

SEED = 2**63 + 1
PARAMS = {
    "prompt": "line one\nline two",
    "windows": "one\r\ntwo\r\n",
    "padded": " \tpadded ",
    "version": "1.10",
    "resume_from": None,
    "seed": SEED,
    "scale": 1.0,
    "rate": 1e-05,
    "layers": [1.0, {"seed": SEED}],
    "style": "two  spaces",
    "epochs": 3,
    "constructor": True,
}
TYPES = {
    "style": {"type": "string", "choices": ["plain", "two  spaces", " other "]},
    "epochs": {"type": "integer", "min": 1, "max": 9, "description": "passes over the data"},
}


def field(console, name):
    return console.page.get_by_role("textbox", name=name, exact=True)


def assert_params(job, expected):
    """Compares them as JSON, since 1.0 equals 1 in Python."""
    assert json.dumps(job.info()["params"], sort_keys=True) == json.dumps(expected, sort_keys=True)


def test_untouched_params_are_not_sent(site, console):
    spec = {"params": PARAMS, "param_types": TYPES}
    job = site.run("true", **spec)
    workflow = site.client.submit(spec | {"jobs": {"only": {"command": "true"}}})
    call(site, "POST", "/templates/untouched", {"spec": spec | {"command": "true"}})
    for path, opener, action in (
        (f"/jobs/{job.id}", "Clone", "Submit"),
        (f"/jobs/{workflow.id}", "Fork", "Fork"),
        ("/submit/template?name=untouched", None, "Submit"),
    ):
        page = console.open(path)
        if opener:
            console.button(opener).click()
        expect(field(console, "prompt")).to_have_value(PARAMS["prompt"])
        field(console, "windows").press_sequentially("x")
        page.keyboard.press("Backspace")
        with page.expect_request(lambda request: request.method == "POST") as sent:
            made = opened_job(console, console.button(action).click)
        assert not any(map(sent.value.post_data_json.get, ("params", "param_texts", "overrides")))
        assert_params(made, PARAMS)


def test_a_clone_keeps_the_type_of_each_edited_param(site, console):
    job = site.run("true", name="a-long-name-" * 8, params=PARAMS, param_types=TYPES)
    page = console.open(f"/jobs/{job.id}")
    console.button("Clone").click()
    expect(page.get_by_text("Passes over the data. At least 1, at most 9.")).to_be_visible()
    console.look("clone-params")
    page.get_by_role("spinbutton", name="epochs").fill("10")
    console.button("Submit").click()
    expect(page.locator("input:user-invalid")).to_have_value("10")
    page.get_by_role("spinbutton", name="epochs").fill("9")
    field(console, "layers").fill("[1,")
    field(console, "version").press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("layers is not valid JSON")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_in_viewport()

    page.get_by_role("combobox", name="style").select_option(index=2)
    for name, text in {
        "layers": f'[2.0, {{"seed": {SEED}}}]',
        "windows": "one\nthree\n",
        "padded": " pasted\nlines\t",
        "seed": f" {SEED + 2}",
        "resume_from": "7",
        "version": "007",
    }.items():
        field(console, name).fill(text)
    made = opened_job(console, lambda: page.keyboard.press("Enter"))
    changed = {
        "layers": [2.0, {"seed": SEED}],
        "windows": "one\r\nthree\r\n",
        "padded": " pasted\nlines\t",
        "seed": SEED + 2,
        "resume_from": 7,
        "version": "007",
        "style": " other ",
        "epochs": 9,
    }
    assert_params(made, PARAMS | changed)
    assert made.info()["name"] == job.info()["name"]


def test_a_templates_new_version_is_offered_and_keeps_what_was_typed(site, console):
    def publish(version, **params):
        spec = {"command": f"echo {version} ${{{{ params.prompt }}}}", "params": params}
        call(site, "POST", "/templates/revised", {"spec": spec})

    publish(1, prompt=None, epochs=1, old="a")
    page = console.open("/submit/template?name=revised")
    field(console, "old").fill("b")
    field(console, "prompt").fill("typed\nby hand")
    publish(2, prompt=None, epochs=2)
    expect(page.get_by_text("Version 2 has been published")).to_be_visible()
    expect(field(console, "prompt")).to_be_focused()
    console.look("template-new-version")
    page.reload()
    expect(field(console, "epochs")).to_have_value("1")
    console.button("Use version 2").click()
    expect(field(console, "epochs")).to_have_value("2")
    made = opened_job(console, console.button("Submit").click)
    assert_params(made, {"prompt": "typed\nby hand", "epochs": 2})
    assert made.info()["labels"] == {"template": "revised@2"}
