import { lazy, Suspense } from "react";
import { Link } from "wouter";

import type { Job } from "@/api/types";
import { Badge } from "@/ui/Badge";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Card, Facts } from "@/ui/Page";
import { Ago, Elapsed } from "@/ui/Time";
import { duration, plural, sentence, value } from "@/ui/words";

import { Ports } from "./Ports";
import { Roles } from "./Roles";
import { Service } from "./Service";
import { Space } from "./Space";
import { Tasks } from "./Tasks";
import { Timeline } from "./Timeline";

const Metrics = lazy(() => import("./Metrics"));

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
        <Space job={job} />
        <Values title="Params" of={job.params} />
        <Values title="Values" of={{ ...job.values, ...job.spellings }} />
      </div>
    </div>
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
          Cluster: job.cluster,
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
