import { CopyPlus } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";

import { api, SHOWS_ERROR } from "@/api/client";
import { type Job, ofJob } from "@/api/types";
import { Button } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { Checkbox, Field, Input, type Typed } from "@/ui/Form";

import { changedParams, ParamFields } from "./ParamFields";

export function Clone({ job }: { job: Job }) {
  const [isOpen, setOpen] = useState(false);
  const [, navigate] = useLocation();
  const clone = api.useMutation("post", "/jobs/{job}/clone", {
    ...SHOWS_ERROR,
    onSuccess: (receipt) => navigate(`/jobs/${receipt.job.id}`),
  });
  const params = Object.fromEntries(
    Object.entries(job.params).map(([name, given]) => [name, { default: given }]),
  );
  const submit = (typed: Typed) =>
    clone.mutate({
      ...ofJob(job.id),
      body: {
        ...changedParams(params, typed),
        overrides: { name: typed("name") },
        resume: !!typed("resume"),
      },
    });
  return (
    <>
      <Button Icon={CopyPlus} onClick={() => setOpen(true)}>
        Clone
      </Button>
      {isOpen && (
        <FormDialog
          title={`Run ${job.name} again`}
          action="Submit"
          onSubmit={submit}
          error={clone.error}
          isBusy={clone.isPending}
          onClose={() => setOpen(false)}
        >
          <p className="muted">
            {job.code || job.kind === "workflow"
              ? "The clone runs exactly the same code."
              : "This job has no snapshot of its code, so the clone runs its files as they are now."}
          </p>
          <Field label="Name">
            <Input name="name" defaultValue={job.name} required />
          </Field>
          <ParamFields params={params} />
          {job.tasks.length > 0 && !job.sites.length && (
            <Checkbox name="resume" label="Start from a copy of its checkpoints" />
          )}
        </FormDialog>
      )}
    </>
  );
}
