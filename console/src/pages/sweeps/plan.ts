import type { Schemas } from "@/api/types";

export type Trial = Schemas["ChildJob"];

/** A job file's `sweep` block, in its native form. */
export interface Plan {
  params: Record<string, { log?: boolean }>;
  metric: { name: string; goal: "min" | "max" } | null;
  parallel: number;
  early_stopping: object | null;
}
