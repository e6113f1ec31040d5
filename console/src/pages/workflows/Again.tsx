import { GitFork, RotateCw } from "lucide-react";
import { useState } from "react";

import type { Job } from "@/api/types";
import { CloneDialog } from "@/pages/job/CloneDialog";
import { Button } from "@/ui/Button";
import { Checkbox } from "@/ui/Form";
import { Ticks } from "@/ui/Ticks";

export function Rerun({ job }: { job: Job }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button tone="primary" Icon={RotateCw} onClick={() => setOpen(true)}>
        Rerun
      </Button>
      {isOpen && (
        <CloneDialog
          job={job}
          title={`Rerun ${job.name}`}
          action="Rerun"
          request={() => ({ from_failed: true })}
          onClose={() => setOpen(false)}
        >
          {() => (
            <p>
              A new workflow reuses the jobs that succeeded. It runs the others again, with all that follows
              them and the clean-ups.
            </p>
          )}
        </CloneDialog>
      )}
    </>
  );
}

export function Fork({ job }: { job: Job }) {
  const [isOpen, setOpen] = useState(false);
  const reusable = job.jobs.filter((part) => part.state === "succeeded").map((part) => part.name);
  return (
    <>
      <Button Icon={GitFork} onClick={() => setOpen(true)}>
        Fork
      </Button>
      {isOpen && (
        <CloneDialog
          job={job}
          title={`Fork ${job.name}`}
          action="Fork"
          request={(typed) => ({
            reuse: reusable.filter((name) => typed(`reuse.${name}`)),
            force: !!typed("force"),
          })}
          onClose={() => setOpen(false)}
        >
          {(paramFields) => (
            <>
              <p>A new workflow with the same code.</p>
              {paramFields}
              {reusable.length > 0 && (
                <Ticks legend="Reuse the results of">
                  {reusable.map((name) => (
                    <Checkbox key={name} name={`reuse.${name}`} label={name} />
                  ))}
                </Ticks>
              )}
              {reusable.length > 0 && (
                <Checkbox name="force" label="Reuse them even if their params changed" />
              )}
            </>
          )}
        </CloneDialog>
      )}
    </>
  );
}
