import type { ReactNode } from "react";
import { Link } from "wouter";

import type { JobSummary } from "@/api/types";
import { Badge, StateBadge } from "@/ui/Badge";
import { Message } from "@/ui/Message";
import { type Column, Table } from "@/ui/Table";
import { Ago, Elapsed } from "@/ui/Time";

interface Props {
  jobs: readonly JobSummary[];
  /** A column before the others. */
  first?: Column<JobSummary>;
  isMarked?: (job: JobSummary) => boolean;
  empty?: ReactNode;
}

export function JobLink({ job, page = "/jobs" }: { job: Pick<JobSummary, "id" | "name">; page?: string }) {
  return (
    <Link href={`${page}/${job.id}`} className="plain clip name" title={job.name}>
      {job.name}
    </Link>
  );
}

export function JobTable({ jobs, first, ...rest }: Props) {
  return (
    <Table
      label="Jobs"
      rows={jobs}
      keyOf={(job) => job.id}
      {...rest}
      columns={[
        first ?? false,
        {
          title: "Name",
          cell: (job) => (
            <>
              <JobLink job={job} /> {job.kind !== "job" && <Badge>{job.kind}</Badge>}
            </>
          ),
        },
        { title: "State", cell: (job) => <StateBadge state={job.state} /> },
        {
          title: "Reason",
          kind: "wide",
          cell: (job) => (
            <span className="muted" title={job.reason}>
              <Message text={job.reason} />
            </span>
          ),
        },
        { title: "Owner", cell: (job) => job.owner },
        { title: "Queue", cell: (job) => job.queue },
        { title: "Id", cell: (job) => <span className="mono muted">{job.id}</span> },
        { title: "Ran for", kind: "number", cell: (job) => <Elapsed of={job} /> },
        { title: "Submitted", kind: "number", cell: (job) => <Ago at={job.submitted_at} /> },
      ]}
    />
  );
}
