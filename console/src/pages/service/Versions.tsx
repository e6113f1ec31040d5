import { History } from "lucide-react";
import { Link } from "wouter";

import { http } from "@/api/client";
import { useMe } from "@/api/me";
import { hasEnded, ofJob } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { Badge, StateBadge } from "@/ui/Badge";
import { Message } from "@/ui/Message";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Table } from "@/ui/Table";
import { Ago } from "@/ui/Time";
import { plural } from "@/ui/words";

import type { Service, Version } from "./types";

/** What the version is to its service. Its state would call a replaced version "succeeded". */
export function VersionBadge({ version, service }: { version: Version; service: Service }) {
  if (version.rolled_back)
    return <Badge tone={version.reason_code === "cancelled" ? "neutral" : "bad"}>rolled back</Badge>;
  if (version.reason_code === "replaced") return <Badge>replaced</Badge>;
  if (version.state !== "running") return <StateBadge state={version.state} />;
  return version.id === service.update ? (
    <Badge tone="info">taking over</Badge>
  ) : (
    <Badge tone="good">current</Badge>
  );
}

export function Versions({ service, isRemoved }: { service: Service; isRemoved: boolean }) {
  const me = useMe();
  const [page, turner] = usePages(service.versions, 10);
  // Only its owner can update a service, and only one update runs at a time.
  const mayGoBack = (version: Version) =>
    !isRemoved &&
    !service.update &&
    version.owner === me.name &&
    me.maySubmit(version.queue) &&
    version.has_served &&
    hasEnded(version.state);
  return (
    <Card title="Versions" isFlush actions={turner}>
      <Table
        label="Versions"
        rows={page}
        keyOf={(version) => version.id}
        columns={[
          {
            title: "Version",
            cell: ({ id }) => (
              <Link href={`/jobs/${id}/details`} className="plain mono">
                {id}
              </Link>
            ),
          },
          { title: "State", cell: (version) => <VersionBadge version={version} service={service} /> },
          {
            title: "Runs",
            cell: ({ detail }) => (
              <span className="mono clip name" title={detail ?? undefined}>
                {detail}
              </span>
            ),
          },
          {
            title: "Reason",
            kind: "wide",
            cell: ({ reason }) => (
              <span className="muted" title={reason}>
                <Message text={reason} />
              </span>
            ),
          },
          { title: "Submitted", kind: "number", cell: (version) => <Ago at={version.submitted_at} /> },
          page.some(mayGoBack) &&
            actions(
              (version: Version) => mayGoBack(version) && <GoBack version={version} service={service} />,
            ),
        ]}
      />
    </Card>
  );
}

function GoBack({ version, service }: { version: Version; service: Service }) {
  const isOver = hasEnded(service.state);
  // Going back changes the code, and should not undo a scaling.
  const replicas = (!isOver && service.wanted) || version.replicas || 1;
  // A second try, after an answer that was lost, finds the version that the first has made.
  const body = { overrides: { replicas }, idempotency_key: `${version.id} after ${service.versions[0]?.id}` };
  return (
    <Action
      label={isOver ? "Serve again" : "Roll back to this"}
      look="quiet"
      Icon={History}
      title={isOver ? `Serve version ${version.id} again?` : `Roll back to version ${version.id}?`}
      action={isOver ? "Serve it" : "Roll back"}
      run={() => http.POST("/jobs/{job}/clone", { ...ofJob(version.id), body })}
      done={() => (isOver ? `starting ${service.name} again` : `rolling ${service.name} back`)}
    >
      <p>
        A new version starts with that one&apos;s code, params and model, and with{" "}
        {plural(replicas, "replica")}.{" "}
        {service.state === "running" && "It takes over one replica at a time, so the URL goes on answering."}
        {service.state === "paused" && "It starts at once, though the service is paused."}
      </p>
    </Action>
  );
}
