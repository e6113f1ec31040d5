import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import type { JobSummary } from "@/api/types";
import { Button } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { toast } from "@/ui/Toasts";
import { useVanishing } from "@/ui/vanishing";
import { bytes, plural } from "@/ui/words";

import { type Action, isService, type Outcome, serviceKey } from "./actions";

interface Props {
  action: Action;
  jobs: JobSummary[];
  /** Gets the ids of those for which it failed. */
  onDone?: (failed: string[]) => void;
}

function describe(jobs: JobSummary[], { isByVersion }: Action) {
  const [first] = jobs;
  if (!first) return "";
  if (!jobs.every((job) => isService(job) && serviceKey(job) === serviceKey(first)))
    return jobs.length === 1 ? first.name : plural(jobs.length, "job");
  return isByVersion ? `${plural(jobs.length, "version")} of ${first.name}` : first.name;
}

/** Acts on those of the jobs that it suits, and is not there if it suits none. */
export function ActionButton({ action, jobs, onDone }: Props) {
  // What was asked about is what is acted on, however the list changes meanwhile.
  const [asked, setAsked] = useState<JobSummary[] | null>(null);
  const nameOf = (some: JobSummary[]) => describe(some, action);
  const verb = action.verb ?? action.label;
  const { mutate, isPending } = useMutation({
    async mutationFn(chosen: JobSummary[]) {
      const outcome: Outcome = { failures: new Map(), unchanged: new Set(), freedBytes: 0 };
      await action.run(chosen, outcome);
      const { failures, unchanged, freedBytes } = outcome;
      const done = chosen.filter((job) => !failures.has(job.id) && !unchanged.has(job.id));
      const spared = chosen.filter((job) => unchanged.has(job.id));
      const failed = chosen.filter((job) => failures.has(job.id));
      const freed = freedBytes ? `, and freed ${bytes(freedBytes)}` : "";
      if (done.length) toast(`${action.done} ${nameOf(done)}${freed}`);
      if (spared.length) toast(`there was nothing to ${verb.toLowerCase()} for ${nameOf(spared)}`);
      const [message] = failures.values();
      if (message) toast(`could not ${verb.toLowerCase()} ${nameOf(failed)}: ${message}`, "bad");
      setAsked(null);
      onDone?.([...failures.keys()]);
    },
  });
  const question = asked && (action.question?.(nameOf(asked)) ?? `${verb} ${nameOf(asked)}?`);
  useVanishing(() => !isPending && question);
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
      {asked && question && (
        <FormDialog
          title={question}
          action={`${verb} ${asked.length === 1 ? "it" : "them"}`}
          tone="danger"
          isBusy={isPending}
          onSubmit={() => mutate(asked)}
          onClose={() => setAsked(null)}
        >
          <p>{action.warning}</p>
          {action.serviceWarning && asked.some(isService) && <p>{action.serviceWarning}</p>}
        </FormDialog>
      )}
    </>
  );
}
