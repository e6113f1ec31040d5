import type { ReactNode } from "react";
import { Link } from "wouter";

import { api } from "@/api/client";
import type { Job, JobSummary } from "@/api/types";
import { Badge, StateBadge } from "@/ui/Badge";
import { CopyButton } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Page } from "@/ui/Page";
import { Tabs } from "@/ui/Tabs";
import { Ago } from "@/ui/Time";
import { capital, sentence } from "@/ui/words";

/** The heading that the pages of all kinds of job share. */
export function JobFrame({
  job,
  actions,
  children,
}: {
  job: JobSummary;
  actions: ReactNode;
  children: ReactNode;
}) {
  return (
    <Page
      title={job.name}
      trail={
        <>
          <Link href="/jobs">Jobs</Link> {job.parent && <Parent id={job.parent} />}
        </>
      }
      badge={
        <>
          <StateBadge state={job.state} /> {job.kind !== "job" && <Badge>{job.kind}</Badge>}
        </>
      }
      about={
        <div className="byline">
          <span className="mono">{job.id}</span>
          <CopyButton text={job.id} what="the id" />
          <span>
            Submitted <Ago at={job.submitted_at} /> by {job.owner}
            {job.queue && ` to the queue ${job.queue}`}
          </span>
        </div>
      }
      actions={actions}
    >
      {children}
    </Page>
  );
}

export function JobTabs({ base, names }: { base: string; names: string[] }) {
  return (
    <Tabs
      label="Parts of the job"
      tabs={names.map((name, at) => ({ href: at ? `${base}/${name}` : base, label: capital(name) }))}
    />
  );
}

export function Removed({ job, what = job.kind }: { job: Job; what?: string }) {
  return (
    <Notice
      tone="warn"
      title={
        <>
          This {what} was removed {job.removed_at && <Ago at={job.removed_at} />}
        </>
      }
    >
      <p>
        Its logs and files are hidden, and are deleted after the server&apos;s retention period. Until then it
        can be restored
        {job.parent && (
          <>
            , with <Link href={`/jobs/${job.parent}`}>the job that it is part of</Link>
          </>
        )}
        .
      </p>
      {job.state === "failed" && (
        <p>
          <Message text={sentence(`it had failed: ${job.reason}`)} />
        </p>
      )}
    </Notice>
  );
}

function Parent({ id }: { id: string }) {
  const { data } = api.useQuery(
    "get",
    "/jobs/{job}/summary",
    { params: { path: { job: id }, query: { even_removed: true } } },
    { staleTime: Infinity },
  );
  return (
    data && (
      <>
        / <Link href={`/jobs/${id}`}>{data.name}</Link>
      </>
    )
  );
}
