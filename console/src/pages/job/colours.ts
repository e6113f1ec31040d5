import type { CSSProperties } from "react";

export interface Span {
  text: string;
  style: CSSProperties;
}

// eslint-disable-next-line no-control-regex
const COLOUR = /\x1b\[([0-9;:]*)m/;

/** Splits a line at the codes for its colours. */
export function spansOf(line: string) {
  const spans: Span[] = [];
  let style: CSSProperties = {};
  line.split(COLOUR).forEach((part, at) => {
    if (at % 2) style = restyled(style, part.split(/[;:]/).map(Number));
    else if (part) spans.push({ text: part, style });
  });
  return spans;
}

const NAMED = ["muted", "bad", "good", "warn", "info", "magenta", "cyan", "text"].map(
  (name) => `var(--${name})`,
);
const EFFECTS: Record<number, CSSProperties> = {
  1: { fontWeight: 700 },
  2: { color: NAMED[0] },
  3: { fontStyle: "italic" },
  4: { textDecoration: "underline" },
  22: { fontWeight: undefined },
  23: { fontStyle: undefined },
  24: { textDecoration: undefined },
  39: { color: undefined },
  49: { background: undefined },
};

function restyled(style: CSSProperties, codes: number[]) {
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const [tens, ones] = [Math.floor(code / 10), code % 10];
    if (code === 0) style = {};
    else if (EFFECTS[code]) style = { ...style, ...EFFECTS[code] };
    else if (tens === 3 || tens === 9) style = { ...style, color: NAMED[ones] ?? mixed(codes) };
    else if (tens === 4 || tens === 10)
      style = { ...style, background: `color-mix(in srgb, ${NAMED[ones] ?? mixed(codes)} 14%, transparent)` };
  }
  return style;
}

/** Takes a colour of 256, or of red, green and blue, from `codes`. Its lightness is made to suit the theme. */
function mixed(codes: number[]) {
  let parts = codes.splice(0, codes.shift() === 5 ? 1 : 3);
  if (parts.length === 1) {
    const [index = 0] = parts;
    if (index < 16 || index > 231) return index < 16 ? NAMED[index % 8] : NAMED[0];
    parts = [36, 6, 1].map((step) => (Math.floor((index - 16) / step) % 6) * 51);
  }
  const from = `from rgb(${parts.join(" ")})`;
  return `light-dark(oklch(${from} min(l, 0.48) c h), oklch(${from} max(l, 0.75) c h))`;
}
