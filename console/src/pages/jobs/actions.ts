import { Ban, FastForward, Pause, Play, Trash2, Undo2 } from "lucide-react";

import { http } from "@/api/client";
import { hasEnded, type JobSummary, ofJob } from "@/api/types";

const MAX_PARALLEL = 4;

interface Outcome {
  /** The message for each job that failed, by its id. */
  failures: Map<string, string>;
  freedBytes: number;
}

export interface Action {
  label: string;
  done: string;
  Icon: typeof Ban;
  suits: (job: JobSummary) => boolean;
  run: (ids: string[]) => Promise<Outcome>;
  /** These two are for a label that cannot take an object. */
  verb?: string;
  question?: (jobs: string) => string;
  /** With this, it asks first. */
  warning?: string;
}

/** Acts on all the jobs with one request. */
function inBulk(action: "cancel" | "pause" | "resume" | "remove" | "restore"): Action["run"] {
  return async (ids) => {
    const failures = new Map<string, string>();
    try {
      const { data } = await http.POST("/bulk/{action}", { params: { path: { action } }, body: { ids } });
      for (const { id, message } of data?.refused ?? []) failures.set(id, message);
      for (const id of data?.unmatched ?? []) failures.set(id, "it is no longer in this list");
    } catch (error) {
      for (const id of ids) failures.set(id, (error as Error).message);
    }
    return { failures, freedBytes: 0 };
  };
}

/** Sends one request for each job. If `send` gives a number, that is the bytes that it has freed. */
function oneByOne(send: (id: string) => Promise<unknown>): Action["run"] {
  return async (ids) => {
    const [left, outcome] = [ids.values(), { failures: new Map<string, string>(), freedBytes: 0 }];
    const work = async () => {
      for (const id of left) {
        const answer = await send(id).catch((error: Error) => outcome.failures.set(id, error.message));
        if (typeof answer === "number") outcome.freedBytes += answer;
      }
    };
    await Promise.all(Array.from({ length: MAX_PARALLEL }, work));
    return outcome;
  };
}

export const ACTIONS: Action[] = [
  {
    label: "Pause",
    done: "paused",
    Icon: Pause,
    suits: (job) =>
      ["waiting", "queued", "starting", "running"].includes(job.state) && job.kind !== "replica",
    run: inBulk("pause"),
  },
  {
    label: "Resume",
    done: "resumed",
    Icon: Play,
    suits: (job) => job.state === "paused",
    run: inBulk("resume"),
  },
  {
    label: "Proceed",
    done: "stopped waiting for the reviews of",
    Icon: FastForward,
    suits: (job) => job.reason_code === "waiting_for_reviews",
    run: oneByOne((id) => http.POST("/jobs/{job}/proceed", ofJob(id))),
    verb: "Proceed with",
    question: (jobs) => `Start ${jobs} without the sites that are still reviewing?`,
    warning: "It starts as soon as enough sites are ready. Its result lacks the other sites' data.",
  },
  {
    label: "Cancel",
    done: "cancelled",
    Icon: Ban,
    suits: (job) => !hasEnded(job.state),
    run: inBulk("cancel"),
    warning: "Tasks are stopped, and do not start again. Logs and outputs are kept.",
  },
  {
    label: "Remove",
    done: "removed",
    Icon: Trash2,
    suits: (job) => hasEnded(job.state) && !job.parent,
    run: inBulk("remove"),
    warning: "Until it is purged, a removed job can be restored: choose Removed in the list of jobs.",
  },
];

export const RESTORE: Action = {
  label: "Restore",
  done: "restored",
  Icon: Undo2,
  suits: () => true,
  run: inBulk("restore"),
};

export const PURGE: Action = {
  label: "Delete for good",
  done: "deleted",
  Icon: Trash2,
  suits: (job) => hasEnded(job.state) && !job.parent,
  run: oneByOne(async (id) => {
    const { data } = await http.POST("/jobs/{job}/purge", ofJob(id));
    if (data?.problem) throw new Error(data.problem);
    return data?.freed;
  }),
  question: (jobs) => `Delete ${jobs} for good?`,
  verb: "Delete",
  warning: "Logs, outputs and checkpoints are deleted now. This cannot be undone.",
};
