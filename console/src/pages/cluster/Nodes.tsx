import { CircleOff, CirclePlay, Server } from "lucide-react";
import { type CSSProperties, useState } from "react";
import { Link } from "wouter";

import { api, http } from "@/api/client";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Action } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { Field, Input } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Empty, Loaded } from "@/ui/States";
import { bytes, capital, number, plural } from "@/ui/words";

import type { Colours } from "./resources";

type Node = Schemas["NodeInfo"];
type Holding = Schemas["GpuAllocation"];

const PAGE = 12;

export function Nodes({ nodes, colourOf }: { nodes: Node[]; colourOf: Colours }) {
  const holdings = api.useQuery("get", "/gpus");
  const [search, setSearch] = useState("");
  const byNode = Map.groupBy(holdings.data ?? [], (holding) => holding.node);
  const words = ({ name, gpu_model, note }: Node) => [
    name,
    gpu_model,
    note,
    ...(byNode.get(name) ?? []).flatMap(({ queue, job }) => [queue, job?.name, job?.owner]),
  ];
  const found = nodes.filter((node) =>
    words(node).join("\n").toLowerCase().includes(search.trim().toLowerCase()),
  );
  const [page, turner] = usePages(found, PAGE);
  return (
    <Card
      title="Nodes"
      isFlush
      actions={
        (nodes.length > PAGE || search) && (
          <>
            <Input
              type="search"
              aria-label="Find a node"
              placeholder="Node, model, job or user"
              value={search}
              onChange={(event) => setSearch(event.target.value)}
            />
            {turner}
          </>
        )
      }
    >
      <Loaded query={holdings}>
        {() =>
          page.length ? (
            <ul className="nodes">
              {page.map((node) => (
                <NodeRow
                  key={node.name}
                  node={node}
                  holdings={byNode.get(node.name) ?? []}
                  colourOf={colourOf}
                />
              ))}
            </ul>
          ) : (
            <Empty Icon={Server} title={search ? "No node matches" : "No node is known"}>
              {search ? (
                "Try fewer letters."
              ) : (
                <>
                  An administrator can find out why under <Message text="`rota doctor`" />
                </>
              )}
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

/** Who is on each GPU. Where devices have no numbers, they fill from the first. */
function seat(node: Node, holdings: Holding[]) {
  const seats = Array.from({ length: node.gpu }, (): Holding[] => []);
  for (const holding of holdings) {
    for (const device of holding.devices) seats[device]?.push(holding);
    for (let left = holding.devices.length ? 0 : holding.gpu; left > 0; left--)
      seats.find((each) => !each.length)?.push(holding);
  }
  return seats;
}

function NodeRow({ node, holdings, colourOf }: { node: Node; holdings: Holding[]; colourOf: Colours }) {
  const me = useMe();
  const seats = seat(node, holdings);
  const isNumbered = holdings.some((each) => each.devices.length);
  return (
    <li aria-label={node.name}>
      <div className="row">
        <h3>{node.name}</h3>
        {node.queues.length > 0 && <Badge>only for {node.queues.join(", ")}</Badge>}
        <span className="muted grow">
          {[
            node.gpu && node.gpu_model ? `${node.gpu} × ${node.gpu_model}` : plural(node.gpu, "GPU"),
            `${number(node.cpu_used)} of ${plural(node.cpu, "CPU")}`,
            `${bytes(node.memory_used)} of ${bytes(node.memory)}`,
            plural(node.jobs, "job"),
          ].join(" · ")}
        </span>
        {me.is_admin && node.exists && <Draining node={node} />}
      </div>
      {node.note && <p className="node-note">{capital(node.note)}</p>}
      {node.gpu > 0 && (
        <ol className="gpus">
          {seats.map((held, device) => (
            <li key={device} className={held.length ? "" : "free"}>
              {held.map(({ job, queue, gpu }, at) => (
                <div key={at} style={{ "--tone": queue && colourOf(queue) } as CSSProperties}>
                  {job ? (
                    <Link href={`/jobs/${job.id}`} className="plain clip" title={job.name}>
                      {job.name}
                    </Link>
                  ) : (
                    <span className="clip">In use</span>
                  )}
                  <small
                    className="clip"
                    title={queue ? `${job?.owner ?? "Someone"} in the queue ${queue}` : undefined}
                  >
                    {[gpu < 1 && `${number(gpu * 100)}%`, job?.owner, queue ?? "outside Rota"]
                      .filter(Boolean)
                      .join(" · ")}
                  </small>
                </div>
              ))}
              {!held.length && "Free"}
              {isNumbered && <span className="device">{device}</span>}
            </li>
          ))}
        </ol>
      )}
    </li>
  );
}

function Draining({ node: { name, is_drained } }: { node: Node }) {
  const params = { path: { node: name } };
  // The keys close an open dialog when another administrator acts first. It would otherwise become its opposite.
  return is_drained ? (
    <Action
      key="undrain"
      label="Undrain"
      look="quiet"
      Icon={CirclePlay}
      title={`Undrain ${name}`}
      action="Undrain"
      run={() => http.POST("/nodes/{node}/undrain", { params })}
      done={() => `the node ${name} takes jobs again`}
    >
      <p>Jobs may start on it again.</p>
    </Action>
  ) : (
    <Action
      key="drain"
      label="Drain"
      look="quiet"
      Icon={CircleOff}
      title={`Drain ${name}`}
      action="Drain"
      run={(typed) => http.POST("/nodes/{node}/drain", { params, body: { reason: typed("reason") || null } })}
      done={() => `the node ${name} is drained`}
    >
      <p>Nothing more starts on it. What runs on it goes on.</p>
      <Field label="Reason" hint="Everybody can read it.">
        <Input name="reason" />
      </Field>
    </Action>
  );
}
