import { lazy, Suspense, useState } from "react";
import { Link } from "wouter";

import { hasEnded, type Job, type JobState } from "@/api/types";
import { Badge, STATES } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Card, Facts } from "@/ui/Page";
import { Ago, Elapsed } from "@/ui/Time";
import { capital, duration, plural, sentence, value } from "@/ui/words";

import { Ports } from "./Ports";
import { Roles } from "./Roles";
import { Service } from "./Service";
import { Tasks } from "./Tasks";

const Metrics = lazy(() => import("./Metrics"));

const RECENT_EVENTS = 12;

export function Overview({ job }: { job: Job }) {
  return (
    <div className="overview">
      <div className="stack">
        {job.warnings.length > 0 && (
          <Notice tone="warn">
            {[...new Set(job.warnings)].map((warning) => (
              <p key={warning}>
                <Message text={sentence(warning)} />
              </p>
            ))}
          </Notice>
        )}
        {job.kind === "service" && <Service job={job} />}
        {job.tasks.length > 0 && (
          <>
            <Suspense>
              <Metrics job={job} isPreview />
            </Suspense>
            <Tasks job={job} />
          </>
        )}
        <Timeline job={job} />
      </div>
      <div className="stack">
        <Ports job={job} />
        <Details job={job} />
        <Roles job={job} />
        <Values title="Params" of={job.params} />
        <Values title="Values" of={job.values} />
      </div>
    </div>
  );
}

function Timeline({ job }: { job: Job }) {
  const [showsAll, setShowsAll] = useState(false);
  const hidden = showsAll ? 0 : Math.max(0, job.events.length - RECENT_EVENTS);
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
        {job.events.slice(hidden).map(({ at, kind, message }, index) => (
          <li key={hidden + index} data-tone={toneOf(kind)}>
            <span className="grow">
              {hasEnded(kind as JobState) && <strong>{capital(kind)}: </strong>}
              <Message text={hasEnded(kind as JobState) ? message : capital(message)} />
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

function Details({ job }: { job: Job }) {
  const { git, approval } = job;
  const labels = Object.entries(job.labels).map(([key, text]) => `${key}=${text}`);
  return (
    <Card title="Details">
      <Facts
        of={{
          Started: job.started_at && <Ago at={job.started_at} />,
          Ended: job.ended_at && <Ago at={job.ended_at} />,
          "Ran for": job.started_at && <Elapsed of={job} />,
          "Exit code": job.exit_code,
          Attempts: job.attempt || null,
          Timeout: job.timeout && duration(job.timeout),
          Priority: job.priority,
          Preemptible: job.preemptible ? "yes" : "no",
          Preempted: job.preemptions > 0 && plural(job.preemptions, "time"),
          Project: job.project && <Link href={`/projects/${job.project}`}>{job.project}</Link>,
          Review: approval && [
            approval.verdict,
            approval.reviewer && ` by ${approval.reviewer}`,
            approval.note && `: ${approval.note}`,
          ],
          "Clone of": job.cloned_from && (
            <Link href={`/jobs/${job.cloned_from}`} className="mono">
              {job.cloned_from}
            </Link>
          ),
          Commit: git && [
            git.commit.slice(0, 10),
            git.branch && ` on ${git.branch}`,
            git.dirty && ", with changes",
          ],
          Results: job.results,
          Labels: labels.length > 0 && (
            <span className="row labels">
              {labels.map((label) => (
                <Link key={label} href={`/jobs?q=${encodeURIComponent(`label:${label}`)}`}>
                  <Badge>{label}</Badge>
                </Link>
              ))}
            </span>
          ),
        }}
      />
    </Card>
  );
}

function Values({ title, of }: { title: string; of: Record<string, unknown> }) {
  const facts = Object.entries(of).map(([name, given]) => [
    name,
    <span className="mono">{value(given)}</span>,
  ]);
  return (
    facts.length > 0 && (
      <Card title={title}>
        <Facts of={Object.fromEntries(facts)} />
      </Card>
    )
  );
}
