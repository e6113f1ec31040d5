import type { Job } from "@/api/types";
import { JobTable } from "@/pages/jobs/JobTable";

/** The first tab of a sweep's page. */
export default function Sweep({ job }: { job: Job }) {
  return (
    <div className="card">
      <JobTable jobs={job.jobs} />
    </div>
  );
}
