import type { Schemas } from "@/api/types";
import type { Typed } from "@/ui/edits";
import { value } from "@/ui/words";

export type Project = Schemas["ProjectInfo"];

export const SHARES = ["messages", "logs", "metrics", "outputs"] as const;

export const tickedShares = (fields: Typed) => SHARES.filter((each) => fields(`shares.${each}`));

export const ofProject = (project: Project) => ({ params: { path: { project: project.name } } });

export const isHost = ({ host, sites }: Project) => sites.some((site) => site.is_here && site.name === host);

const KINDS: Record<string, string> = {
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
};

export function boundsInWords({ type, min, max, choices }: Record<string, unknown>) {
  if (Array.isArray(choices) && choices.length) return `one of ${choices.map(value).join(", ")}`;
  if (type === "string") return `text of up to ${max ?? 256} characters`;
  return [KINDS[String(type)], min != null && `from ${min}`, max != null && `to ${max}`]
    .filter(Boolean)
    .join(" ");
}
