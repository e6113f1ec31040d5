import "./jobs.css";

import { ArrowDown, ArrowUp, ArrowUpDown } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";

import type { JobSummary, Schemas } from "@/api/types";
import { Badge, StateBadge } from "@/ui/Badge";
import { Message } from "@/ui/Message";
import { distinctFormat } from "@/ui/numbers";
import { type Column, Table } from "@/ui/Table";
import { Ago, Elapsed } from "@/ui/Time";

export type ListedJob = Schemas["ListedJob"];

interface Metric {
  name: string;
  order?: Column<ListedJob>["order"];
  onSort: () => void;
}

interface Props {
  jobs: readonly ListedJob[];
  /** A column before the others. */
  first?: Column<ListedJob>;
  metric?: Metric;
  isMarked?: (job: ListedJob) => boolean;
  empty?: ReactNode;
}

export function JobLink({ job, page = "/jobs" }: { job: Pick<JobSummary, "id" | "name">; page?: string }) {
  return (
    <Link href={`${page}/${job.id}`} className="plain clip name" title={job.name}>
      {job.name}
    </Link>
  );
}

function columnOf({ name, order, onSort }: Metric, jobs: readonly ListedJob[]): Column<ListedJob> {
  const valueOf = (job: ListedJob) => (Object.hasOwn(job.metrics, name) ? Number(job.metrics[name]) : null);
  const format = distinctFormat(jobs.flatMap((job) => valueOf(job) ?? []));
  const Icon = order === "ascending" ? ArrowUp : order ? ArrowDown : ArrowUpDown;
  return {
    title: "Metric",
    kind: "number",
    order,
    head: (
      <button type="button" className="plain with-icon" title={`Sort by ${name}`} onClick={onSort}>
        <span className="clip name">{name}</span> <Icon />
      </button>
    ),
    cell: (job) => {
      const last = valueOf(job);
      return last === null ? <span className="muted">–</span> : <span title={`${last}`}>{format(last)}</span>;
    },
  };
}

export function JobTable({ jobs, first, metric, ...rest }: Props) {
  return (
    <div className="job-table">
      <Table
        label="Jobs"
        rows={jobs}
        keyOf={(job) => job.id}
        {...rest}
        columns={[
          first ?? false,
          {
            title: "Name",
            kind: "wide",
            cell: (job) => (
              <>
                <JobLink job={job} /> {job.kind !== "job" && <Badge>{job.kind}</Badge>}
                <p className="mono muted clip" title={job.command ?? undefined}>
                  {job.detail}
                </p>
              </>
            ),
          },
          !!metric && columnOf(metric, jobs),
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
    </div>
  );
}
