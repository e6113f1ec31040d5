"""Numbers that JavaScript would round, or would turn from floats into integers."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SEED = 2**63 + 1


def test_a_job_shows_its_numbers_exactly(console, site):
    params = {"seed": SEED, "scale": 1.0, "shape": [2.0, -SEED]}
    job = site.client.submit({"command": "echo ::metric loss=1e35", "params": params})
    job.wait()
    page = console.open(f"/jobs/{job.id}/overview")
    for text in (str(SEED), "1.0", f"[2.0,-{SEED}]"):
        expect(page.get_by_text(text, exact=True)).to_be_visible()
    for form in ("", "native"):
        console.open(f"/jobs/{job.id}/spec?form={form}")
        for text in (f"seed: {SEED}", "scale: 1.0", f"- -{SEED}"):
            expect(page.get_by_label("The job's spec")).to_contain_text(text)
    console.open(f"/jobs/{job.id}/metrics")
    expect(page.get_by_text("1e+35").first).to_be_visible()
