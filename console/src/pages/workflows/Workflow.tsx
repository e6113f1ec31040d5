import type { Job } from "@/api/types";
import { JobTable } from "@/pages/jobs/JobTable";

/** The first tab of a workflow's page. */
export default function Workflow({ job }: { job: Job }) {
  return (
    <div className="card">
      <JobTable jobs={job.jobs} />
    </div>
  );
}
