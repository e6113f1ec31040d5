import "./Badge.css";

import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleX,
  Clock,
  Eye,
  LoaderCircle,
  type LucideIcon,
  SkipForward,
} from "lucide-react";
import type { ReactNode } from "react";

import type { JobState } from "@/api/types";

export type Tone = "neutral" | "accent" | "good" | "bad" | "warn" | "info";

/** In the order of a job's life. Each has a shape too, for those who cannot tell the colours apart. */
export const STATES: Record<JobState, { tone: Tone; Icon: LucideIcon }> = {
  waiting: { tone: "neutral", Icon: CircleDashed },
  review: { tone: "accent", Icon: Eye },
  queued: { tone: "warn", Icon: Clock },
  starting: { tone: "info", Icon: LoaderCircle },
  running: { tone: "info", Icon: CircleDot },
  stopping: { tone: "warn", Icon: LoaderCircle },
  paused: { tone: "neutral", Icon: CirclePause },
  succeeded: { tone: "good", Icon: CircleCheck },
  failed: { tone: "bad", Icon: CircleX },
  cancelled: { tone: "neutral", Icon: Ban },
  skipped: { tone: "neutral", Icon: SkipForward },
};

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

/** Of a job or a task. */
export function StateBadge({ state }: { state: JobState }) {
  const { tone, Icon } = STATES[state];
  return (
    <Badge tone={tone}>
      <Icon className={Icon === LoaderCircle ? "spin" : undefined} />
      {state}
    </Badge>
  );
}
