import { ApiError } from "@/api/client";

import { type LogSource, type LogWindow, nameOf, type Place, readWindow } from "./logRequests";

const [SHORTEST_GAP, LONGEST_GAP] = [250, 1500];
const MOST_STALLS = 3;
/** A jump shows its line this far down the box. */
const [MIDDLE, LOW] = [0.4, 0.8];

interface Listener {
  /** It must have put the lines into the box by the time that it returns. */
  show(window: LogWindow, chosen?: string): void;
  fail(error: ApiError): void;
  follow(isFollowing: boolean): void;
  /** Both are shares: of the way through the log, and of the log that is in view. */
  move(position: number, extent: number): void;
}

type Jump = Place & { height: number };

/**
 * Keeps a few hundred lines in a box that scrolls, and exchanges them as the reader nears either edge.
 * The lines in view keep their place on the screen, so neither the box nor memory grows with the log.
 */
export class LogReader {
  private window?: LogWindow;
  private isFollowing = true;
  private jump?: Jump;
  private chosen?: string;
  /** The lines in view, with their distances from the box's top. */
  private inView: { name: string; at: number; top: number }[] = [];
  private lastTop = 0;
  private boxTop = 0;
  private lastSpan = 0;
  private stalls = 0;
  private isWanted = false;
  private wake = () => {};
  private stopped = new AbortController();

  constructor(
    private source: LogSource,
    private box: HTMLElement,
    private listener: Listener,
  ) {}

  async start() {
    let gap = SHORTEST_GAP;
    while (!this.stopped.signal.aborted) {
      const [began, size] = [performance.now(), this.window?.size];
      this.isWanted = false;
      try {
        await this.load();
        gap = this.window?.size === size || this.window?.has_later ? gap * 1.3 : SHORTEST_GAP;
      } catch (error) {
        if (this.stopped.signal.aborted) return;
        const isRefused = error instanceof ApiError && error.status >= 400 && error.status < 500;
        if (error instanceof ApiError && (isRefused || !this.window)) this.listener.fail(error);
        if (isRefused && error.status !== 429) return;
        await this.rest(LONGEST_GAP);
        continue;
      }
      if (this.isWanted) continue;
      // A log that is slow to read is read less often, so that a busy server is not made busier.
      gap = Math.max(Math.min(gap, LONGEST_GAP), 2 * (performance.now() - began));
      await this.rest(this.isFilling() ? SHORTEST_GAP : this.window?.done ? undefined : gap);
    }
  }

  stop() {
    this.stopped.abort();
    this.wake();
  }

  follow(isFollowing: boolean) {
    if (isFollowing === this.isFollowing) return;
    this.listener.follow((this.isFollowing = isFollowing));
    if (!isFollowing) return;
    this.jump = undefined;
    this.restore();
    this.reload();
  }

  goToLine(line: string) {
    this.jumpTo({ line, height: line.endsWith(":end") ? LOW : MIDDLE });
  }

  goToShare(share: number) {
    const { window, box } = this;
    if (!window) return;
    if (share >= 1) this.follow(true);
    else if (window.has_earlier || window.has_later)
      this.jumpTo({ offset: Math.floor(share * window.size), height: share });
    else box.scrollTop = share * (box.scrollHeight - box.clientHeight);
  }

  scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.box;
    if (scrollTop === this.lastTop) return;
    const isAtEnd = scrollHeight - scrollTop - clientHeight < 4;
    const isDown = scrollTop > this.lastTop;
    if (!isDown && !isAtEnd) this.follow(false);
    if (isDown && isAtEnd && !this.window?.has_later && !this.jump) this.follow(true);
    this.remember();
  }

  /** Puts the lines in view back where they were, after the box or its lines have changed. */
  restore() {
    const names = this.window?.lines.map(nameOf) ?? [];
    const kept = this.inView.find(({ name }) => names.includes(name));
    if (this.isFollowing) this.box.scrollTop = this.box.scrollHeight;
    else if (kept) this.place(names.indexOf(kept.name), kept.top + this.boxTop - this.topOfBox());
    this.remember();
  }

  /** A window that ran out of time is asked for again, for as long as that gets further. */
  private isFilling() {
    const span = this.window?.partial ? this.window.stop - this.window.start : 0;
    this.stalls = span > this.lastSpan || !span ? 0 : this.stalls + 1;
    this.lastSpan = span;
    return !!this.window?.partial && this.stalls < MOST_STALLS;
  }

  private jumpTo(jump: Jump) {
    this.follow(false);
    this.jump = jump;
    this.reload();
  }

  private async load() {
    const [jump, wasFollowing] = [this.jump, this.isFollowing];
    const line = jump ? jump.line : wasFollowing ? undefined : this.middle()?.name;
    const window = await readWindow(this.source, { line, offset: jump?.offset }, this.stopped.signal);
    if (this.stopped.signal.aborted) return;
    this.scrolled();
    if (this.isFollowing && window.has_later && !wasFollowing) return this.reload();
    if (jump && !this.isFollowing) return this.land(jump, window);

    const names = new Set(window.lines.map(nameOf));
    const asked = this.inView.find(({ name }) => name === line);
    const isLost = !this.isFollowing && !this.inView.some(({ name }) => names.has(name));
    // The reader has scrolled elsewhere meanwhile.
    if (isLost && !asked && this.inView.length) return this.reload();
    this.listener.show((this.window = window), this.chosen);
    // A line that was drawn again has a new name, and is the first after its old one.
    if (isLost && asked) this.place(window.index, asked.top);
    this.restore();
  }

  private land(jump: Jump, window: LogWindow) {
    const isAnEnd = jump.line?.endsWith(":end");
    const index = isAnEnd
      ? window.lines.findLastIndex(({ task }) => jump.line === `${task}:end`)
      : window.index;
    const line = window.lines[index];
    if (jump.line) this.chosen = line && nameOf(line);
    if (jump === this.jump && !(window.partial && !line)) this.jump = undefined;
    this.listener.show((this.window = window), this.chosen);
    this.place(index < 0 ? window.index : index, jump.height * this.box.clientHeight);
    if (jump.offset === 0) this.box.scrollTop = 0;
    // A match may lie far down a line that is taller than the box, or far to its right.
    const mark = jump.line && this.rows()[index]?.querySelector("mark");
    if (mark) {
      const [inner, outer] = [mark.getBoundingClientRect(), this.box.getBoundingClientRect()];
      if (inner.bottom > outer.bottom) this.box.scrollTop += inner.top - outer.top - outer.height * MIDDLE;
      if (inner.right > outer.right || inner.left < outer.left)
        this.box.scrollLeft += inner.left - outer.left - outer.width * MIDDLE;
    }
    this.remember();
  }

  private place(index: number, top: number) {
    const row = this.rows()[index];
    this.box.scrollTop = row ? row.offsetTop - top : this.box.scrollHeight;
  }

  private remember() {
    const { window, box } = this;
    if (!window) return;
    const { scrollTop, scrollHeight, clientHeight } = box;
    const rows = this.rows();
    [this.lastTop, this.boxTop] = [scrollTop, this.topOfBox()];
    this.inView = window.lines.flatMap((line, at) => {
      const top = (rows[at]?.offsetTop ?? Infinity) - scrollTop;
      const isSeen = top < clientHeight && top + (rows[at]?.offsetHeight ?? 0) > 0;
      return isSeen ? [{ name: nameOf(line), at, top }] : [];
    });

    const loaded = window.size ? (window.stop - window.start) / window.size : 1;
    const within = scrollTop / Math.max(1, scrollHeight - clientHeight);
    this.listener.move(
      window.start / (window.size || 1) + loaded * within,
      (loaded * clientHeight) / scrollHeight,
    );

    const at = this.middle()?.at ?? window.index;
    const isNearEdge =
      (window.has_earlier && at < window.index / 2) ||
      (window.has_later && at > (window.index + window.lines.length) / 2);
    if (isNearEdge && !this.isFollowing) this.reload();
  }

  private middle() {
    return this.inView[this.inView.length >> 1];
  }

  /** A notice above the log moves the box, as when the job fails. */
  private topOfBox() {
    return this.box.getBoundingClientRect().top + scrollY;
  }

  private rows() {
    return this.box.getElementsByTagName("p");
  }

  private reload() {
    this.isWanted = true;
    this.wake();
  }

  /** With no time given, it waits until more lines are wanted. A hidden tab asks for nothing. */
  private async rest(milliseconds?: number) {
    await new Promise<void>((done) => {
      this.wake = done;
      if (milliseconds) setTimeout(done, milliseconds);
    });
    if (document.hidden)
      await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
  }
}
