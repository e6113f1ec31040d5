import { Page } from "@/ui/Page";
import { Empty } from "@/ui/States";

export default function Submit() {
  return (
    <Page title="Submit">
      <Empty title="This page is not in the console yet">
        Use <code>rota run</code> for now.
      </Empty>
    </Page>
  );
}
