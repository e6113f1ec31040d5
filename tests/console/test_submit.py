"""Submitting from the editor, a folder, a zip, another system's file and a template."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support.nvflare import job_folder, zipped
from tests.support.people import call
from tests.support.site import finished, output

pytestmark = pytest.mark.slow

OPENPAI = """\ufeffprotocolVersion: 2\r
name: from_pai\r
type: job\r
prerequisites:\r
  - {type: dockerimage, name: image, uri: python}\r
taskRoles:\r
  worker:\r
    instances: 1\r
    dockerImage: image\r
    resourcePerInstance: {cpu: 1, memoryMB: 512, gpu: 0}\r
    commands: [echo translated]\r
"""


def choose(console, button, path):
    with console.page.expect_file_chooser() as chooser:
        console.button(button).click()
    chooser.value.set_files(path)


def drop(console, path):
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    box = console.page.get_by_role("textbox", name="Job file").bounding_box()
    browser = console.page.context.new_cdp_session(console.page)
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send(
            "Input.dispatchDragEvent", {"type": step, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        )


def opened_job(console, action):
    """Returns the job whose page the action leads to."""
    before = console.page.url
    action()
    console.page.wait_for_url(lambda url: url != before and "/console/jobs/" in url)
    return console.site.client.job(console.page.url.rpartition("/")[2])


def write(console, text):
    """Replaces the editor's text. The editor can undo the selection that Playwright's `fill` makes."""
    console.page.get_by_role("textbox", name="Job file").press("ControlOrMeta+a")
    console.page.keyboard.insert_text(text)


def write_files(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def submitted(console):
    job = opened_job(console, console.button("Submit").click)
    console.link("New job").click()
    return job


def test_a_file_is_written_with_completion_and_its_errors_in_place(site, console):
    page = console.page
    console.link("New job").click()
    for example in ("A sweep", "A workflow", "A job"):
        page.get_by_label("Example").select_option(example)
        finished(submitted(console))

    write(console, "name: typed\ncomand: echo hi\nresources:\n  ")
    expect(page.locator(".cm-line:has-text('comand') + .cm-complaint")).to_contain_text("did you mean")
    page.keyboard.type("mem")
    expect(page.get_by_role("option", name="memory")).to_be_visible()
    console.look("submit")
    page.get_by_role("option", name="memory").click()
    page.keyboard.type("1Gi")
    console.button("Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("It was not submitted")
    page.get_by_text("comand", exact=True).dblclick()
    page.keyboard.insert_text("command")
    expect(page.get_by_text("The file is valid")).to_be_visible()
    page.reload()
    job = submitted(console)
    assert job.record()["source"] == "name: typed\ncommand: echo hi\nresources:\n  memory: 1Gi"


def test_folders_zips_and_other_systems_files_are_taken(site, console, tmp_path):
    files = {
        "job.yaml": "name: uploaded\ncode: src\ncommand: ./run.sh\n",
        ".gitignore": "*.key\n",
        "src/.rotaignore": "data/\n!public.key\n",
        "src/run.sh": "#!/bin/sh\nfind . -type f | LC_ALL=C sort\n",
        **dict.fromkeys(["src/private.key", "src/public.key", "src/data/big", "src/é.py"], ""),
    }
    write_files(tmp_path / "project", files)
    page = console.open("/submit")
    choose(console, "Open a file", tmp_path / "project/job.yaml")
    expect(page.get_by_text("This job needs its code")).to_be_visible()
    choose(console, "Choose a zip", {"name": "bad.zip", "mimeType": "application/zip", "buffer": b"no"})
    expect(page.get_by_text("bad.zip is not a zip")).to_be_visible()

    zip = shutil.make_archive(tmp_path / "project", "zip", tmp_path, "project")
    for give in (
        lambda: choose(console, "Choose a folder", tmp_path / "project"),
        lambda: choose(console, "Choose a zip", zip),
        lambda: drop(console, tmp_path / "project"),
    ):
        give()
        expect(page.get_by_text("6 files")).to_be_visible()
        finished(job := submitted(console))
        assert output(job).split() == ["./.rotaignore", "./public.key", "./run.sh", "./é.py"]

    (tmp_path / "pai.yaml").write_bytes(OPENPAI.encode())
    choose(console, "Open a file", tmp_path / "pai.yaml")
    expect(page.get_by_role("heading", name="pai.yaml")).to_be_visible()
    finished(job := submitted(console))
    assert "translated" in output(job)

    folder = job_folder(tmp_path / "fit")
    for button, path in (("Choose a folder", folder), ("Choose a zip", zipped(folder))):
        choose(console, button, path)
        expect(page.get_by_text("This is an NVFlare job")).to_be_visible()
        assert submitted(console).record()["filename"] == path.name


def test_a_folders_job_files_are_known_by_their_keys_and_no_command_outlasts_its_folder(console, tmp_path):
    others = {
        "environment.yml": "name: env\ndependencies: [python]\n",
        "config.yaml": "defaults: [_self_]\nname: run\ncommand: train\n",
        "settings.yaml": "name: run\njobs: 4\n",
        "sweep.yaml": "program: train.py\nmethod: grid\ncommand: [python]\n",
        "k8s/job.yaml": "apiVersion: batch/v1\nkind: Job\n",
        "recipe/meta.yaml": "package: {name: model}\n",
        ".github/workflows/ci.yml": "name: ci\njobs: {test: {}}\n",
    }
    train = {"train.yaml": "\ufeffcode: .\r\ncommand: echo trained\r\n"}
    one = write_files(tmp_path / "one", others | train)
    two = write_files(tmp_path / "two", train | {"jobs/deep/eval.yml": "code: ../..\ncommand: echo scored"})
    fit = write_files(tmp_path / "fit", others | {"fit.py": ""})
    main = write_files(tmp_path / "main", {"main.py": "", "util.py": ""})
    page = console.open("/submit")
    editor, choice = page.get_by_role("textbox", name="Job file"), page.get_by_label("Its job file")

    choose(console, "Choose a folder", one)
    expect(choice.get_by_role("option")).to_have_text(["Choose one", "train.yaml"])
    finished(job := submitted(console))
    assert output(job) == "trained\n"

    choose(console, "Choose a folder", two)
    expect(page.get_by_text("It has 2 job files")).to_be_visible()
    expect(console.button("Submit")).to_be_disabled()
    console.look("submit-several-files")
    choice.select_option("jobs/deep/eval.yml")
    expect(editor).to_contain_text("echo scored")

    choose(console, "Choose a folder", fit)
    expect(editor).to_contain_text('"fit.py"')
    write(console, "code: .\ncommand: python3 fit.py --fast")
    page.reload()
    choose(console, "Choose a folder", fit)
    expect(console.button("Leave out fit")).to_be_visible()
    expect(editor).to_contain_text("--fast")
    choose(console, "Choose a folder", main)
    expect(editor).to_contain_text('"main.py"')
    console.look("submit-next-folder")
    console.button("Restore what you typed").click()
    expect(editor).to_contain_text("--fast")

    # A file that asks for its code is not replaced by the job file in that code.
    page.get_by_label("Example").select_option("A job")
    write(console, "code: .\ncommand: echo mine")
    choose(console, "Choose a folder", one)
    expect(choice).to_have_value("")
    expect(editor).to_contain_text("echo mine")


def test_a_templates_params_become_a_form(site, console):
    spec = {
        "description": "Tunes a model",
        "command": "echo ${{ params.model }} ${{ params.epochs }} ${{ params.tag }} ${{ params.fast }}",
        "params": {"epochs": 3, "tag": "none", "fast": False},
        "param_types": {
            "model": {"type": "string", "choices": ["small", "large"], "description": "Which one to tune"},
            "epochs": {"type": "integer", "min": 1, "max": 9},
        },
    }
    call(site, "POST", "/templates/tune", {"spec": spec})
    page = console.open("/submit/template?name=tune")
    page.get_by_label("model").select_option("large")
    page.get_by_label("tag").fill("007; true")
    page.get_by_label("fast").select_option("true")
    page.get_by_label("epochs").fill("10")
    console.button("Submit").click()
    expect(page.locator("input:user-invalid")).to_have_value("10")
    page.get_by_label("epochs").fill("9")
    console.look("submit-template")
    finished(job := submitted(console))
    assert output(job) == "large 9 007; true true\n"
