"""A sweep's page with trials that crash or diverge, long names, extreme values and ranges."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.site import finished

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*share one folder")]

MODELS = [f"meta-llama/Llama-3.1-{size}-Instruct" for size in ("8B", "70B", "405B")]
SEED = 2**53 + 1
TRAIN = """awk -v seed=${{ params.seed }} -v lr=${{ params.lr }} -v model=${{ params.model }} 'BEGIN {
    size = index(model, "-8B") ? 3 : index(model, "-70B") ? 2 : 1
    for (step = 1; step <= 20; step++) {
        loss = sprintf("%.8f", 0.9999 + size / 1e7 + lr / 1e3 + (20 - step) / 10)
        if (lr == 1 && size == 3 && step == 8) { print "::metric step=8 loss=0.5"; exit 1 }
        if (lr == 1 && step > 10) loss = size == 2 ? "nan" : "1e35"
        print "::metric step=" step, "loss=" loss
    }
}'"""


def trial_rows(page):
    return page.get_by_role("region", name="Trials").locator("tbody tr")


def looks_of(keys):
    return keys.evaluate_all(
        "keys => keys.map(key => [key.style.stroke, key.getAttribute('stroke-dasharray')])"
    )


def test_trials_that_crashed_or_diverged_are_marked_and_every_label_and_line_is_distinct(site, console):
    params = {"model": MODELS, "lr": [0.0001, 0.001, 0.01, 1], "seed": [SEED]}
    plan = {"params": params, "metric": {"name": "loss", "goal": "min"}, "parallel": 12}
    sweep = site.submit(TRAIN, name="instruction-tuning-on-the-filtered-multilingual-corpus", sweep=plan)
    trials = finished(sweep)["jobs"]
    page = console.open(f"/jobs/{sweep.id}")
    rows, legend = trial_rows(page), page.locator("figcaption > span")

    expect(page.get_by_text("11 succeeded, 1 failed; 1 diverged in all", exact=True)).to_be_visible()
    expect(rows.locator("td:nth-child(2)")).to_have_text([*map(str, range(1, 11)), *"\N{EN DASH}" * 2])
    scores = rows.locator("td:nth-child(4)")
    expect(scores).to_contain_text(
        ["0.9999002", "0.9999003", "0.9999004", "1e+35", "0.5 unfinished", "diverged"]
    )
    assert len(set(rows.get_by_role("link").all_inner_texts())) == 12
    expect(rows.get_by_role("cell", name=str(SEED), exact=True)).to_have_count(12)
    models = page.get_by_role("group", name="model").locator("span")
    expect(models).to_have_text(["…3.1-8B-Instruct", "…3.1-70B-Instruct", "…3.1-405B-Instruct"])
    expect(page.get_by_role("group", name="loss").locator("span")).to_contain_text(
        ["0.999902", "0.99991", "1e+35", "1 diverged", "1 failed"]
    )

    keys = rows.locator(".line-key path")
    expect(legend).to_have_count(8)
    first = looks_of(keys)
    for at in range(8, 12):
        rows.nth(at).get_by_role("checkbox").press("Space")
    expect(legend).to_have_count(12)
    looks = looks_of(keys)
    assert looks[:8] == first
    assert len({tuple(look) for look in looks}) == 12
    assert looks_of(legend.locator(".line-key path")) == looks
    expect(legend.locator("em")).to_have_text(["failed", "diverged"])
    expect(page.get_by_text("10 points are off the scale")).to_be_visible()
    expect(page.get_by_text("10 points are NaN or infinite")).to_be_visible()
    console.look("sweep-extremes")

    rows.first.get_by_role("checkbox").press("Space")
    expect(legend).to_have_count(11)
    assert looks_of(keys) == looks[1:]
    ids = ",".join(trial["id"] for trial in trials[1:])
    expect(console.link("Compare 11 trials")).to_have_attribute("href", f"/console/compare?jobs={ids}")

    page.get_by_role("slider", name="Smoothing").fill("0.6")
    page.get_by_role("img", name="loss by step").press("ArrowDown")
    expect(page.locator(".pointed .lit")).to_contain_text("(0.9999003)")
    console.look("sweep-readout")

    page.get_by_role("slider", name="Bottom of the range of loss").press("End")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("failed")


