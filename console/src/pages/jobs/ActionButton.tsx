import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import type { JobSummary } from "@/api/types";
import { Button } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { toast } from "@/ui/Toasts";
import { bytes, plural } from "@/ui/words";

import type { Action } from "./actions";

const AT_ONCE = 4;

interface Props {
  action: Action;
  jobs: JobSummary[];
  /** Gets the ids of those for which it failed. */
  onDone?: (failed: string[]) => void;
}

/** Acts on those of the jobs that it suits, and is not there if it suits none. */
export function ActionButton({ action, jobs, onDone }: Props) {
  // What was asked about is what is acted on, however the list changes meanwhile.
  const [asked, setAsked] = useState<JobSummary[] | null>(null);
  const nameOf = (some: JobSummary[]) => (some.length === 1 && some[0]?.name) || plural(some.length, "job");
  const verb = action.verb ?? action.label;
  const { mutate, isPending } = useMutation({
    async mutationFn(chosen: JobSummary[]) {
      const [left, failures] = [chosen.values(), new Map<JobSummary, Error>()];
      let freed = 0;
      const work = async () => {
        for (const job of left) {
          const answer = await action.run(job.id).catch((error) => failures.set(job, error));
          if (typeof answer === "number") freed += answer;
        }
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
      const [done, [error]] = [chosen.filter((job) => !failures.has(job)), [...failures.values()]];
      if (done.length) toast(`${action.done} ${nameOf(done)}${freed ? `, and freed ${bytes(freed)}` : ""}`);
      if (error)
        toast(`could not ${verb.toLowerCase()} ${nameOf([...failures.keys()])}: ${error.message}`, "bad");
      setAsked(null);
      onDone?.([...failures.keys()].map((job) => job.id));
    },
  });
  const suited = jobs.filter(action.suits);
  return (
    <>
      {suited.length > 0 && (
        <Button
          Icon={action.Icon}
          isBusy={isPending}
          onClick={() => (action.warning ? setAsked(suited) : mutate(suited))}
        >
          {action.label}
        </Button>
      )}
      {asked && (
        <FormDialog
          title={action.question?.(nameOf(asked)) ?? `${verb} ${nameOf(asked)}?`}
          action={`${verb} ${asked.length === 1 ? "it" : "them"}`}
          tone="danger"
          isBusy={isPending}
          onSubmit={() => mutate(asked)}
          onClose={() => setAsked(null)}
        >
          <p>{action.warning}</p>
        </FormDialog>
      )}
    </>
  );
}
