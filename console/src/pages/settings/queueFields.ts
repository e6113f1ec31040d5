import type { Schemas } from "@/api/types";
import { duration, value } from "@/ui/words";

export type Queue = Schemas["QueueInfo"];

interface QueueField {
  /** As `rota queues set` takes it. */
  key: string;
  label: string;
  example?: string;
  options?: Record<string, string>;
}

const QUOTAS = { guarantee: "Guarantee", ceiling: "Ceiling", user_limit: "Each user" };

const quota = (key: keyof typeof QUOTAS): QueueField[] => [
  { key: `${key}.gpu`, label: `${QUOTAS[key]}: GPUs` },
  { key: `${key}.cpu`, label: `${QUOTAS[key]}: CPUs` },
  { key: `${key}.memory`, label: `${QUOTAS[key]}: memory`, example: "64Gi" },
];

const DESCRIPTION = { key: "description", label: "Description" };
const PRIORITIES = [
  { key: "min_priority", label: "Lowest priority" },
  { key: "max_priority", label: "Highest priority" },
];

/** Row by row, what a queue's own administrators may set. */
export const OWN_ROWS: QueueField[][] = [[DESCRIPTION], quota("user_limit"), PRIORITIES];

export const ALL_ROWS: QueueField[][] = [
  [DESCRIPTION],
  quota("guarantee"),
  quota("ceiling"),
  quota("user_limit"),
  [
    { key: "review", label: "Review", options: { "": "never", always: "always" } },
    { key: "review_above_gpus", label: "Review above GPUs" },
    { key: "max_time", label: "Longest time", example: "12h" },
    ...PRIORITIES,
  ],
];

const LABELS: Record<string, string> = {
  ...Object.fromEntries(ALL_ROWS.flat().map(({ key, label }) => [key, label])),
  organisation: "Organisation",
  user_storage: "Each user: storage",
  weight: "Weight",
  max_grace: "Longest grace",
  preemptible: "Jobs are preemptible",
  nodes: "Nodes",
  shells_after_review: "Terminals after a review",
  ...QUOTAS,
};

/** `guarantee.gpu_models.A100` reads "Guarantee: A100". */
function labelOf(key: string) {
  const [quota = "", , ...name] = key.split(".");
  return LABELS[key] ?? (name.length ? `${LABELS[quota]}: ${name.join(".")}` : key);
}

export const labelled = (settings: Record<string, string>) =>
  Object.fromEntries(Object.entries(settings).map(([key, text]) => [labelOf(key), text]));

/** Every setting that it has, by its key, and written as one would type it. */
export function settingsOf(settings: object, prefix = ""): Record<string, string> {
  const entries = Object.entries(settings).flatMap(([name, given]) =>
    typeof given === "object" && given && !Array.isArray(given)
      ? Object.entries(settingsOf(given, `${prefix}${name}.`))
      : [[prefix + name, written(name, given)]],
  );
  return Object.fromEntries(entries);
}

function written(name: string, given: unknown) {
  if (Array.isArray(given)) return given.join(", ");
  if (typeof given !== "number") return value(given);
  if (name === "max_time" || name === "max_grace") return duration(given, 4).replaceAll(" ", "");
  if (name !== "memory" && name !== "user_storage") return String(given);
  const power = [4, 3, 2, 1].find((each) => given && given % 1024 ** each === 0) ?? 0;
  return given / 1024 ** power + (["", "Ki", "Mi", "Gi", "Ti"][power] ?? "");
}
