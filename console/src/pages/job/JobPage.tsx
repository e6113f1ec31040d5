import "./job.css";

import { GitCompareArrows } from "lucide-react";
import { type ComponentType, lazy, Suspense } from "react";
import { Redirect, useLocation, useParams } from "wouter";

import { api } from "@/api/client";
import { type Me, useMe } from "@/api/me";
import { type Job, ofJob } from "@/api/types";
import { ActionButton } from "@/pages/jobs/ActionButton";
import { ACTIONS, PURGE, RESTORE } from "@/pages/jobs/actions";
import { ButtonLink } from "@/ui/Button";
import { Loaded, Loading } from "@/ui/States";

import { Adjust } from "./Adjust";
import { Clone } from "./Clone";
import { Code, Outputs } from "./Files";
import { JobFrame, JobTabs, Removed } from "./JobFrame";
import { Logs } from "./Logs";
import { Overview } from "./Overview";
import { OfOriginal, Reused } from "./Reused";
import { Spec } from "./Spec";
import { Why } from "./Why";

const Metrics = lazy(() => import("./Metrics"));
const Terminal = lazy(() => import("./Terminal"));
const Sweep = lazy(() => import("@/pages/sweeps/Sweep"));
const Workflow = lazy(() => import("@/pages/workflows/Workflow"));
const Sites = lazy(() => import("@/pages/projects/Sites"));
const ServicePage = lazy(() => import("@/pages/service/ServicePage"));

/** A reused job never ran, so these parts of it are its original's. */
const RUN_PARTS = new Map<unknown, string>([
  [Logs, "logs"],
  [Metrics, "metrics"],
  [Sweep, "trials"],
]);

/** By their names in the address. The first needs none. */
function partsOf(job: Job, me: Me): Record<string, ComponentType<{ job: Job }>> {
  if (job.removed_at) return { overview: Overview, spec: Spec };
  const hasTasks = !["sweep", "workflow"].includes(job.kind);
  return {
    overview: job.kind === "sweep" ? Sweep : job.kind === "workflow" ? Workflow : Overview,
    ...(!hasTasks && { details: Overview }),
    ...(job.sites.length && { sites: Sites }),
    ...(hasTasks && { logs: Logs, metrics: Metrics }),
    outputs: Outputs,
    ...(job.code && { code: Code }),
    spec: Spec,
    ...(hasTasks && !job.reused_from && me.mayEnter(job) && { terminal: Terminal }),
  };
}

export default function JobPage({ id }: { id: string }) {
  const query = api.useQuery("get", "/jobs/{job}", ofJob(id));
  const base = `/jobs/${id}`;
  return (
    <Loaded query={query}>
      {(job) =>
        job.kind === "service" ? <ServicePage job={job} base={base} /> : <Shown job={job} base={base} />
      }
    </Loaded>
  );
}

function Shown({ job, base }: { job: Job; base: string }) {
  const me = useMe();
  const { tab = "overview" } = useParams();
  const [, navigate] = useLocation();
  const parts = partsOf(job, me);
  const Part = Object.hasOwn(parts, tab) && parts[tab];
  if (!Part) return <Redirect to={base} replace />;
  const runPart = RUN_PARTS.get(Part);
  return (
    <JobFrame
      job={job}
      actions={
        <>
          {!job.removed_at && (
            <>
              <ButtonLink href={`/compare?jobs=${job.id}`} Icon={GitCompareArrows}>
                Compare
              </ButtonLink>
              {me.maySubmit() && job.kind !== "replica" && <Clone job={job} />}
              {me.mayChange(job) && <Adjust job={job} />}
            </>
          )}
          {me.mayChange(job) &&
            (job.removed_at ? [RESTORE, PURGE] : ACTIONS).map((action) => (
              <ActionButton
                key={action.label}
                action={action}
                jobs={[job]}
                onDone={(failed) => action === PURGE && !failed.length && navigate("/jobs")}
              />
            ))}
        </>
      }
    >
      {job.removed_at ? <Removed job={job} /> : <Why job={job} isBrief={tab !== "overview"} />}
      {job.reused_from && <Reused job={job} original={job.reused_from} />}
      <JobTabs base={base} names={Object.keys(parts)} />
      <Suspense fallback={<Loading />}>
        {job.reused_from && runPart ? (
          <OfOriginal id={job.reused_from} what={runPart} Part={Part} />
        ) : (
          <Part job={job} />
        )}
      </Suspense>
    </JobFrame>
  );
}
