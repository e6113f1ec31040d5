"""The pages of sweeps and workflows."""

import math
import re

import pytest
from playwright.sync_api import expect

from tests.support.site import finished

pytestmark = pytest.mark.slow

TRAIN = """echo ${{ params.optimiser }}; awk -v lr=${{ params.lr }} -v width=${{ params.width }} 'BEGIN {
    for (step = 1; step <= 40; step++) {
        loss = 2 * exp(-step * sqrt(lr)) + 8 / width + lr
        print "::metric step=" step, "loss=" (lr > 0.5 ? "nan" : loss), "accuracy=" 1 / (1 + loss)
    }
}'"""


def test_a_sweep_ranks_its_trials_as_they_end_and_draws_and_filters_them(site, console):
    gate = site.gate()
    params = {"lr": [0.001, 0.01, 0.1, 1], "width": [32, 128], "optimiser": ["adam", "<b>sgd</b>"]}
    plan = {"params": params, "metric": {"name": "loss", "goal": "min"}, "parallel": 8}
    site.submit(f"{gate.wait}; {TRAIN}", name="tune-encoder", sweep=plan)
    page = console.page
    console.link("Sweeps").click()
    console.link("tune-encoder").click()
    expect(page.get_by_text("No curves to draw")).to_be_visible()

    gate.open()
    expect(page.get_by_text("16 succeeded; 4 diverged in all", exact=True)).to_be_visible()
    rows = page.get_by_role("region", name="Trials").locator("tbody tr")
    expect(rows.first).to_contain_text("best")
    expect(rows.first.get_by_role("cell").nth(3)).to_have_text(f"{2 * math.exp(-4) + 8 / 128 + 0.01:.4f}")
    expect(rows.last).to_contain_text("diverged")
    expect(rows.filter(has_text="<b>sgd</b>")).to_have_count(8)
    legend = page.locator("figcaption > span")
    expect(legend).to_have_count(8)
    expect(page.locator(".coordinates path")).to_have_count(16)
    console.look("sweep")

    rows.first.get_by_role("checkbox").press("Space")
    expect(legend).to_have_count(7)
    page.get_by_label("Metric", exact=True).select_option("accuracy")
    expect(page.get_by_role("img", name="accuracy by step")).to_be_visible()

    axis = page.locator(".axis", has_text="width")
    axis.drag_to(axis, source_position={"x": 12, "y": 60}, target_position={"x": 12, "y": -5})
    expect(rows).to_have_count(8)
    expect(rows.get_by_role("cell", name="128", exact=True)).to_have_count(8)
    console.button("Clear the ranges").click()
    expect(rows).to_have_count(16)
    console.link("Sweeps").first.click()
    expect(console.row("tune-encoder")).to_contain_text("succeeded")
    console.look("sweeps")


def test_a_workflows_graph_follows_it_and_it_is_rerun_and_forked(site, console):
    gate, mended = site.gate(), site.shared / "mended"
    jobs = {
        "download": {"command": "true"},
        "constructor": {"needs": ["download"], "command": "true"},
        "train": {"needs": ["download"], "command": f"{gate.wait}; test -e {mended}"},
        "evaluate": {"needs": ["train", "constructor"], "command": "echo ::value on=${{ params.split }}"},
        "publish": {"needs": ["evaluate", "download"], "command": "true", "manual": True},
    }
    first = site.submit(name="nightly", jobs=jobs, params={"split": "test", "seed": "007"})
    page = console.page
    console.link("Workflows").click()
    console.link("nightly").click()
    graph = page.get_by_role("group", name="The workflow's graph")

    def shows(*states):
        expect(graph.get_by_role("link")).to_contain_text(list(states))

    shows("succeeded", "succeeded", "running", "waiting", "paused")
    expect(graph.locator(".edge")).to_have_count(6)
    lefts = [graph.get_by_role("link", name=name).bounding_box()["x"] for name in jobs]
    assert lefts[0] < lefts[1] == lefts[2] < lefts[3] < lefts[4]
    console.look("workflow")
    gate.open()
    shows("succeeded", "succeeded", "failed", "skipped", "skipped")
    console.link("Details").click()
    expect(page.locator(".timeline")).to_contain_text("train failed: main-0 exited with code 1")
    console.link("Overview").click()

    mended.touch()
    console.act("Rerun", "Rerun")
    shows("reused", "reused", "succeeded", "succeeded", "paused")
    console.button("Start publish").click()
    shows("reused", "reused", "succeeded", "succeeded", "succeeded")
    assert first.id not in page.url

    console.button("Fork").click()
    console.look("fork")
    console.send("Fork", split="holdout", train=True)
    shows("succeeded", "succeeded", "reused", "succeeded", "paused")
    assert site.client.job(page.url.rpartition("/")[2]).info()["params"] == {
        "split": "holdout",
        "seed": "007",
    }
    graph.get_by_role("link", name="evaluate").press("Enter")
    expect(page.get_by_role("heading", name=re.compile("^evaluate"))).to_be_visible()
    assert finished(site.client.job(page.url.rpartition("/")[2]))["values"] == {"on": "holdout"}
