import { FileQuestion } from "lucide-react";
import type { ComponentType } from "react";
import { Link } from "wouter";

import { api, ApiError } from "@/api/client";
import { type Job, ofJob } from "@/api/types";
import { Notice } from "@/ui/Notice";
import { Empty, Loaded } from "@/ui/States";

export function Reused({ job, original }: { job: Job; original: string }) {
  return (
    <Notice tone="info">
      <p>
        This {job.kind} did not run again. It reuses the results of{" "}
        <Link href={`/jobs/${original}`}>its original, {original}</Link>, whose{" "}
        {job.kind === "sweep" ? "trials" : "logs and metrics"} are shown here.
      </p>
    </Notice>
  );
}

/** Shows a part of the original in place of the reused job's own. The original may be gone by now. */
export function OfOriginal({
  id,
  what,
  Part,
}: {
  id: string;
  what: string;
  Part: ComponentType<{ job: Job }>;
}) {
  const query = api.useQuery("get", "/jobs/{job}", ofJob(id), { staleTime: 60_000, gcTime: 0 });
  const isGone = query.error instanceof ApiError && query.error.status === 404;
  if (!isGone && !query.data?.removed_at) return <Loaded query={query}>{(job) => <Part job={job} />}</Loaded>;
  return (
    <div className="card">
      <Empty Icon={FileQuestion} title={`The original's ${what} cannot be shown`}>
        {isGone
          ? "It has been deleted for good, or is in a queue that you cannot see."
          : "It has been removed, and they show again once it is restored."}{" "}
        Its outputs are kept here all the same.
      </Empty>
    </div>
  );
}
