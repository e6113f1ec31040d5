"""The charts of a job's metrics, with extreme values and with the keyboard alone."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.site import finished

pytestmark = pytest.mark.slow

REPORT = """awk 'BEGIN {
    for (step = 1; step <= 40; step++) {
        loss = step == 20 ? 1e35 : step == 30 ? "nan" : 1 + step % 2
        printf "::metric step=%d loss=%s accuracy=%.8f huge=%s tiny=%s flat=3 signed=%d\\n", step, loss,
            0.99999 + step / 1e7, (step % 2 ? "" : "-") "1.7e308", step "e-300", step - 3
    }
}'"""

# A canvas keeps no text, so this notes the labels of the last drawing's vertical axis.
NOTE_TICKS = """
const {fillText, clearRect} = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
    clearRect(...given) { this.canvas.dataset.ticks = ""; clearRect.apply(this, given); },
    fillText(text, ...given) {
        if (this.textAlign === "right") this.canvas.dataset.ticks += `${text} `;
        fillText.call(this, text, ...given);
    },
});"""


def test_a_chart_stays_readable_with_extreme_values_and_works_by_keyboard(site, console):
    job = site.submit(REPORT, name="extremes")
    finished(job)
    console.page.add_init_script(NOTE_TICKS)
    page = console.open(f"/jobs/{job.id}")
    console.link("Metrics").click()
    loss, accuracy = (page.get_by_role("img", name=f"Chart of {name}") for name in ("loss", "accuracy"))
    readout = page.locator(".pointed")

    def has_ticks(chart, pattern):
        expect(chart.locator("canvas")).to_have_attribute("data-ticks", re.compile(f"^{pattern} $"))

    has_ticks(accuracy, "0.99999 0.999991 0.999992 0.999993 0.999994")
    has_ticks(loss, "1 1.2 1.4 1.6 1.8 2")
    expect(page.get_by_text("1 point is off the scale")).to_be_visible()
    expect(page.get_by_text("1 point is NaN or infinite")).to_be_visible()
    console.button("Show the full range").press("Enter")
    has_ticks(loss, r"0 .* 1e\+35")
    console.button("Leave outliers off the scale").press("Enter")

    accuracy.press("Home")
    expect(readout).to_contain_text(re.compile("step 1 .*0.9999901"))
    for key in ("ArrowRight", "+", "+", "+"):
        page.keyboard.press(key)
    expect(readout).to_contain_text(re.compile("step 2 .*0.9999902"))
    has_ticks(accuracy, "0.9999901 .* 0.9999905")
    page.keyboard.press("0")
    has_ticks(accuracy, "0.99999 .* 0.999994")
    accuracy.drag_to(accuracy, source_position={"x": 100, "y": 90}, target_position={"x": 160, "y": 90})
    console.button("Reset the zoom").click()
    has_ticks(accuracy, "0.99999 .* 0.999994")
    page.mouse.move(0, 0)

    page.get_by_role("slider", name="Smoothing").fill("0.5")
    loss.press("Home")
    expect(readout).to_contain_text("2 (2)")
    page.keyboard.press("ArrowRight")
    expect(readout).to_contain_text("1.333 (1)")
    for _ in range(7):
        page.keyboard.press("Shift+ArrowRight")
    expect(readout).to_contain_text(re.compile("step 30 .*NaN"))
    page.keyboard.press("End")
    expect(readout).to_contain_text("1.334 (1)")
    page.keyboard.press("Shift+ArrowLeft")
    console.look("chart-extremes")
    expect(loss.locator(".u-cursor-x")).to_have_attribute("style", re.compile(r"translate\(\d{3}px"))
    console.button("Logarithmic").click()
    expect(page.get_by_text("3 points are zero or less")).to_be_visible()
    console.look("chart-logarithmic")
