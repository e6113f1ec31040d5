import type { Query } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { api, openSocket, queries, sleep } from "./client";

const SHORTEST_GAP = 200;
const RECONNECT_AFTER = 700;
/** The server speaks at least every ten seconds. */
const LONGEST_SILENCE = 25_000;

const isOutdated = new WeakMap<Query, boolean>();

/** One request at a time, with a rest as long as it took, so that a busy server is not made busier. */
async function refresh(query: Query) {
  const isUnderWay = isOutdated.has(query);
  isOutdated.set(query, true);
  if (isUnderWay) return;
  while (isOutdated.get(query)) {
    // An answer that is on its way may be from before the change.
    await query.promise?.catch(() => null);
    isOutdated.set(query, false);
    const began = performance.now();
    await queries.refetchQueries({ predicate: (each) => each === query, type: "active" });
    await sleep(Math.max(SHORTEST_GAP, performance.now() - began));
  }
  isOutdated.delete(query);
}

/** Asks again for whatever is on the screen, whenever the server tells of a change. Returns whether it can. */
export function useLiveUpdates() {
  const [isConnected, setConnected] = useState(true);
  useEffect(() => {
    let socket: WebSocket;
    let timer: number;
    const hangUp = () => {
      clearTimeout(timer);
      socket.onclose = socket.onmessage = null;
      socket.close();
    };
    const lost = () => {
      hangUp();
      setConnected(false);
      // A page cannot read why a WebSocket was refused, and it may be that the sign-in has ended.
      void queries.refetchQueries({ queryKey: api.queryOptions("get", "/me").queryKey });
      timer = setTimeout(connect, RECONNECT_AFTER);
    };
    const connect = () => {
      socket = openSocket("/changes");
      socket.onclose = lost;
      socket.onmessage = () => {
        clearTimeout(timer);
        timer = setTimeout(lost, LONGEST_SILENCE);
        setConnected(true);
        // A hidden tab catches up when it is shown.
        if (!document.hidden)
          queries.getQueryCache().findAll({ type: "active", stale: true }).forEach(refresh);
      };
    };
    connect();
    return hangUp;
  }, []);
  return isConnected;
}