def test_a_range_keeps_its_values_as_trials_come_in(site, console):
    gate = site.gate()
    # The first four trials wait, and the rest come at both ends of each axis and between its values.
    params = {"model": ["b", "d", "a", "c"], "seed": [SEED + 1, SEED + 2]}
    plan = {"params": params, "metric": {"name": "loss", "goal": "min"}, "parallel": 4}
    sweep = site.submit(
        gate.wait + "; echo ::metric loss=1 ${{ params.model }}=${{ params.seed }}", sweep=plan
    )
    sampled = {"params": {"lr": {"min": 1e-8, "max": 1, "log": True}}, "method": "random", "max_trials": 10}
    search = site.submit(gate.wait + "; echo ${{ params.lr }}", sweep=sampled | {"parallel": 3})
    page, other = console.open(f"/jobs/{sweep.id}"), console.page.context.new_page()
    other.goto(page.url.replace(sweep.id, search.id))
    rows, chosen = trial_rows(page), page.get_by_role("list", name="Selected ranges").get_by_role("listitem")

    expect(rows).to_have_count(4)
    first = looks_of(rows.locator(".line-key path"))
    page.get_by_role("slider", name="Top of the range of model").press("ArrowDown")
    for key in ("Tab", "Tab", "Tab", "ArrowUp"):
        page.keyboard.press(key)
    expect(chosen).to_have_text(["model: b", f"seed: {SEED + 2}"])
    expect(rows).to_have_count(1)

    expect(trial_rows(other)).to_have_count(3)
    axis = other.get_by_role("group", name="lr")
    axis.drag_to(axis, source_position={"x": 12, "y": 10}, target_position={"x": 12, "y": 220})
    words = other.get_by_role("list", name="Selected ranges").inner_text()
    least, most = map(float, words.removeprefix("lr: ").split(" to "))

    gate.open()
    within = [trial for trial in finished(search)["jobs"] if least <= trial["params"]["lr"] <= most]
    expect(other.get_by_text("10 succeeded", exact=True)).to_be_visible()
    expect(other.get_by_role("list", name="Selected ranges")).to_have_text(words)
    expect(trial_rows(other).get_by_role("link")).to_have_text([trial["name"] for trial in within])

    expect(page.get_by_text("8 succeeded", exact=True)).to_be_visible()
    expect(chosen).to_have_text(["model: b", f"seed: {SEED + 2}"])
    expect(rows).to_have_text([re.compile(f"b{SEED + 2}")])
    console.look("sweep-ranges")
    console.button("Clear the ranges").press("Enter")
    expect(rows).to_have_count(8)
    assert looks_of(rows.locator(".line-key path"))[:4] == first


def test_a_reused_sweep_shows_its_originals_trials_and_long_names_in_a_graph_differ(site, console):
    plan = {"params": {"lr": [0.25]}, "metric": {"name": "loss", "goal": "min"}}
    jobs = {"tune": {"command": "echo ::metric loss=${{ params.lr }}", "sweep": plan}}
    for language in ("english", "german"):
        jobs[f"evaluate-on-the-holdout-in-{language}"] = {"needs": ["tune"], "command": "false"}
    workflow = site.submit(jobs=jobs)
    finished(workflow, "failed")
    page = console.open(f"/jobs/{workflow.id}")
    graph = page.get_by_role("group", name="The workflow's graph")
    expect(graph.locator("strong")).to_have_text(["tune", "…in-english", "…in-german"])
    console.act("Rerun", "Rerun")
    graph.get_by_role("link", name="reused").click()
    expect(page.get_by_text("This sweep did not run again")).to_be_visible()
    expect(page.locator(".figures .amount")).to_have_text(["0.25", "0.25", "1"])
    console.look("sweep-reused")


def test_a_trial_that_was_stopped_early_keeps_its_place_among_the_scores(site, console):
    train = """x=${{ params.x }}; for n in 1 2 3; do echo ::metric step=$n loss=$x; done
    [ $x = 1 ] || sleep 600; echo ::metric step=4 loss=$x"""
    plan = {"params": {"x": [1, 5]}, "metric": {"name": "loss", "goal": "min"}, "early_stopping": True}
    page = console.open(f"/jobs/{site.run(train, sweep=plan | {'parallel': 1}).id}")
    expect(page.get_by_text("1 succeeded, 1 stopped early", exact=True)).to_be_visible()
    expect(page.get_by_role("group", name="loss").locator("span")).to_have_text([*"12345"])
