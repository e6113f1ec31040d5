import { api } from "@/api/client";
import type { JobKind } from "@/api/types";
import { Empty, Loaded } from "@/ui/States";

import { JobTable } from "./JobTable";

export function JobList({ kind }: { kind?: JobKind }) {
  const page = api.useQuery("get", "/jobs", {
    params: { query: { kind: kind && [kind], within: kind && "*" } },
  });
  return (
    <div className="card">
      <Loaded query={page}>
        {({ jobs }) => <JobTable jobs={jobs} empty={<Empty title="Nothing has run yet" />} />}
      </Loaded>
    </div>
  );
}
