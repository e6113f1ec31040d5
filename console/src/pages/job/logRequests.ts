import { http } from "@/api/client";
import type { Schemas } from "@/api/types";

export type LogWindow = Schemas["LogWindow"];
export type LogMatch = Schemas["LogMatch"];

export interface LogSource {
  job: string;
  site?: string;
  task?: string;
  attempt?: number;
}

/** A line by its name, or an offset in bytes. With neither, it is the log's end. */
export interface Place {
  line?: string;
  offset?: number;
}

export const nameOf = ({ task, place }: { task: string; place: number }) => `${task}:${place}`;

export async function readWindow(
  { job, site, ...chosen }: LogSource,
  place: Place & { lines?: number },
  signal: AbortSignal,
) {
  const query = { ...chosen, ...place };
  const { data } = await (site
    ? http.GET("/jobs/{job}/sites/{site}/logs/window", { params: { path: { job, site }, query }, signal })
    : http.GET("/jobs/{job}/logs/window", { params: { path: { job }, query }, signal }));
  return data as LogWindow;
}

export async function readMatches(
  { job, site, ...chosen }: LogSource,
  wanted: { text: string; cursor?: string; limit: number },
  signal: AbortSignal,
) {
  const query = { ...chosen, ...wanted };
  const { data } = await (site
    ? http.GET("/jobs/{job}/sites/{site}/logs/matches", { params: { path: { job, site }, query }, signal })
    : http.GET("/jobs/{job}/logs/matches", { params: { path: { job }, query }, signal }));
  return data as Schemas["LogMatches"];
}
