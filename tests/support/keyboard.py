"""The console as someone has it who uses no pointer."""

from playwright.sync_api import expect

_MOST_STOPS = 300
# It notes each stop as Tab reaches it, so that a walk takes one call for each key.
_WATCH = """() => {
    const name = element => element.cloneNode().outerHTML.slice(0, 150) + element.textContent.slice(0, 40);
    const scope = () => document.querySelector("dialog[open]") ?? document.body;
    const controls = () => [...scope().querySelectorAll("*")].filter(element => {
        if (!element.checkVisibility({visibilityProperty: true})) return false;
        if (element.matches(":disabled")) return false;
        if (element.matches("a[href], button, input, select, textarea, summary, [tabindex='0']")) return true;
        // What only looks as if it can be clicked is a control too, and one that Tab misses.
        const isPointed = each => getComputedStyle(each).cursor === "pointer";
        return isPointed(element) && !isPointed(element.parentElement)
            && !element.matches("label, [role=option]") && !element.querySelector("a, button, input");
    });
    const isOutlined = element => element && (
        [null, "::after"].some(part => getComputedStyle(element, part).outlineStyle !== "none")
        || isOutlined(element.parentElement));
    const isOnScreen = element => [...(element.closest(".xterm") ?? element).getClientRects()].some(box =>
        box.right > 0 && box.bottom > 0 && box.left < innerWidth && box.top < innerHeight);
    const [before, reached, faults] = [controls(), new Set(), []];
    window.walk = {
        note() {
            const at = document.activeElement;
            // The focus is on the body while it passes through the browser's own controls.
            if (at === document.body) return false;
            if (reached.has(at) && at !== this.last) return true;
            if (!isOutlined(at)) faults.push(`no outline: ${name(at)}`);
            if (!isOnScreen(at)) faults.push(`off the screen: ${name(at)}`);
            reached.add(this.last = at);
            return false;
        },
        faults: () => [
            ...faults,
            ...controls().filter(each => before.includes(each) && !reached.has(each))
                .map(each => `not reached: ${name(each)}`),
        ],
    };
}"""


class Keyboard:
    def __init__(self, console):
        self.console, self.page = console, console.page
        self.press, self.type = self.page.keyboard.press, self.page.keyboard.type

    def reach(self, control):
        """Presses Tab, or Shift+Tab if that is the way, until the control has the focus."""
        way = """control => control === document.activeElement ? null
            : control.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING
            ? "Shift+Tab" : "Tab" """
        for _ in range(_MOST_STOPS):
            if not (key := control.evaluate(way)):
                return
            self.press(key)
        raise AssertionError(f"Tab does not reach {control}")

    def use(self, control, key="Enter"):
        """A name stands for the button of that name."""
        control = self.console.button(control) if isinstance(control, str) else control
        expect(control).to_be_enabled()
        self.reach(control)
        self.press(key)

    def follow(self, name):
        self.use(self.console.link(name).last)

    def write(self, field, text):
        self.use(field, "ControlOrMeta+a")
        self.type(text)

    def send(self, action, **fields):
        """Fills in the open dialog's fields by their labels, sends it, and waits for it to close."""
        dialog = self.page.get_by_role("dialog")
        for label, text in fields.items():
            self.write(dialog.get_by_label(label.capitalize(), exact=True), text)
        self.use(action)
        dialog.wait_for(state="detached")
        self.keeps_its_place()

    def keeps_its_place(self):
        expect(self.page.locator("main:focus, main :focus")).to_have_count(1)

    def walk(self, landmark):
        """Once the landmark shows, goes round the page or the open dialog with Tab.

        Fails if the focus was lost on the way here, or is trapped, unseen, or misses a control.
        """
        expect(landmark.first).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)
        self.keeps_its_place()
        faults = []

        def is_faultless():
            faults[:] = self._go_round()
            return not faults

        # A live update can move a control during a round, but a real fault shows in every round.
        assert any(is_faultless() for _ in range(3)), f"{self.page.url}:\n" + "\n".join(faults)

    def _go_round(self):
        self.page.evaluate(_WATCH)
        for _ in range(_MOST_STOPS):
            self.press("Tab")
            if self.page.evaluate("walk.note()"):
                return self.page.evaluate("walk.faults()")
        return [f"a trap: {self.page.evaluate('document.activeElement.outerHTML')[:200]}"]
