import { Link } from "wouter";

import type { JobSummary } from "@/api/types";
import { shortLabels } from "@/ui/labels";

type Named = Pick<JobSummary, "id" | "name">;

/** Returns a short label for each name. The jobs of one group often differ only at the end of a long name. */
export function childLabels(jobs: Named[], mostLetters = 32) {
  const names = jobs.map(({ name }) => name);
  return new Map(shortLabels(names, mostLetters).map((label, at) => [names[at], label]));
}

export function ChildLink({ job, label }: { job: Named; label?: string }) {
  return (
    <Link href={`/jobs/${job.id}`} className="plain" title={job.name}>
      {label ?? job.name}
    </Link>
  );
}
