"""The page that compares jobs."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.support.people import Person
from tests.support.site import finished, printed

pytestmark = pytest.mark.slow

TRAIN = """import argparse, math, random
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--model")
lr = parser.parse_args().lr
for epoch in range(60):
    loss = 1e35 if lr > 0.019 and epoch == 40 else math.exp(-8 * lr * epoch) + random.random() / 20
    print(f"epoch {epoch}: loss {loss} acc {0.9999 + lr / 1000}")
"""
PATTERN = "epoch {step}: loss {loss} acc {acc}"
MODEL = "meta-llama/Meta-Llama-3.1-{}-Instruct"


def train(code, lr, size="8B", **keys):
    command = f"{sys.executable} -S train.py --lr {lr} --model {MODEL.format(size)}"
    return {"name": "t", "command": command, "code": str(code), "metrics": [PATTERN], **keys}


@pytest.fixture
def code(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").write_text(TRAIN)
    return tmp_path / "code"


def test_two_jobs_are_chosen_and_compared_with_the_keyboard(console, site, code):
    name = "<b>a</b> very long name " + "that goes on " * 12 + "to-its-end"
    first = site.client.submit(train(code, 0.01, params={"seed": 2**63 + 1}, env={"NOTE": "line\n" * 40}))
    (code / "train.py").write_text(TRAIN.replace("range(60)", "range(80)"))
    second = site.client.submit(
        train(code, 0.02, "70B", name=name, params={"seed": 2**63}, resources={"cpu": 2})
    )
    finished(first), finished(second)
    page = console.open(f"/compare?jobs={first.id}")
    expect(page.get_by_role("heading", name="What it ran")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("to-its-end")
    expect(page.get_by_role("region", name="Jobs", exact=True).get_by_role("checkbox")).to_have_count(1)
    for key in ("Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile(f"jobs={first.id}(,|%2C){second.id}"))

    def cells(name):
        header = page.get_by_role("rowheader", name=name, exact=True)
        return page.get_by_role("row").filter(has=header).get_by_role("cell")

    expect(cells("lr")).to_have_text(["0.01", "0.02"])
    expect(cells("seed")).to_have_text([str(2**63 + 1), str(2**63)])
    expect(cells("resources.cpu")).to_have_text(["1", "2"])
    expect(cells("acc")).to_have_text(["0.99991", "0.99992"])
    expect(cells("command").first.locator("mark")).to_have_text(["0.01", MODEL.format("8B")])
    expect(page.locator(".diff [data-tone=good]")).to_contain_text("range(80)")
    expect(cells("state")).to_have_count(0)

    chart = page.get_by_role("img", name="Chart of loss").locator("canvas")
    raw = chart.evaluate("canvas => canvas.toDataURL()")
    page.get_by_role("slider", name="Smoothing").press("End")
    page.wait_for_url(re.compile("smoothing=0.99"))
    assert chart.evaluate("canvas => canvas.toDataURL()") != raw
    console.look("compare-two")
    page.get_by_role("checkbox", name="Also show what is the same").press("Space")
    expect(cells("state")).to_have_text(["succeeded"] * 2)
    console.button("Leave out t").press("Enter")
    expect(page.get_by_role("list", name="Compared jobs").get_by_role("button")).to_have_count(1)
    expect(page.get_by_role("list", name="Compared jobs").get_by_role("button")).to_be_focused()


def test_twenty_jobs_of_one_name_are_told_apart(console, site, code):
    rates = [at / 1000 for at in range(1, 21)]
    ids = [finished(job)["id"] for job in site.client.submit_many(train(code, lr) for lr in rates)]
    page = console.open(f"/compare?jobs={','.join(ids)}")
    labels = [f"t lr={lr}" for lr in rates]
    expect(page.get_by_role("rowheader")).to_have_text(labels)
    expect(page.locator("figcaption").first.locator("> span")).to_have_text(labels)
    console.look("compare-twenty")


def test_a_missing_job_is_left_out_and_another_users_running_job_is_followed(site, new_console, code):
    gate, jobs = site.gate(), []
    for secret in ("MARK1", "MARK2"):
        (code / ".env").write_text(f"TOKEN={secret}\n")
        jobs.append(
            site.submit(f"echo ready; {gate.wait}; echo '::metric loss=1'", name="twin", code=str(code))
        )
        printed(jobs[-1], "ready")
    console = new_console(site).sign_in(Person(site, "onlooker", default="viewer"))
    console.expect_errors("status of 404")
    page = console.open(f"/compare?jobs={jobs[0].id},nosuchjob,{jobs[1].id}")
    expect(page.get_by_role("alert")).to_contain_text("nosuchjob")
    console.button("Leave it out").click()
    expect(page.get_by_text("Nothing differs")).to_be_visible()
    expect(page.get_by_text("No curves to draw")).to_be_visible()
    expect(page.get_by_text(".env", exact=True)).to_have_count(0)
    console.look("compare-nothing")
    gate.open()
    expect(page.locator("figcaption > span")).to_have_text([f"twin ({job.id})" for job in jobs])
