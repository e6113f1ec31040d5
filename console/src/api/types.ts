import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Job = Schemas["JobInfo"];
export type JobSummary = Schemas["JobSummary"];
export type JobState = JobSummary["state"];
export type JobKind = JobSummary["kind"];

export const hasEnded = (state: JobState) => ["succeeded", "failed", "cancelled", "skipped"].includes(state);

/** What a route under /jobs/{job} takes. */
export const ofJob = (job: string) => ({ params: { path: { job } } });
