import type { KeyboardEvent } from "react";

import type { Extent } from "../scale";

export interface View {
  /** Where the keyboard has put the cursor. */
  x?: number;
  zoom?: Extent;
  /** The index of the curve that stands out. */
  lit?: number;
}

export const KEYS = "← → read, ↑ ↓ pick a line, + − zoom, 0 reset";

/** Returns the view after a key, or nothing if the key is not the chart's. `xs` are in rising order. */
export function afterKey(event: KeyboardEvent, view: View, xs: number[], curves: number): View | undefined {
  const [first, last] = [xs[0], xs.at(-1)];
  if (first === undefined || last === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
  const { x = last, zoom: [from, to] = [first, last], lit } = view;
  const index = xs.findLastIndex((each) => each <= x);
  const stride = event.shiftKey ? Math.ceil(xs.filter((each) => each >= from && each <= to).length / 10) : 1;

  const window = (start: number, width: number): Extent | undefined => {
    const left = Math.max(first, Math.min(start, last - width));
    return width < last - first ? [left, left + width] : undefined;
  };
  const move = (next: number) => {
    const at = xs[Math.max(0, Math.min(xs.length - 1, next))] ?? x;
    const isShown = at >= from && at <= to;
    return { lit, x: at, zoom: isShown ? view.zoom : window(at < from ? at : at - (to - from), to - from) };
  };
  const magnify = (times: number) => {
    const zoom = window(x - (to - from) / times / 2, (to - from) / times);
    const isTooNear = zoom && times > 1 && xs.filter((each) => each >= zoom[0] && each <= zoom[1]).length < 2;
    return isTooNear ? view : { lit, x, zoom };
  };
  const pick = (by: number) => {
    const next = ((lit ?? curves) + by + curves + 1) % (curves + 1);
    return { ...view, x, lit: next < curves ? next : undefined };
  };

  switch (event.key) {
    case "ArrowLeft":
      return move(index - stride);
    case "ArrowRight":
      return move(index + stride);
    case "Home":
      return move(0);
    case "End":
      return move(Infinity);
    case "ArrowUp":
      return pick(-1);
    case "ArrowDown":
      return pick(1);
    case "+":
    case "=":
      return magnify(2);
    case "-":
      return magnify(0.5);
    case "0":
    case "Escape":
      return { x };
  }
}
