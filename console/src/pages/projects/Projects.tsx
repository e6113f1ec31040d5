import { Page } from "@/ui/Page";
import { Empty } from "@/ui/States";

export default function Projects() {
  return (
    <Page title="Projects">
      <Empty title="This page is not in the console yet">
        Use <code>rota project</code> for now.
      </Empty>
    </Page>
  );
}
