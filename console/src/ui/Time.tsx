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
export function Elapsed({ of }: { of: { started_at: string | null; ended_at: string | null } }) {
  if (!of.started_at) return "–";
  return of.ended_at ? (
    duration((Date.parse(of.ended_at) - Date.parse(of.started_at)) / 1000)
  ) : (
    <Since at={of.started_at} />
  );
}

function Since({ at }: { at: string }) {
  return duration(useSecondsSince(at));
}
