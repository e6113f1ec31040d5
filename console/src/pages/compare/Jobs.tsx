import { X } from "lucide-react";
import { Link } from "wouter";

import type { Schemas } from "@/api/types";
import { IconButton } from "@/ui/Button";
import { LineKey } from "@/ui/chart/Key";
import { shortLabels } from "@/ui/labels";
import { seriesColour, seriesDash } from "@/ui/theme";

export type Comparison = Schemas["Comparison"];
type Job = Schemas["ComparedJob"];

/** The server compares no more. */
export const MOST_JOBS = 50;

/** A sweep stays in the address, so that its place goes to whichever trial is best. */
export const referenceOf = (job: Job) => job.best_of ?? job.id;

/** A link to the job at this place, with a sample of its line in the charts. */
export function JobLabel({ jobs, at }: { jobs: Job[]; at: number }) {
  const job = jobs[at];
  const labels = jobs.map(({ label }) => label);
  return (
    job && (
      <span className="job-label">
        <LineKey colour={seriesColour(at)} dash={seriesDash(at)} />
        <Link href={`/jobs/${job.id}`} className="plain" title={`${job.label}\n${job.id}`}>
          {shortLabels(labels, 48)[at]}
        </Link>
      </span>
    )
  );
}

export function Chosen({ jobs, onRemove }: { jobs: Job[]; onRemove: (job: Job, at: number) => void }) {
  return (
    <ul className="row chosen" aria-label="Compared jobs">
      {jobs.map((job, at) => (
        <li key={referenceOf(job)}>
          <JobLabel jobs={jobs} at={at} />
          {job.best_of && <span className="muted">best trial</span>}
          <IconButton
            Icon={X}
            label={`Leave out ${job.label}`}
            onClick={({ currentTarget: { parentElement: item } }) => {
              const neighbour = item?.nextElementSibling ?? item?.previousElementSibling;
              neighbour?.querySelector("button")?.focus();
              onRemove(job, at);
            }}
          />
        </li>
      ))}
    </ul>
  );
}
