import { useState } from "react";

import { api } from "@/api/client";
import { hasEnded, type Job, type JobState, ofJob } from "@/api/types";
import { STATES } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { Card } from "@/ui/Page";
import { capital, plural } from "@/ui/words";

import { headed } from "./reasons";

const RECENT_EVENTS = 12;

/** The message of such an event gives only its cause. */
const needsNaming = (kind: string) => kind === "stopping" || hasEnded(kind as JobState);

/** With a workflow's own come the starts and ends of its jobs, unless they are very many. */
function useEvents(job: Job) {
  const { data } = api.useQuery("get", "/jobs/{job}/timeline", ofJob(job.id), {
    enabled: job.kind === "workflow",
  });
  const ofParts = (data && !data.more ? data.events : [])
    .filter(({ id, kind }) => id !== job.id && (kind === "running" || hasEnded(kind as JobState)))
    .map(({ at, kind, name, message }) => ({
      at,
      kind,
      lead: `${name} ${kind === "running" ? "started" : kind}`,
      message: ["running", "succeeded"].includes(kind) ? "" : message,
    }));
  const own = job.events.map((event) => ({
    ...event,
    lead: needsNaming(event.kind) ? capital(event.kind) : "",
  }));
  return [
    ...own.slice(0, 1),
    ...[...ofParts, ...own.slice(1)].sort((a, b) => Date.parse(a.at) - Date.parse(b.at)),
  ];
}

export function Timeline({ job }: { job: Job }) {
  const [showsAll, setShowsAll] = useState(false);
  const events = useEvents(job);
  const hidden = showsAll ? 0 : Math.max(0, events.length - RECENT_EVENTS);
  const toneOf = (kind: string) =>
    STATES[kind as JobState]?.tone ??
    (/failed/.test(kind) ? "bad" : /warning|preempted/.test(kind) ? "warn" : "neutral");
  return (
    <Card
      title="Timeline"
      actions={
        hidden > 0 && (
          <Button tone="quiet" onClick={() => setShowsAll(true)}>
            Show {plural(hidden, "earlier event")}
          </Button>
        )
      }
    >
      <ol className="timeline">
        {events.slice(hidden).map(({ at, kind, lead, message }, index) => (
          <li key={hidden + index} data-tone={toneOf(kind)}>
            <span className="grow">
              {lead && message ? <strong>{lead}: </strong> : lead}
              <Message text={lead ? message : headed(message, job)} />
            </span>
            <time className="muted" dateTime={at}>
              {new Date(at).toLocaleString(undefined, {
                month: "short",
                day: "numeric",
                hour: "2-digit",
                minute: "2-digit",
                second: "2-digit",
                hourCycle: "h23",
              })}
            </time>
          </li>
        ))}
      </ol>
    </Card>
  );
}
