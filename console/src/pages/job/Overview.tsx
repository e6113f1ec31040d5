import { lazy, Suspense } from "react";
import { Link } from "wouter";

import type { Job } from "@/api/types";
import { Badge } from "@/ui/Badge";
import { CopyButton } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Card, Code, Facts } from "@/ui/Page";
import { Ago, Elapsed } from "@/ui/Time";
import { duration, plural, sentence, value } from "@/ui/words";

import { Ports } from "./Ports";
import { Roles } from "./Roles";
import { Space } from "./Space";
import { Tasks } from "./Tasks";
import { Timeline } from "./Timeline";

const Metrics = lazy(() => import("./Metrics"));

/** The quotes keep a pair with spaces, quotes or commas in one piece. */
const searchFor = (filter: "label" | "param", pair: string) =>
  `/jobs?q=${encodeURIComponent(`${filter}:${JSON.stringify(pair)}`)}`;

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
        {job.command && (
          <div className="command">
            <Card title="Command" isFlush actions={<CopyButton text={job.command} what="the command" />}>
              <Code label="The command">{job.command}</Code>
            </Card>
          </div>
        )}
        {job.tasks.length > 0 && (
          <>
            <Suspense>{!job.removed_at && <Metrics job={job} isPreview />}</Suspense>
            <Tasks job={job} />
          </>
        )}
        <Timeline job={job} />
      </div>
      <div className="stack">
        {!job.removed_at && <Ports job={job} />}
        <Details job={job} />
        <Values title="Params" of={job.params} linkOf={(pair) => searchFor("param", pair)} />
        <Values title="Values" of={{ ...job.values, ...job.spellings }} />
        <Roles job={job} />
        <Space job={job} />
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
          "Clone of": job.cloned_from && !job.reused_from && (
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
                <Link key={label} href={searchFor("label", label)} title={label}>
                  <Badge>
                    <span className="clip">{label}</span>
                  </Badge>
                </Link>
              ))}
            </span>
          ),
        }}
      />
    </Card>
  );
}

function Values({
  title,
  of,
  linkOf,
}: {
  title: string;
  of: Record<string, unknown>;
  linkOf?: (pair: string) => string;
}) {
  const facts = Object.entries(of).map(([name, given]) => {
    const text = value(given);
    return [
      name,
      linkOf ? (
        <Link
          href={linkOf(`${name}=${text}`)}
          className="mono given"
          title={`Find the jobs with this ${name}`}
        >
          {text.trim() ? text : JSON.stringify(text)}
        </Link>
      ) : (
        <span className="mono given">{text}</span>
      ),
    ];
  });
  return (
    facts.length > 0 && (
      <Card title={title}>
        <Facts of={Object.fromEntries(facts)} />
      </Card>
    )
  );
}
