import "./service.css";

import { GitCompareArrows } from "lucide-react";
import { type ComponentType, Suspense } from "react";
import { Link, Redirect, useLocation, useParams } from "wouter";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { type Job, ofJob } from "@/api/types";
import { Clone } from "@/pages/job/Clone";
import { Code } from "@/pages/job/Files";
import { JobFrame, JobTabs, Removed } from "@/pages/job/JobFrame";
import { Overview } from "@/pages/job/Overview";
import { Spec } from "@/pages/job/Spec";
import { Why } from "@/pages/job/Why";
import { ActionButton } from "@/pages/jobs/ActionButton";
import { PURGE, RESTORE_SERVICE, SERVICE_ACTIONS } from "@/pages/jobs/actions";
import { ButtonLink } from "@/ui/Button";
import { Loaded, Loading } from "@/ui/States";
import { Ago } from "@/ui/Time";

import { Replicas } from "./Replicas";
import { Status } from "./Status";
import { type Service, type Version, versionOf } from "./types";
import { VersionBadge, Versions } from "./Versions";

interface Props {
  /** The version in the address. */
  job: Job;
  base: string;
}

/** The heading, the actions and the first tab are the whole service's. The other tabs are one version's. */
export default function ServicePage({ job, base }: Props) {
  const query = api.useQuery("get", "/jobs/{job}/service", ofJob(job.id));
  return <Loaded query={query}>{(service) => <Shown job={job} base={base} service={service} />}</Loaded>;
}

function Shown({ job, base, service }: Props & { service: Service }) {
  const { tab = "overview" } = useParams();
  const parts: Record<string, ComponentType<{ job: Job }>> = {
    details: Overview,
    ...(job.code && !job.removed_at && { code: Code }),
    spec: Spec,
  };
  const Part = Object.hasOwn(parts, tab) && parts[tab];
  if (!Part && tab !== "overview") return <Redirect to={base} replace />;
  const current = versionOf(service, service.current) as Version;
  // The buttons go by the state of the whole, which an update to a paused service changes.
  const whole = { ...current, state: service.state };
  return (
    <JobFrame job={whole} actions={<Actions job={job} service={service} whole={whole} />}>
      {job.removed_at && (
        <Removed job={job} what={current.reason_code === "replaced" ? "version" : "service"} />
      )}
      <JobTabs base={base} names={["overview", ...Object.keys(parts)]} />
      {Part ? (
        <Suspense fallback={<Loading />}>
          <WhichVersion job={job} service={service} tab={tab} />
          {tab === "details" && !job.removed_at && <Why job={job} isBrief={false} />}
          <Part job={job} />
        </Suspense>
      ) : (
        <>
          {!job.removed_at && <Status service={service} />}
          <Replicas service={service} isRemoved={!!job.removed_at} />
          <Versions service={service} isRemoved={!!job.removed_at} />
        </>
      )}
    </JobFrame>
  );
}

function Actions({ job, service, whole }: { job: Job; service: Service; whole: Version }) {
  const me = useMe();
  const [, navigate] = useLocation();
  const { data: current } = api.useQuery("get", "/jobs/{job}", ofJob(service.current));
  if (job.removed_at)
    return (
      me.mayChange(job) && (
        <>
          <ActionButton action={RESTORE_SERVICE} jobs={[job]} />
          <ActionButton
            action={PURGE}
            jobs={service.versions}
            onDone={(failed) => failed.length || navigate("/jobs")}
          />
        </>
      )
    );
  const latest = service.versions.slice(0, 2).map(({ id }) => id);
  return (
    <>
      <ButtonLink href={`/compare?jobs=${latest.reverse().join(",")}`} Icon={GitCompareArrows}>
        Compare
      </ButtonLink>
      {me.maySubmit() && current && <Clone job={current} />}
      {me.mayChange(job) &&
        SERVICE_ACTIONS.map((action) => <ActionButton key={action.label} action={action} jobs={[whole]} />)}
    </>
  );
}

function WhichVersion({ job, service, tab }: { job: Job; service: Service; tab: string }) {
  const version = versionOf(service, job.id);
  return (
    <p className="row muted">
      <span>
        This is version <span className="mono">{job.id}</span>, submitted <Ago at={job.submitted_at} />.
      </span>
      {version && <VersionBadge version={version} service={service} />}
      {job.id !== service.current && (
        <Link href={`/jobs/${service.current}/${tab}`}>Show the current version</Link>
      )}
    </p>
  );
}
