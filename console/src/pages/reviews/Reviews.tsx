import { Page } from "@/ui/Page";
import { Empty } from "@/ui/States";

export default function Reviews() {
  return (
    <Page title="Reviews">
      <Empty title="This page is not in the console yet">
        Use <code>rota reviews</code> for now.
      </Empty>
    </Page>
  );
}
