import type { JobState, JobSummary } from "@/api/types";
import { STATES } from "@/ui/Badge";
import { count } from "@/ui/words";

/** As in `3 running, 12 succeeded`. */
export function Tally({ jobs }: { jobs: JobSummary[] }) {
  const byState = Object.groupBy(jobs, (job) => job.state);
  return (Object.keys(STATES) as JobState[])
    .flatMap((state) => (byState[state] ? `${count(byState[state].length)} ${state}` : []))
    .join(", ");
}
