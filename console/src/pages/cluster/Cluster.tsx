import { Page } from "@/ui/Page";
import { Empty } from "@/ui/States";

export default function Cluster() {
  return (
    <Page title="Cluster">
      <Empty title="This page is not in the console yet">
        Use <code>rota nodes</code> for now.
      </Empty>
    </Page>
  );
}
