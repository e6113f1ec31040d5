import { JobList } from "@/pages/jobs/JobList";
import { Page } from "@/ui/Page";

export default function Sweeps() {
  return (
    <Page title="Sweeps">
      <JobList kind="sweep" />
    </Page>
  );
}
