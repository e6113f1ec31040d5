import { Link } from "wouter";

import { api } from "@/api/client";
import { type Job, ofJob } from "@/api/types";

import { spansOf } from "./colours";
import { LogLines } from "./LogLines";

/** The end of the log of the task that failed, and the way to the rest of it. */
export function Failure({ job, name }: { job: Job; name?: string }) {
  const { failure } = job;
  if (["sweep", "workflow", "service"].includes(job.kind))
    return failure?.job ? <FailureOf id={failure.job} parent={job} /> : <FailureAmong parent={job} />;
  if (!failure) return null;
  const query = new URLSearchParams({ task: failure.task, attempt: String(failure.attempt) });
  return (
    <>
      <LastLines failure={failure} />
      <p>
        <Link href={`/jobs/${job.id}/logs?${query}`}>
          Open the log of {name ? `${name} (${failure.task})` : failure.task}
        </Link>
      </p>
    </>
  );
}

/** If that job is gone, or is not for this user to see, the parent's copy of its last lines is left. */
function FailureOf({ id, parent }: { id: string; parent: Job }) {
  const { data, error } = api.useQuery("get", "/jobs/{job}", ofJob(id));
  if (error) return <LastLines failure={parent.failure} />;
  return data && <Failure job={{ ...data, failure: data.failure ?? parent.failure }} name={data.name} />;
}

/** A sweep keeps no failure of its own, and one that an earlier release stored names no job. */
function FailureAmong({ parent }: { parent: Job }) {
  const query = { within: parent.id, state: ["failed" as const], limit: 100 };
  const { data } = api.useQuery("get", "/jobs", { params: { query } });
  if (!data || parent.reason_code === "no_metric") return null;
  const oldestFirst = data.jobs.toReversed();
  const blamed = oldestFirst.find(({ name }) => parent.reason.includes(`${name} `)) ?? oldestFirst[0];
  return blamed ? <FailureOf id={blamed.id} parent={parent} /> : <LastLines failure={parent.failure} />;
}

function LastLines({ failure }: { failure: Job["failure"] }) {
  return (
    !!failure?.last_lines.length && (
      <LogLines
        className="wrapped"
        label={`The last lines of ${failure.task}`}
        lines={failure.last_lines.map((line) => ({ task: failure.task, spans: spansOf(line) }))}
      />
    )
  );
}
