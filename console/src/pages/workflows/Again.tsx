import { GitFork, RotateCw } from "lucide-react";
import { useLocation } from "wouter";

import { http } from "@/api/client";
import { type Job, ofJob, type Schemas } from "@/api/types";
import { changedParams, ParamFields } from "@/pages/job/ParamFields";
import { Action } from "@/ui/Action";
import { Checkbox } from "@/ui/Form";
import { Ticks } from "@/ui/Ticks";

function useCloning(job: Job) {
  const [, go] = useLocation();
  return {
    clone: (body: Schemas["CloneRequest"]) => http.POST("/jobs/{job}/clone", { ...ofJob(job.id), body }),
    done({ job: made, warnings }: Schemas["SubmitResult"]) {
      go(`/jobs/${made.id}`);
      return [`submitted as ${made.id}`, ...warnings].join("; ");
    },
  };
}

export function Rerun({ job }: { job: Job }) {
  const { clone, done } = useCloning(job);
  return (
    <Action
      label="Rerun"
      look="primary"
      Icon={RotateCw}
      title={`Rerun ${job.name}`}
      action="Rerun"
      run={() => clone({ from_failed: true })}
      done={done}
    >
      <p>
        A new workflow reuses the jobs that succeeded. It runs the others again, with all that follows them
        and the clean-ups.
      </p>
    </Action>
  );
}

export function Fork({ job }: { job: Job }) {
  const { clone, done } = useCloning(job);
  const params = Object.fromEntries(
    Object.entries(job.params).map(([name, was]) => [name, { default: was }]),
  );
  const reusable = job.jobs.filter((part) => part.state === "succeeded").map((part) => part.name);
  return (
    <Action
      label="Fork"
      Icon={GitFork}
      title={`Fork ${job.name}`}
      action="Fork"
      run={(typed) =>
        clone({
          reuse: reusable.filter((name) => typed(`reuse.${name}`)),
          ...changedParams(params, typed),
        })
      }
      done={done}
    >
      <p>A new workflow with the same code.</p>
      <ParamFields params={params} />
      {reusable.length > 0 && (
        <Ticks legend="Reuse the results of">
          {reusable.map((name) => (
            <Checkbox key={name} name={`reuse.${name}`} label={name} />
          ))}
        </Ticks>
      )}
    </Action>
  );
}
