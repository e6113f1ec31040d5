import { useEffect, useState } from "react";

import { type LogMatch, type LogSource, readMatches } from "./logRequests";

const MOST_MATCHES = 1000;

interface Progress {
  matches: LogMatch[];
  /** The share of the log that has been searched. */
  share: number;
  isSearching: boolean;
  next?: string;
  error?: Error;
}

const BEGUN: Progress = { matches: [], share: 0, isSearching: true };

/** Searches the log a piece at a time, and pauses once it has a list's worth of matches. */
export function useMatches({ job, site, task, attempt }: LogSource, text: string) {
  const [from, setFrom] = useState<{ cursor?: string; skipped: number }>({ skipped: 0 });
  const [progress, setProgress] = useState(BEGUN);
  useEffect(() => {
    const stop = new AbortController();
    async function search() {
      let [matches, next] = [[] as LogMatch[], from.cursor];
      for (let isSearching = true; isSearching;) {
        const wanted = { text, cursor: next, limit: MOST_MATCHES - matches.length };
        const page = await readMatches({ job, site, task, attempt }, wanted, stop.signal);
        if (page.matches.length) matches = [...matches, ...page.matches].sort((a, b) => a.order - b.order);
        next = page.next ?? undefined;
        isSearching = !!next && matches.length < MOST_MATCHES;
        setProgress({ matches, next, isSearching, share: page.searched / (page.size || 1) });
      }
    }
    search().catch((error: Error) => {
      if (!stop.signal.aborted) setProgress((sofar) => ({ ...sofar, isSearching: false, error }));
    });
    return () => stop.abort();
  }, [job, site, task, attempt, text, from]);

  const restart = (cursor: string | undefined, skipped: number) => {
    setProgress(BEGUN);
    setFrom({ cursor, skipped });
  };
  return {
    ...progress,
    skipped: from.skipped,
    again: () => restart(undefined, 0),
    goOn: () => restart(progress.next, from.skipped + progress.matches.length),
  };
}
