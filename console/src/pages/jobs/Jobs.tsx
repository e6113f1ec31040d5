import { Page } from "@/ui/Page";

import { JobList } from "./JobList";

export default function Jobs() {
  return (
    <Page title="Jobs">
      <JobList />
    </Page>
  );
}
