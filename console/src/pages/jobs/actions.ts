import { Ban, FastForward, Pause, Play, Trash2, Undo2 } from "lucide-react";

import { http } from "@/api/client";
import { hasEnded, type JobSummary, ofJob } from "@/api/types";

const MAX_PARALLEL = 4;

/** Each action adds to it as its requests are answered. */
export interface Outcome {
  /** The message for each job that failed, by its id. */
  failures: Map<string, string>;
  /** The ids of the jobs that needed no change, such as one that ended just before it was cancelled. */
  unchanged: Set<string>;
  freedBytes: number;
}

type Run = (jobs: JobSummary[], outcome: Outcome) => Promise<unknown>;

export interface Action {
  label: string;
  done: string;
  Icon: typeof Ban;
  suits: (job: JobSummary) => boolean;
  run: Run;
  /** These two are for a label that cannot take an object. */
  verb?: string;
  question?: (jobs: string) => string;
  /** With this, it asks first. */
  warning?: string;
  /** It is added to the warning if a service is among the jobs. */
  serviceWarning?: string;
  /** It acts on the chosen versions of a service, and not on the service. */
  isByVersion?: boolean;
}

export const isService = (job: JobSummary) => job.kind === "service";

/** The versions of one service have the same key. */
export const serviceKey = ({ name, owner, queue }: JobSummary) => JSON.stringify([name, owner, queue]);

/** Acts on all the jobs with one request. */
function inBulk(action: "cancel" | "pause" | "resume" | "remove" | "restore"): Run {
  return async (jobs, { failures, unchanged }) => {
    const ids = jobs.map((job) => job.id);
    if (!ids.length) return;
    try {
      const { data } = await http.POST("/bulk/{action}", { params: { path: { action } }, body: { ids } });
      for (const { id, message } of data?.refused ?? []) failures.set(id, message);
      for (const id of data?.unmatched ?? []) failures.set(id, "it is no longer in this list");
      for (const id of data?.unchanged ?? []) unchanged.add(id);
    } catch (error) {
      for (const id of ids) failures.set(id, (error as Error).message);
    }
  };
}

/** Sends one request for each job. If `send` gives a number, that is the bytes that it has freed. */
function oneByOne(send: (id: string) => Promise<unknown>): Run {
  return async (jobs, outcome) => {
    const left = jobs.values();
    const work = async () => {
      for (const { id } of left) {
        const answer = await send(id).catch((error: Error) => outcome.failures.set(id, error.message));
        if (typeof answer === "number") outcome.freedBytes += answer;
      }
    };
    await Promise.all(Array.from({ length: MAX_PARALLEL }, work));
  };
}

/** Sends one request for each service, however many of its versions are among the jobs. */
function onServices(action: "cancel" | "pause" | "resume" | "remove"): Run {
  const send = oneByOne((job) =>
    http.POST("/jobs/{job}/service/{action}", { params: { path: { job, action } } }),
  );
  return async (jobs, outcome) => {
    const oneOfEach = new Map(jobs.map((job) => [serviceKey(job), job]));
    await send([...oneOfEach.values()], outcome);
    for (const job of jobs) {
      const failure = outcome.failures.get(oneOfEach.get(serviceKey(job))?.id ?? "");
      if (failure) outcome.failures.set(job.id, failure);
    }
  };
}

function onAnyKind(action: "cancel" | "pause" | "resume"): Run {
  return (jobs, outcome) => {
    const { services = [], others = [] } = Object.groupBy(jobs, (job) =>
      isService(job) ? "services" : "others",
    );
    return Promise.all([onServices(action)(services, outcome), inBulk(action)(others, outcome)]);
  };
}

const REMOVE: Action = {
  label: "Remove",
  done: "removed",
  Icon: Trash2,
  suits: (job) => hasEnded(job.state) && !job.parent,
  run: inBulk("remove"),
  warning: "Until it is purged, a removed job can be restored: choose Removed in the list of jobs.",
  serviceWarning: "A service's other versions stay. Its own page removes them all.",
  isByVersion: true,
};

const WHILE_OPEN: Action[] = [
  {
    label: "Pause",
    done: "paused",
    Icon: Pause,
    suits: (job) =>
      ["waiting", "queued", "starting", "running"].includes(job.state) && job.kind !== "replica",
    run: onAnyKind("pause"),
  },
  {
    label: "Resume",
    done: "resumed",
    Icon: Play,
    suits: (job) => job.state === "paused",
    run: onAnyKind("resume"),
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
    // A service's version that is only draining no longer stands for the service.
    suits: (job) =>
      !hasEnded(job.state) && !(isService(job) && job.state === "stopping" && job.reason_code !== "paused"),
    run: onAnyKind("cancel"),
    warning: "Tasks are stopped, and do not start again. Logs and outputs are kept.",
    serviceWarning: "A service stops as a whole, with any update to it, and its URL no longer answers.",
  },
];

export const ACTIONS = [...WHILE_OPEN, REMOVE];

export const RESTORE: Action = {
  label: "Restore",
  done: "restored",
  Icon: Undo2,
  suits: (job) => !job.parent,
  run: inBulk("restore"),
  isByVersion: true,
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
  isByVersion: true,
};

/** On a service's own page, Remove takes every version too. */
export const SERVICE_ACTIONS: Action[] = [
  ...WHILE_OPEN,
  { ...REMOVE, run: onServices("remove"), serviceWarning: "Every version is removed.", isByVersion: false },
];

/** The server brings back the versions that were removed together. */
export const RESTORE_SERVICE: Action = {
  ...RESTORE,
  run: oneByOne((id) => http.POST("/jobs/{job}/restore", ofJob(id))),
  isByVersion: false,
};
