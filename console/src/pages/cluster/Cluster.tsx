import "./cluster.css";

import { api } from "@/api/client";
import type { Schemas } from "@/api/types";
import { Bar, Figure, Figures } from "@/ui/Figures";
import { Page } from "@/ui/Page";
import { Loaded } from "@/ui/States";
import { seriesColour } from "@/ui/theme";
import { count } from "@/ui/words";

import { Nodes } from "./Nodes";
import { Queues } from "./Queues";
import { type Resource, RESOURCES } from "./resources";
import { Usage } from "./Usage";

export default function Cluster() {
  const nodes = api.useQuery("get", "/nodes");
  const queues = api.useQuery("get", "/queues");
  return (
    <Page title="Cluster">
      <Loaded query={nodes}>
        {(nodes) => <Loaded query={queues}>{(queues) => <Parts nodes={nodes} queues={queues} />}</Loaded>}
      </Loaded>
    </Page>
  );
}

function Parts({ nodes, queues }: { nodes: Schemas["NodeInfo"][]; queues: Schemas["QueueInfo"][] }) {
  const sum = <T,>(all: T[], of: (each: T) => number) => all.reduce((total, each) => total + of(each), 0);
  const real = nodes.filter((node) => node.exists);
  const capacity = (resource: Resource) => sum(real, (node) => node[resource]);
  const names = queues.map((queue) => queue.name);
  const colourOf = (queue: string) =>
    names.includes(queue) ? seriesColour(names.indexOf(queue)) : undefined;
  const main = nodes.some((node) => node.gpu) ? "gpu" : "cpu";
  return (
    <>
      <Figures>
        {(["gpu", "cpu", "memory"] as const).filter(capacity).map((resource) => {
          const { label, format } = RESOURCES[resource];
          const portions = queues.map(({ name, used }) => ({
            amount: used[resource] ?? 0,
            colour: colourOf(name),
          }));
          const used = sum(real, (node) => node[`${resource}_used`]);
          const others = { amount: used - sum(portions, (each) => each.amount), colour: "var(--muted)" };
          return (
            <Figure
              key={resource}
              name={`${label} in use`}
              note={<Bar of={capacity(resource)} portions={[...portions, others]} />}
            >
              {format(used)} <small>of {format(capacity(resource))}</small>
            </Figure>
          );
        })}
        <Figure name="Jobs running" note={`${count(sum(queues, (queue) => queue.waiting))} queued`}>
          {count(sum(queues, (queue) => queue.running))}
        </Figure>
      </Figures>
      <Nodes nodes={nodes} colourOf={colourOf} />
      <Queues queues={queues} capacity={capacity} first={main} colourOf={colourOf} />
      <Usage first={main} colourOf={colourOf} />
    </>
  );
}
