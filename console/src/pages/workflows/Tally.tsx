import type { JobSummary } from "@/api/types";
import { STATES } from "@/ui/Badge";
import { count } from "@/ui/words";

/** As in `3 running, 12 succeeded`. */
export function Tally({ jobs }: { jobs: JobSummary[] }) {
  const byState = Object.groupBy(jobs, (job): string =>
    job.state === "cancelled" && job.reason_code === "stopped_early" ? "stopped early" : job.state,
  );
  return [...Object.keys(STATES), "stopped early"]
    .flatMap((state) => (byState[state] ? `${count(byState[state].length)} ${state}` : []))
    .join(", ");
}
