import type { Job } from "@/api/types";
import { Facts } from "@/ui/Page";

/** A tab of a federated job's page. */
export default function Sites({ job }: { job: Job }) {
  return <Facts of={Object.fromEntries(job.sites.map((site) => [site.name, site.reason]))} />;
}
