import type { CSSProperties } from "react";

export interface Line {
  id: number;
  task: string;
  spans: { text: string; style: CSSProperties }[];
}

const LONGEST_LINE = 10_000;
/** How far up a program can move to draw again, as several progress bars do. */
const ROWS = 50;
/* eslint-disable no-control-regex */
const TOKEN =
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]|([^\x00-\x08\x0a-\x1f]+)|[^]/g;
const UNFINISHED = /\x1b(\[[0-?]{0,60})?$/;
/* eslint-enable no-control-regex */

let lastId = 0;

/** One task's output as a terminal would show it: in colour, and with each progress bar as it last stood. */
export class Screen {
  private decoder = new TextDecoder();
  private unfinished = "";
  private style: CSSProperties = {};
  private rows: Line[] = [];
  private row = 0;
  private isAtStart = true;

  /** It adds to `lines`, which several screens may share. A line that changes gets new `spans`. */
  constructor(
    private task: string,
    private lines: Line[],
  ) {}

  write(data: Uint8Array) {
    const text = this.unfinished + this.decoder.decode(data, { stream: true });
    this.unfinished = UNFINISHED.exec(text.slice(-64))?.[0] ?? "";
    for (const [token, numbers = "", command, plain] of text
      .slice(0, text.length - this.unfinished.length)
      .matchAll(TOKEN)) {
      if (plain) this.print(plain);
      else if (token === "\n") this.endLine();
      else if (token === "\r" || command === "G") this.isAtStart = true;
      else if (token === "\b") this.rubOut();
      else if (command === "A" || command === "F")
        this.moveTo(Math.max(0, this.row - (Number(numbers) || 1)));
      else if (command === "K" && (this.isAtStart || numbers === "2")) this.line().spans = [];
      else if (command === "m") this.style = restyled(this.style, numbers.split(/[;:]/).map(Number));
    }
  }

  private line() {
    let line = this.rows[this.row];
    if (!line) {
      line = { id: ++lastId, task: this.task, spans: [] };
      this.lines.push(line);
      this.rows = [...this.rows.slice(-ROWS), line];
      this.row = this.rows.length - 1;
    }
    return line;
  }

  private endLine() {
    // An empty line comes to be only now.
    this.line();
    this.moveTo(this.row + 1);
  }

  private moveTo(row: number) {
    this.row = row;
    this.isAtStart = true;
  }

  private print(text: string) {
    const line = this.line();
    const before = this.isAtStart ? [] : line.spans;
    const room = LONGEST_LINE - before.reduce((length, span) => length + span.text.length, 0);
    if (room >= 0)
      line.spans = [
        ...before,
        { text: text.length > room ? `${text.slice(0, room)}…` : text, style: this.style },
      ];
    this.isAtStart = false;
  }

  private rubOut() {
    const line = this.line();
    const last = line.spans.at(-1);
    if (last)
      line.spans = [...line.spans.slice(0, -1), { ...last, text: last.text.slice(0, -1) }].filter(
        (span) => span.text,
      );
  }
}

export function linesOf(text: string | Uint8Array) {
  const lines: Line[] = [];
  new Screen("", lines).write(typeof text === "string" ? new TextEncoder().encode(text) : text);
  return lines;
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
