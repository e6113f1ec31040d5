import type { CSSProperties } from "react";

import { restyled, type Span } from "./colours";

export interface Line {
  id: number;
  task: string;
  spans: Span[];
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
