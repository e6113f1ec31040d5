import { lazy, Suspense } from "react";
import { Link, useParams } from "wouter";

import { api } from "@/api/client";
import { ofJob } from "@/api/types";
import { StateBadge } from "@/ui/Badge";
import { Page } from "@/ui/Page";
import { Loaded, Loading } from "@/ui/States";
import { Tabs } from "@/ui/Tabs";

const Sweep = lazy(() => import("@/pages/sweeps/Sweep"));
const Workflow = lazy(() => import("@/pages/workflows/Workflow"));
const Sites = lazy(() => import("@/pages/projects/Sites"));

export default function JobPage({ id }: { id: string }) {
  const { tab } = useParams();
  const query = api.useQuery("get", "/jobs/{job}", ofJob(id));
  return (
    <Loaded query={query}>
      {(job) => (
        <Page
          title={job.name}
          trail={<Link href="/jobs">Jobs</Link>}
          badge={<StateBadge state={job.state} />}
          about={job.reason}
        >
          <Tabs
            label="Parts of the job"
            tabs={[
              { href: `/jobs/${id}`, label: "Overview" },
              ...(job.sites.length ? [{ href: `/jobs/${id}/sites`, label: "Sites" }] : []),
            ]}
          />
          <Suspense fallback={<Loading />}>
            {tab === "sites" ? (
              <Sites job={job} />
            ) : job.kind === "sweep" ? (
              <Sweep job={job} />
            ) : (
              job.kind === "workflow" && <Workflow job={job} />
            )}
          </Suspense>
        </Page>
      )}
    </Loaded>
  );
}
