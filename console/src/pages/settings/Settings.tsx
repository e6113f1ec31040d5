import { Page } from "@/ui/Page";
import { Empty } from "@/ui/States";

export default function Settings() {
  return (
    <Page title="Settings">
      <Empty title="This page is not in the console yet">
        Use <code>rota token</code> for now.
      </Empty>
    </Page>
  );
}
