import type { Job } from "@/api/types";
import { capital } from "@/ui/words";

/** Begins a reason with a capital, unless it begins with the name of a job or a site, whose case matters. */
export function headed(reason: string, job: Job) {
  const [first] = reason.split(/[ ,;]/, 1);
  return [job, ...job.jobs, ...job.sites].some(({ name }) => name === first) ? reason : capital(reason);
}
