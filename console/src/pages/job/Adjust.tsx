import { ArrowUpNarrowWide, Timer } from "lucide-react";

import { http } from "@/api/client";
import { hasEnded, type Job, ofJob } from "@/api/types";
import { Action } from "@/ui/Action";
import { Field, Input } from "@/ui/Form";
import { duration } from "@/ui/words";

/** The buttons for what can still be changed once a job is submitted. */
export function Adjust({ job }: { job: Job }) {
  if (hasEnded(job.state) || job.kind === "replica") return null;
  const isGroup = ["sweep", "workflow"].includes(job.kind);
  return (
    <>
      {!isGroup && job.timeout !== null && <Extend job={job} timeout={job.timeout} />}
      <Priority job={job} isGroup={isGroup} />
    </>
  );
}

function Extend({ job, timeout }: { job: Job; timeout: number }) {
  return (
    <Action
      label="Extend"
      Icon={Timer}
      title={`Extend the timeout of ${job.name}`}
      action="Extend"
      run={async (typed) => {
        const total = typed("timeout").trim();
        await http.POST("/jobs/{job}/extend", { ...ofJob(job.id), body: { timeout: total } });
        return { data: total };
      }}
      done={(total) => `the job may now run for ${total}`}
    >
      <Field
        label="Timeout"
        hint={`The time in total, such as 90m, 6h or 2d. It is ${duration(timeout, 4)} now.`}
      >
        <Input name="timeout" required />
      </Field>
    </Action>
  );
}

function Priority({ job, isGroup }: { job: Job; isGroup: boolean }) {
  return (
    <Action
      label="Priority"
      Icon={ArrowUpNarrowWide}
      title={`Change the priority of ${job.name}`}
      action="Save"
      run={async (typed) => {
        const priority = Number(typed("priority"));
        await http.POST("/jobs/{job}/priority", { ...ofJob(job.id), body: { priority } });
        return { data: priority };
      }}
      done={(priority) => `the priority is now ${priority}`}
    >
      <Field
        label="Priority"
        hint={`Larger runs first, within its queue.${isGroup ? " Its jobs that have not ended get it too." : ""}`}
      >
        <Input name="priority" type="number" defaultValue={job.priority} required />
      </Field>
    </Action>
  );
}
