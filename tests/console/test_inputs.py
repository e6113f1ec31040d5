"""The submit form sends a job's inputs and its env file."""

import pytest
from playwright.sync_api import expect

from tests.console.test_submit import choose, submitted
from tests.support.site import finished, output


@pytest.mark.slow
def test_ignored_data_and_an_env_file_are_taken_from_the_chosen_folder(site, console, tmp_path):
    files = {
        "job.yaml": "code: .\nenv_file: vars\ninputs: {data: rows, b: rows/a}\n"
        "command: cat data/a b; echo $WORD\n",
        ".gitignore": "rows\n",
        "rows/a": "one\n",
        "vars": "WORD=hidden-word\n",
    }
    for path, text in files.items():
        (tmp_path / "project" / path).parent.mkdir(exist_ok=True)
        (tmp_path / "project" / path).write_text(text)
    console.link("New job").click()
    choose(console, "Choose a folder", tmp_path / "project")
    expect(console.page.get_by_role("textbox", name="Job file")).to_contain_text("env_file")
    finished(job := submitted(console))
    assert output(job) == "one\none\n***\n"
    assert [file["path"] for file in job.files("code")] == [".gitignore", "job.yaml"]
