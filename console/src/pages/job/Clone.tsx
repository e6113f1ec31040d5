import { CopyPlus } from "lucide-react";
import { useState } from "react";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import type { Job } from "@/api/types";
import { RunningService } from "@/pages/submit/Outcome";
import { Button } from "@/ui/Button";
import { Checkbox, Field, Input } from "@/ui/Form";

import { CloneDialog } from "./CloneDialog";

export function Clone({ job }: { job: Job }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button Icon={CopyPlus} onClick={() => setOpen(true)}>
        Clone
      </Button>
      {isOpen && <Cloning job={job} onClose={() => setOpen(false)} />}
    </>
  );
}

function Cloning({ job, onClose }: { job: Job; onClose: () => void }) {
  const me = useMe();
  const [typedName, setName] = useState(job.name);
  const name = typedName === job.name ? job.name : typedName.trim();
  const services = api.useQuery("get", "/services", {}, { enabled: job.kind === "service" });
  // The server refuses to replace another user's service, or one in another queue.
  const isReplacing =
    job.kind === "service" &&
    services.data?.some((each) => each.name === name && each.owner === me.name && each.queue === job.queue);
  return (
    <CloneDialog
      job={job}
      title={`Run ${job.name} again`}
      action={isReplacing ? "Replace the service" : "Submit"}
      mayReplace={isReplacing}
      request={(typed) => ({ overrides: name === job.name ? {} : { name }, resume: !!typed("resume") })}
      onClose={onClose}
    >
      {(paramFields) => (
        <>
          <p className="muted">
            {job.code || job.kind === "workflow"
              ? "The clone runs exactly the same code."
              : "This job has no snapshot of its code, so the clone runs its files as they are now."}
          </p>
          <Field label="Name">
            <Input value={typedName} onChange={(event) => setName(event.target.value)} required />
          </Field>
          <div className="outcome" aria-live="polite">
            {isReplacing && <RunningService name={name} />}
          </div>
          {paramFields}
          {job.tasks.length > 0 && !job.sites.length && (
            <Checkbox name="resume" label="Start from a copy of its checkpoints" />
          )}
        </>
      )}
    </CloneDialog>
  );
}
