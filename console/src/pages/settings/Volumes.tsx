import { HardDrive } from "lucide-react";

import { api } from "@/api/client";
import { Badge } from "@/ui/Badge";
import { Card } from "@/ui/Page";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";

export function Volumes() {
  const volumes = api.useQuery("get", "/volumes");
  const where = (
    <>
      under <code>kubernetes.volumes</code> in the server's settings
    </>
  );
  return (
    <Card
      title="Volumes"
      isFlush
      actions={!!volumes.data?.length && <span className="muted">Change them {where}</span>}
    >
      <Loaded query={volumes}>
        {(rows) => (
          <Table
            label="Volumes"
            rows={rows}
            keyOf={(volume) => volume.name}
            empty={
              <Empty Icon={HardDrive} title="No volumes">
                On Kubernetes, name them {where}. Local tasks need none: they see the machine's own folders.
              </Empty>
            }
            columns={[
              { title: "Name", cell: ({ name }) => <strong>{name}</strong> },
              { title: "Mounted at", cell: ({ mount }) => <span className="mono">{mount ?? "–"}</span> },
              { title: "Kind", cell: ({ kind }) => kind },
              {
                title: "Source",
                kind: "wide",
                cell({ source, sub_path }) {
                  const whole = sub_path ? `${source}, folder ${sub_path}` : source;
                  return (
                    <span className="mono muted" title={whole}>
                      {whole}
                    </span>
                  );
                },
              },
              {
                title: "Queues",
                cell: ({ queues, not_for }) =>
                  queues?.filter((queue) => !not_for.includes(queue)).join(", ") ??
                  (not_for.length ? `all but ${not_for.join(", ")}` : "all"),
              },
              {
                title: "Use",
                cell: (volume) => (
                  <>
                    <Badge>{volume.read_only ? "read-only" : "writable"}</Badge>{" "}
                    {volume.on_request && <Badge>on request</Badge>}{" "}
                    {volume.has_checkpoints && <Badge tone="accent">checkpoints</Badge>}
                  </>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
