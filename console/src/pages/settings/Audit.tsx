import { keepPreviousData } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";

import { api } from "@/api/client";
import { useAddress } from "@/ui/address";
import { Badge } from "@/ui/Badge";
import { Input } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { useCursor } from "@/ui/paging";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { capital } from "@/ui/words";

const FILTERS = ["user", "action", "target"];

const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function Audit() {
  const [given, change] = useAddress();
  const { cursor, turner, rewind } = useCursor();
  const filters = Object.fromEntries(FILTERS.map((name) => [name, given(name).trim() || undefined]));
  const page = api.useQuery(
    "get",
    "/audit",
    { params: { query: { ...filters, cursor } } },
    { placeholderData: keepPreviousData },
  );
  const filter = (name: string, text: string) => {
    change({ [name]: text }, { replace: true });
    rewind();
  };
  const cut = (text: string) => (
    <span className="clip audited" title={text}>
      {text}
    </span>
  );
  return (
    <Card
      title="Every change, sign-in and refusal"
      isFlush
      actions={
        <>
          {FILTERS.map((name) => (
            <Input
              key={name}
              type="search"
              size={14}
              aria-label={capital(name)}
              placeholder={capital(name)}
              value={given(name)}
              onChange={(event) => filter(name, event.target.value)}
            />
          ))}
          {turner(page)}
        </>
      }
    >
      <Loaded query={page}>
        {({ entries }) => (
          <Table
            label="Audit log"
            rows={entries}
            keyOf={(_, index) => index}
            empty={
              <Empty Icon={ScrollText} title="No entry matches">
                A filter takes a whole name, such as <code>job.submit</code> for an action.
              </Empty>
            }
            columns={[
              {
                title: "When",
                cell: ({ at }) => (
                  <time dateTime={at} className="muted">
                    {moment.format(new Date(at))}
                  </time>
                ),
              },
              { title: "User", cell: ({ user }) => <strong>{cut(user)}</strong> },
              {
                title: "Action",
                cell: ({ action, allowed }) => (
                  <span className="mono">
                    {!allowed && <Badge tone="bad">refused</Badge>} {cut(action)}
                  </span>
                ),
              },
              { title: "Target", cell: ({ target }) => cut(target) },
              {
                title: "Detail",
                kind: "wide",
                cell: ({ detail }) => (
                  <span className="muted" title={detail}>
                    {detail}
                  </span>
                ),
              },
              { title: "From", cell: ({ address }) => <span className="muted">{address}</span> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
