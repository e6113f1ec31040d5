import { useState } from "react";
import { Link } from "wouter";

import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Badge } from "@/ui/Badge";
import { Bar, Swatch } from "@/ui/Figures";
import { Card } from "@/ui/Page";
import { Table } from "@/ui/Table";
import { Choice } from "@/ui/Tabs";
import { count } from "@/ui/words";

import { type Colours, type Resource, RESOURCES } from "./resources";

type Queue = Schemas["QueueInfo"];

interface Props {
  queues: Queue[];
  capacity: (resource: Resource) => number;
  first: Resource;
  colourOf: Colours;
}

export function Queues({ queues, capacity, first, colourOf }: Props) {
  const me = useMe();
  const [resource, setResource] = useState(first);
  const { format } = RESOURCES[resource];
  const of = (queue: Queue, part: "guarantee" | "used" | "borrowed" | "ceiling") => queue[part][resource];
  const shown = (amount?: number) =>
    amount === undefined ? <span className="muted">–</span> : format(amount);
  const whole = Math.max(capacity(resource), ...queues.map((queue) => of(queue, "guarantee") ?? 0));
  return (
    <Card
      title="Queues"
      isFlush
      actions={
        <>
          {me.mayManage() && (
            <Link href="/settings/queues" className="button quiet">
              Change
            </Link>
          )}
          <Choice
            label="Resource of the queues"
            options={{ gpu: "GPUs", cpu: "CPUs", memory: "Memory" }}
            value={resource}
            onChange={setResource}
          />
        </>
      }
    >
      <Table
        label="Queues"
        rows={queues}
        keyOf={(queue) => queue.name}
        columns={[
          {
            title: "Queue",
            cell: ({ name, settings }) => (
              <strong className="queue" title={settings.description as string | undefined}>
                <Swatch colour={colourOf(name)} /> {name}
              </strong>
            ),
          },
          {
            title: "Share",
            head: "Its share of the cluster: borrowed is striped, and the mark is its guarantee",
            kind: "wide",
            cell(queue) {
              const [colour, borrowed] = [colourOf(queue.name), of(queue, "borrowed") ?? 0];
              const own = { amount: (of(queue, "used") ?? 0) - borrowed, colour };
              return (
                <Bar
                  of={whole}
                  mark={of(queue, "guarantee")}
                  portions={[own, { amount: borrowed, colour, isStriped: true }]}
                />
              );
            },
          },
          { title: "Guarantee", kind: "number", cell: (queue) => shown(of(queue, "guarantee")) },
          { title: "In use", kind: "number", cell: (queue) => <strong>{shown(of(queue, "used"))}</strong> },
          {
            title: "Borrowed",
            kind: "number",
            cell: (queue) =>
              of(queue, "borrowed") ? <Badge tone="warn">{shown(of(queue, "borrowed"))}</Badge> : shown(),
          },
          { title: "Ceiling", kind: "number", cell: (queue) => shown(of(queue, "ceiling")) },
          { title: "Running", kind: "number", cell: (queue) => count(queue.running) },
          { title: "Queued", kind: "number", cell: (queue) => count(queue.waiting) },
          { title: "In review", kind: "number", cell: (queue) => count(queue.in_review) },
        ]}
      />
    </Card>
  );
}
