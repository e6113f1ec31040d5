import { type ReactNode, useState } from "react";

import { api } from "@/api/client";
import { type Job, ofJob, type Schemas } from "@/api/types";
import { Outcome } from "@/pages/submit/Outcome";
import { useSubmit } from "@/pages/submit/useSubmit";
import { FormDialog } from "@/ui/Dialog";
import type { Typed } from "@/ui/Form";
import { Loaded } from "@/ui/States";

import { ParamFields } from "./ParamFields";
import { changedParams, type Edits, type Params } from "./params";

interface Props {
  job: Job;
  title: string;
  action: string;
  onClose: () => void;
  /** Returns the request, apart from its params. */
  request: (typed: Typed) => Schemas["CloneRequest"];
  /** Whether the dialog says that it replaces a running service. */
  mayReplace?: boolean;
  /** Lays out the dialog around the fields of the job's params, which it may leave out. */
  children: (paramFields: ReactNode) => ReactNode;
}

/** The dialog of each action that makes a job from another: clone, rerun and fork. */
export function CloneDialog({ job, request, mayReplace, children, ...dialog }: Props) {
  const [edits, setEdits] = useState<Edits>({});
  const submit = useSubmit(job.id, { original: job.id });
  const record = api.useQuery("get", "/jobs/{job}/record", ofJob(job.id), { staleTime: Infinity });
  const types = (record.data?.spec.param_types ?? {}) as Params;
  const params = Object.fromEntries(
    Object.entries(job.params).map(([name, given]) => [name, { ...types[name], default: given }]),
  );
  const send = (typed: Typed) =>
    submit.mutate({ prepare: () => ({ ...request(typed), ...changedParams(params, edits) }), mayReplace });
  const fields = <ParamFields params={params} edits={edits} onChange={setEdits} />;
  return (
    <FormDialog {...dialog} onSubmit={send} isBusy={submit.isPending}>
      {/* The offer to replace a service repeats the refused request, so it ends with any edit. */}
      <div className="stack" onChange={() => submit.runningService && submit.reset()}>
        {children(<Loaded query={record}>{() => fields}</Loaded>)}
      </div>
      <Outcome submit={submit} />
    </FormDialog>
  );
}
