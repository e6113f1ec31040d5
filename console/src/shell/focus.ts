/** Keeps the keyboard's place, which a browser forgets when the focused element leaves the page. */

const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex='0']";

const focusPage = () => document.getElementById("main")?.focus({ preventScroll: true });

/** The control that follows the place, or else the last before it, in the smallest part of the page that has one. */
function nearestTo(place: Range) {
  for (
    let part = place.startContainer as Element | null;
    part?.closest("#main *");
    part = part.parentElement
  ) {
    const controls = [...part.querySelectorAll<HTMLElement>(CONTROLS)].filter(
      (control) => !control.matches(":disabled") && control.checkVisibility(),
    );
    const nearest = controls.find((control) => place.comparePoint(control, 0) >= 0) ?? controls.at(-1);
    if (nearest) return nearest;
  }
}

export function keepFocus() {
  // When the element that a range is in is removed, the range moves to where that was.
  const place = new Range();
  let last: { element: Element; path: string } | undefined;
  addEventListener("focusin", ({ target }) => {
    if (!(target instanceof Element)) return;
    last = { element: target, path: location.pathname };
    place.setStart(target, 0);
    place.collapse(true);
  });
  addEventListener("pointerdown", ({ target }) => {
    if (!last?.element.contains(target as Node)) last = undefined;
  });
  new MutationObserver(() => {
    if (!last || last.element.isConnected || document.activeElement !== document.body) return;
    const nearest = last.path === location.pathname && nearestTo(place);
    // A live update must not scroll the page from under its reader.
    if (nearest) nearest.focus({ preventScroll: true });
    else focusPage();
  }).observe(document.body, { childList: true, subtree: true });
  // After a link in the sidebar, Tab goes on in the page that it opened.
  addEventListener("pushState", () => document.activeElement?.closest(".sidebar") && focusPage());
}
