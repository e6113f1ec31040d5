import { Link } from "wouter";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { type Job, ofJob } from "@/api/types";
import { STATES } from "@/ui/Badge";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Ago } from "@/ui/Time";

import { Failure } from "./Failure";
import { headed } from "./reasons";

/** Why it waits, or why it failed. Of a job that is doing well, only what is worth a remark. */
export function Why({ job, isBrief }: { job: Job; isBrief: boolean }) {
  const me = useMe();
  const { data } = api.useQuery("get", "/jobs/{job}/why", ofJob(job.id));
  const why = data?.state === job.state ? data : undefined;
  const isWell = ["running", "succeeded"].includes(job.state);
  if (
    isWell &&
    (isBrief ||
      ["service", "sweep", "workflow"].includes(job.kind) ||
      !(why?.notes.length || ["held_up", "done_here"].includes(job.reason_code)))
  )
    return null;
  return (
    <Notice tone={STATES[job.state].tone} title={<Message text={headed(why?.reason ?? job.reason, job)} />}>
      {!isBrief && (
        <>
          {why?.notes.map((note) => (
            <p key={note}>
              <Message text={note} />
            </p>
          ))}
          {why?.estimated_start && (
            <p>
              It should start <Ago at={why.estimated_start} />.
            </p>
          )}
          {job.state === "review" && me.mayReview(job.queue) && job.owner !== me.name && (
            <p>
              <Link href={`/reviews/${job.id}`}>Review it</Link>
            </p>
          )}
          {job.state === "failed" && <Failure job={job} />}
        </>
      )}
    </Notice>
  );
}
