import { useState } from "react";

import { createStore } from "@/store";

import { duration } from "./words";

const clock = createStore(0);
setInterval(() => document.hidden || clock.set(Date.now()), 1000);

/** Seconds since then, anew every second. */
function useSecondsSince(at: string) {
  clock.useValue();
  return (Date.now() - Date.parse(at)) / 1000;
}

export function Ago({ at }: { at: string }) {
  const past = useSecondsSince(at);
  const span = duration(Math.abs(past), 1);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {Math.abs(past) < 5 ? "just now" : past > 0 ? `${span} ago` : `in ${span}`}
    </time>
  );
}

/** How long a job or a task has run. */
export function Elapsed({ of }: { of: { state: string; duration: number | null } }) {
  if (of.duration === null) return "–";
  return of.state === "running" ? <Running key={of.duration} from={of.duration} /> : duration(of.duration);
}

/** Counts on from what the server last said. */
function Running({ from }: { from: number }) {
  const [heardAt] = useState(() => new Date().toISOString());
  return duration(from + useSecondsSince(heardAt));
}
