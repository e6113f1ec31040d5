import { Scaling, ScrollText } from "lucide-react";
import { Link } from "wouter";

import { http } from "@/api/client";
import { useMe } from "@/api/me";
import { hasEnded, ofJob, type Schemas } from "@/api/types";
import { Action } from "@/ui/Action";
import { Badge, StateBadge } from "@/ui/Badge";
import { Field, Input } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Empty } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Elapsed } from "@/ui/Time";
import { plural } from "@/ui/words";

import { type Service, type Version, versionOf } from "./types";

export function Replicas({ service, isRemoved }: { service: Service; isRemoved: boolean }) {
  const me = useMe();
  const current = versionOf(service, service.current) as Version;
  const [page, turner] = usePages(service.replicas, 10);
  const isEnding = hasEnded(service.state) || current.reason_code === "cancelled";
  return (
    <Card
      title="Replicas"
      isFlush
      actions={
        <>
          {turner}
          {me.mayChange(current) && !isEnding && <Scale service={service} />}
        </>
      }
    >
      <Table
        label="Replicas"
        rows={page}
        keyOf={(replica) => replica.id}
        empty={<Empty title="It has no replicas">{!isEnding && "They show here as they are made."}</Empty>}
        columns={[
          {
            title: "Replica",
            // Every name begins with the service's, and a long one would be cut short before its number.
            cell: ({ id, name }) => (
              <Link href={`/jobs/${id}`} className="plain" title={name}>
                Replica {name.slice(service.name.length + 1)}
              </Link>
            ),
          },
          { title: "Version", cell: (replica) => <span className="mono muted">{replica.parent}</span> },
          { title: "State", cell: (replica) => <ReplicaBadge replica={replica} /> },
          {
            title: "Reason",
            kind: "wide",
            cell: ({ reason, is_ready }) => (
              <span className="muted" title={reason}>
                <Message text={is_ready ? "gets requests" : reason} />
              </span>
            ),
          },
          { title: "Ran for", kind: "number", cell: (replica) => <Elapsed of={replica} /> },
          !isRemoved && {
            title: "Log",
            kind: "tight",
            cell: ({ id, name, parent }) => (
              <Link
                className="plain with-icon"
                href={`/jobs/${id}/logs`}
                aria-label={`Log of ${name} of version ${parent}`}
              >
                <ScrollText /> Log
              </Link>
            ),
          },
        ]}
      />
    </Card>
  );
}

function ReplicaBadge({ replica }: { replica: Schemas["Replica"] }) {
  if (replica.state !== "running") return <StateBadge state={replica.state} />;
  if (replica.is_ready) return <Badge tone="good">ready</Badge>;
  return <Badge tone="warn">{replica.reason_code === "draining" ? "draining" : "not ready"}</Badge>;
}

function Scale({ service }: { service: Service }) {
  return (
    <Action
      label="Scale"
      Icon={Scaling}
      title={`Scale ${service.name}`}
      action="Scale"
      run={async (typed) => {
        const replicas = Number(typed("replicas"));
        await http.POST("/jobs/{job}/scale", { ...ofJob(service.current), body: { replicas } });
        return { data: replicas };
      }}
      done={(replicas) => `scaled ${service.name} to ${plural(replicas, "replica")}`}
    >
      <Field
        label="Replicas"
        hint={`Those that are no longer needed drain, and then stop.${service.update ? " The update gets the same number." : ""}`}
      >
        <Input
          name="replicas"
          type="number"
          min={service.update ? 1 : 0}
          defaultValue={service.wanted}
          required
        />
      </Field>
    </Action>
  );
}
