import type { Schemas } from "@/api/types";

export type Trial = Schemas["ChildJob"];

/** A trial's name is its sweep's and a number, so little of it need be shown. */
export const MOST_NAME_LETTERS = 22;

/** A job file's `sweep` block, in its native form. */
export interface Plan {
  params: Record<string, { log?: boolean }>;
  metric: { name: string; goal: "min" | "max" } | null;
  parallel: number;
  early_stopping: object | null;
}
