import "./job.css";

import { type ComponentType, lazy, Suspense } from "react";
import { Link, Redirect, useLocation, useParams } from "wouter";

import { api } from "@/api/client";
import { type Me, useMe } from "@/api/me";
import { type Job, ofJob } from "@/api/types";
import { ActionButton } from "@/pages/jobs/ActionButton";
import { ACTIONS } from "@/pages/jobs/actions";
import { Badge, StateBadge } from "@/ui/Badge";
import { CopyButton } from "@/ui/Button";
import { Page } from "@/ui/Page";
import { Loaded, Loading } from "@/ui/States";
import { Tabs } from "@/ui/Tabs";
import { Ago } from "@/ui/Time";
import { capital } from "@/ui/words";

import { Clone } from "./Clone";
import { Files, Outputs } from "./Files";
import { Logs } from "./Logs";
import { Overview } from "./Overview";
import { Spec } from "./Spec";
import { Why } from "./Why";

const Metrics = lazy(() => import("./Metrics"));
const Terminal = lazy(() => import("./Terminal"));
const Sweep = lazy(() => import("@/pages/sweeps/Sweep"));
const Workflow = lazy(() => import("@/pages/workflows/Workflow"));
const Sites = lazy(() => import("@/pages/projects/Sites"));

const Code = ({ job }: { job: Job }) => <Files job={job.id} area="code" />;

/** By their names in the address. The first needs none. */
function partsOf(job: Job, me: Me): Record<string, ComponentType<{ job: Job }>> {
  const hasTasks = !["sweep", "workflow", "service"].includes(job.kind);
  return {
    overview: job.kind === "sweep" ? Sweep : job.kind === "workflow" ? Workflow : Overview,
    ...(["sweep", "workflow"].includes(job.kind) && { details: Overview }),
    ...(job.sites.length && { sites: Sites }),
    ...(hasTasks && { logs: Logs, metrics: Metrics }),
    ...(job.kind !== "service" && { outputs: Outputs }),
    ...(job.code && { code: Code }),
    spec: Spec,
    ...(hasTasks && me.mayEnter(job) && { terminal: Terminal }),
  };
}

export default function JobPage({ id }: { id: string }) {
  const query = api.useQuery("get", "/jobs/{job}", ofJob(id));
  return <Loaded query={query}>{(job) => <Shown job={job} base={`/jobs/${id}`} />}</Loaded>;
}

function Shown({ job, base }: { job: Job; base: string }) {
  const me = useMe();
  const { tab = "overview" } = useParams();
  const [, navigate] = useLocation();
  const parts = partsOf(job, me);
  const Part = Object.hasOwn(parts, tab) && parts[tab];
  if (!Part) return <Redirect to={base} replace />;
  return (
    <Page
      title={job.name}
      trail={
        <>
          <Link href="/jobs">Jobs</Link> {job.parent && <Parent id={job.parent} />}
        </>
      }
      badge={
        <>
          <StateBadge state={job.state} /> {job.kind !== "job" && <Badge>{job.kind}</Badge>}
        </>
      }
      about={
        <div className="byline">
          <span className="mono">{job.id}</span>
          <CopyButton text={job.id} what="the id" />
          <span>
            Submitted <Ago at={job.submitted_at} /> by {job.owner}
            {job.queue && ` to the queue ${job.queue}`}
          </span>
        </div>
      }
      actions={
        <>
          {me.maySubmit() && job.kind !== "replica" && <Clone job={job} />}
          {me.mayChange(job) &&
            ACTIONS.map((action) => (
              <ActionButton
                key={action.label}
                action={action}
                jobs={[job]}
                onDone={(failed) => action.done === "removed" && !failed.length && navigate("/jobs")}
              />
            ))}
        </>
      }
    >
      <Why job={job} isBrief={tab !== "overview"} />
      <Tabs
        label="Parts of the job"
        tabs={Object.keys(parts).map((name, at) => ({
          href: at ? `${base}/${name}` : base,
          label: capital(name),
        }))}
      />
      <Suspense fallback={<Loading />}>
        <Part job={job} />
      </Suspense>
    </Page>
  );
}

function Parent({ id }: { id: string }) {
  const { data } = api.useQuery("get", "/jobs/{job}/summary", ofJob(id), { staleTime: Infinity });
  return (
    data && (
      <>
        / <Link href={`/jobs/${id}`}>{data.name}</Link>
      </>
    )
  );
}
