import { JobList } from "@/pages/jobs/JobList";
import { Page } from "@/ui/Page";

export default function Workflows() {
  return (
    <Page title="Workflows">
      <JobList kind="workflow" />
    </Page>
  );
}
