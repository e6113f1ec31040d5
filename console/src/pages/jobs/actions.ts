import { Ban, FastForward, Pause, Play, Trash2, Undo2 } from "lucide-react";

import { http } from "@/api/client";
import { hasEnded, type JobSummary, ofJob } from "@/api/types";

export interface Action {
  label: string;
  done: string;
  Icon: typeof Ban;
  suits: (job: JobSummary) => boolean;
  /** A number that it gives is the bytes that it has freed. */
  run: (id: string) => Promise<unknown>;
  /** These two are for a label that cannot take an object. */
  verb?: string;
  question?: (jobs: string) => string;
  /** With this, it asks first. */
  warning?: string;
}

export const ACTIONS: Action[] = [
  {
    label: "Pause",
    done: "paused",
    Icon: Pause,
    suits: (job) =>
      ["waiting", "queued", "starting", "running"].includes(job.state) && job.kind !== "replica",
    run: (id) => http.POST("/jobs/{job}/pause", ofJob(id)),
  },
  {
    label: "Resume",
    done: "resumed",
    Icon: Play,
    suits: (job) => job.state === "paused",
    run: (id) => http.POST("/jobs/{job}/resume", ofJob(id)),
  },
  {
    label: "Proceed",
    done: "stopped waiting for the reviews of",
    Icon: FastForward,
    suits: (job) => job.reason_code === "waiting_for_reviews",
    run: (id) => http.POST("/jobs/{job}/proceed", ofJob(id)),
    verb: "Proceed with",
    question: (jobs) => `Start ${jobs} without the sites that are still reviewing?`,
    warning: "It starts as soon as enough sites are ready. Its result lacks the other sites' data.",
  },
  {
    label: "Cancel",
    done: "cancelled",
    Icon: Ban,
    suits: (job) => !hasEnded(job.state),
    run: (id) => http.POST("/jobs/{job}/cancel", ofJob(id)),
    warning: "Tasks are stopped, and do not start again. Logs and outputs are kept.",
  },
  {
    label: "Remove",
    done: "removed",
    Icon: Trash2,
    suits: (job) => hasEnded(job.state) && !job.parent,
    run: (id) => http.DELETE("/jobs/{job}", ofJob(id)),
    warning: "Until it is purged, a removed job can be restored: choose Removed in the list of jobs.",
  },
];

export const RESTORE: Action = {
  label: "Restore",
  done: "restored",
  Icon: Undo2,
  suits: () => true,
  run: (id) => http.POST("/jobs/{job}/restore", ofJob(id)),
};

export const PURGE: Action = {
  label: "Delete for good",
  done: "deleted",
  Icon: Trash2,
  suits: (job) => hasEnded(job.state) && !job.parent,
  run: async (id) => {
    const { data } = await http.POST("/jobs/{job}/purge", ofJob(id));
    if (data?.problem) throw new Error(data.problem);
    return data?.freed;
  },
  question: (jobs) => `Delete ${jobs} for good?`,
  verb: "Delete",
  warning: "Logs, outputs and checkpoints are deleted now. This cannot be undone.",
};
