import "./Hint.css";

import { useEffect, useRef } from "react";

const GAP = 6;

/** An element's title, if that says more than can be seen of it. */
function hintOf(element: Element | null) {
  if (!(element instanceof HTMLElement) || !element.title || !element.matches(":focus-visible")) return;
  const isCut = [element, ...element.querySelectorAll("*")].some(
    (each) => each.scrollWidth > each.clientWidth,
  );
  return isCut || element.title !== element.textContent.trim() ? element.title : undefined;
}

/** Shows the title of the control that has the keyboard's focus, as a browser does only under the pointer. */
export function Hint() {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const hint = ref.current as HTMLElement;
    const hide = () => hint.togglePopover(false);
    const show = () => {
      const [element, text] = [document.activeElement, hintOf(document.activeElement)];
      if (!hint.togglePopover(!!text) || !element) return;
      hint.dataset.text = text;
      const { left, top, bottom, width } = element.getBoundingClientRect();
      const { offsetWidth, offsetHeight } = hint;
      const rightmost = document.documentElement.clientWidth - offsetWidth - GAP;
      hint.style.left = `${Math.max(GAP, Math.min(left + (width - offsetWidth) / 2, rightmost))}px`;
      hint.style.top = `${top > offsetHeight + GAP ? top - offsetHeight - GAP : bottom + GAP}px`;
    };
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    addEventListener("keyup", ({ key }) => /^(Tab|Arrow)/.test(key) && show(), options);
    addEventListener("scroll", () => hint.matches(":popover-open") && show(), options);
    for (const name of ["keydown", "focusin", "focusout", "pointerdown"])
      addEventListener(name, hide, options);
    return () => listening.abort();
  }, []);
  // A screen reader has the title already. As a popover, it is drawn over dialogs too.
  return <div ref={ref} className="hint" popover="manual" aria-hidden />;
}
