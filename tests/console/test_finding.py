"""Finding jobs in the list, by param, label, time and metric."""

import re
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.site import finished

pytestmark = pytest.mark.slow

LONG = "a-very-long-name-" * 12
LABEL = 'computer "vision", 2'


def test_looped_jobs_are_told_apart_filtered_and_sorted_by_a_metric(site, console):
    page, rows = console.page, console.page.locator("tbody tr")
    scores = {"0.1": "0.99991", "0.01": "0.99993", "0.001": "1e35", "1": "nan"}
    loop = [
        site.submit(f"sh -c 'echo ::metric score=$1' t {score} --lr {lr} --epochs 3", name="looped")
        for lr, score in scores.items()
    ]
    twins = [
        site.submit(f"true --model meta-llama/Llama-3-{size} --lr 0.01", name=LONG, labels={"team": LABEL})
        for size in ("8B", "70B")
    ]
    for job in loop + twins:
        finished(job)
    search = page.get_by_role("searchbox")
    expect(rows.filter(has_text=twins[0].id)).to_contain_text("model=meta-llama/Llama-3-8B")
    expect(rows.filter(has_text=twins[0].id).locator("p")).not_to_contain_text("lr")
    expect(rows.filter(has_text=loop[0].id).locator("p")).to_have_text("… 0.99991 lr=0.1")

    page.get_by_label("Metric").focus()
    page.get_by_label("Metric").select_option("score")
    expect(rows.filter(has_text=loop[1].id)).to_contain_text("0.99993")
    console.button("score").press("Enter")
    expect(page.locator("th[aria-sort=ascending]")).to_be_visible()
    console.look("jobs-sorted")
    search.fill("looped")
    expect(rows.locator("td.number span[title]")).to_have_text(["0.99991", "0.99993", "1e+35", "NaN"])
    console.button("score").press("Enter")
    page.reload()
    expect(rows.locator("td.number span[title]")).to_have_text(["1e+35", "0.99993", "0.99991", "NaN"])

    for typed, found in (
        ("looped lr=1e-2", [loop[1]]),
        (r'label:team="computer \"vision\", 2"', twins[::-1]),
        ("looped lr >= 0.1", [loop[0], loop[3]]),
        (f"label:team='{LABEL}' model=meta-llama/Llama-3-8B", [twins[0]]),
    ):
        search.fill(typed)
        expect(rows).to_contain_text([job.id for job in found])
        expect(rows).to_have_count(len(found))

    page.get_by_label("Submitted").select_option("Between dates")
    day = date.fromisoformat(
        page.evaluate("at => new Date(at).toLocaleDateString('sv')", twins[0].info()["submitted_at"])
    )
    page.get_by_label("Last day").fill(str(day - timedelta(1)))
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    console.look("jobs-between-dates")
    page.get_by_label("Last day").fill(str(day))
    page.get_by_label("First day").fill(str(day))
    expect(rows).to_have_count(1)
    page.get_by_label("Submitted").select_option("Last 7 days")
    search.fill("looped")
    expect(rows).to_have_count(4)
    page.get_by_label("Select all on this page").check()
    expect(console.link("Compare")).to_have_attribute("href", re.compile(f"/compare.jobs={loop[2].id},"))


def test_emptying_the_last_page_leads_to_the_one_before(site, console):
    page, rows = console.page, console.page.locator("tbody tr")
    for job in site.client.submit_many([{"command": "true", "name": f"paged-{n}"} for n in range(3)]):
        finished(job)
    console.open("/jobs?q=paged-&size=2")
    console.button("Older").click()
    page.get_by_label("Select paged-0").check()
    console.button("Remove").click()
    console.button("Remove it").click()
    expect(rows).to_contain_text(["paged-2", "paged-1"])
    assert "after=" not in page.url
