"""The web console in a browser, as a user has it."""

import os
import re
from pathlib import Path

from tests.support import needs
from tests.support.http import request
from tests.support.site import REPOSITORY
from tests.support.waiting import PATIENCE

_AXE = REPOSITORY / "console/node_modules/axe-core/axe.min.js"
_BUILT = REPOSITORY / "src/rota/api/console/built"
_FINDINGS = """async onlyColours => {
    const rules = onlyColours && {runOnly: ["color-contrast", "link-in-text-block"]};
    const found = await axe.run({resultTypes: ["violations"], preload: false, ...rules});
    return found.violations
        .filter(rule => ["serious", "critical"].includes(rule.impact))
        .flatMap(rule => rule.nodes.map(node => `${rule.id}: ${node.html}: ${node.failureSummary}`));
}"""


def require_a_build():
    if not (_BUILT.exists() and _AXE.exists()):
        needs.missing("the built console, which `make install` makes where there is npm")


class Console:
    """One browser profile. `page` is Playwright's."""

    def __init__(self, browser, site):
        self.site, self.errors, self._expected = site, [], []
        context = browser.new_context(viewport={"width": 1360, "height": 860}, reduced_motion="reduce")
        context.set_default_timeout(PATIENCE * 1000)
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(f"{error}\n{error.stack}"))
        self.page.on("console", self._note)

    def sign_in(self, person=None):
        """With a link, as the owner or as a `Person`."""
        self.page.goto(request(person or self.site, "POST", "/api/v1/login/links")[1]["url"])
        self.page.wait_for_url("**/console/jobs")
        return self

    def open(self, path):
        self.page.goto(f"{self.site.address.url}/console{path}")
        return self.page

    def button(self, name):
        """In the open dialog, if there is one."""
        within = self.page.locator("dialog[open], body:not(:has(dialog[open]))")
        return within.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def act(self, opener, action, **fields):
        """Opens a dialog, fills in its fields by their labels, with _ for a space, and sends it."""
        self.page.get_by_role("dialog").wait_for(state="detached")
        self.button(opener).click()
        return self.send(action, **fields)

    def send(self, action, **fields):
        dialog = self.page.get_by_role("dialog")
        for label, value in fields.items():
            name = re.compile(f"^{label.replace('_', '.+')}$", re.I)
            if value is True:
                dialog.get_by_role("checkbox", name=name).check()
            elif isinstance(value, list):
                dialog.get_by_role("combobox", name=name).select_option(value)
            else:
                dialog.get_by_role("textbox", name=name).or_(
                    dialog.get_by_role("spinbutton", name=name)
                ).fill(value)
        dialog.get_by_role("button", name=action, exact=True).click()
        return dialog

    def download(self, button="Download"):
        """The path of what the browser saved."""
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path()

    def expect_errors(self, pattern):
        """The browser logs each refused request, as in `status of 422`, even if the test asked for it."""
        self._expected.append(pattern)

    def look(self, name):
        """Fails on serious axe findings. With SCREENSHOTS set to a folder, saves the page in both themes."""
        self.page.locator(".loading").first.wait_for(state="detached")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(_AXE.read_text() + ";0")
        folder = os.environ.get("SCREENSHOTS")
        for theme in ("dark", "light"):
            self.page.emulate_media(color_scheme=theme)
            self.page.locator(f"html[data-theme={theme}]").wait_for()
            if folder:
                self.page.screenshot(
                    path=Path(folder, f"{name}-{theme}.png"), full_page=True, caret="initial"
                )
            findings = self.page.evaluate(_FINDINGS, theme == "dark")
            assert not findings, f"{name}, {theme}:\n" + "\n".join(findings)

    def check_for_errors(self):
        unexpected = [each for each in self.errors if not any(re.search(p, each) for p in self._expected)]
        assert not unexpected, "\n".join(unexpected)

    def _note(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} ({message.location['url']})")
