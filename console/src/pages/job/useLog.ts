import { useEffect, useState } from "react";

import { ApiError, http, sleep } from "@/api/client";

import { type Line, Screen } from "./screen";

export interface LogSource {
  job: string;
  site?: string;
  task?: string;
  attempt?: number;
}

interface Log {
  lines: Line[];
  hasEarlier: boolean;
  isDone: boolean;
  error?: ApiError;
}

const BYTES_A_LINE = 500;
const LEAST_LINES = 20;
const SHORTEST_GAP = 100;
/** A task can print faster than a page can show. After this many full pages too many, it skips to the end. */
const MOST_BEHIND = 4;

const untilVisible = () =>
  document.hidden &&
  new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));

/** Follows a log from about `length` lines before its end, which `tasks` tasks share. Null until it has some. */
export function useLog({ job, site, task, attempt }: LogSource, tasks: number, length: number) {
  const [log, setLog] = useState<Log | null>(null);
  useEffect(() => {
    const stop = new AbortController();
    const tail = Math.max(LEAST_LINES, Math.ceil(length / tasks));

    async function read(cursor?: string) {
      const query = { task, attempt, tail, cursor, wait: cursor ? 5 : 0 };
      const { data } = await (site
        ? http.GET("/jobs/{job}/sites/{site}/logs", {
            params: { path: { job, site }, query },
            signal: stop.signal,
          })
        : http.GET("/jobs/{job}/logs", {
            params: { path: { job }, query: { ...query, tail_bytes: tail * BYTES_A_LINE } },
            signal: stop.signal,
          }));
      return data as NonNullable<typeof data>;
    }

    /** Returns whether it has come to the log's end for good. */
    async function follow() {
      const [lines, screens] = [[] as Line[], new Map<string, Screen>()];
      let [cursor, hasEarlier, behind] = [undefined as string | undefined, false, 0];
      while (behind < MOST_BEHIND + (tail * tasks * BYTES_A_LINE) / 2 ** 20) {
        try {
          const page = await read(cursor);
          for (const chunk of page.chunks) {
            const key = `${chunk.attempt} ${chunk.task}`;
            const screen = screens.get(key) ?? new Screen(chunk.task, lines);
            hasEarlier ||= !screens.has(key) && chunk.offset > 0;
            screens.set(key, screen);
            screen.write(Uint8Array.from(atob(chunk.data), (byte) => byte.charCodeAt(0)));
          }
          hasEarlier =
            lines.splice(0, lines.length - Math.max(3 * length, tail * tasks)).length > 0 || hasEarlier;
          [cursor, behind] = [page.cursor, page.more ? behind + 1 : 0];
          if (!stop.signal.aborted) setLog({ lines: [...lines], hasEarlier, isDone: page.done });
          if (page.done) return true;
          await sleep(SHORTEST_GAP);
        } catch (error) {
          if (stop.signal.aborted) return true;
          if (error instanceof ApiError && error.status >= 400 && error.status < 500) {
            setLog({ lines, hasEarlier, isDone: true, error });
            return true;
          }
          await sleep(1000);
        }
        // A browser has few connections for one server, so hidden tabs hold none.
        await untilVisible();
      }
      return false;
    }

    void (async () => {
      while (!(await follow()));
    })();
    return () => stop.abort();
  }, [job, site, task, attempt, tasks, length]);
  return log;
}
