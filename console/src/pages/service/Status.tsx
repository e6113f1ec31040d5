import { Undo2 } from "lucide-react";

import { api, http } from "@/api/client";
import { useMe } from "@/api/me";
import { hasEnded, ofJob } from "@/api/types";
import { Why } from "@/pages/job/Why";
import { Action } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { CopyButton } from "@/ui/Button";
import { Bar } from "@/ui/Figures";
import { Card } from "@/ui/Page";
import { plural } from "@/ui/words";

import { type Service, type Version, versionOf } from "./types";

/** The service's URL, whether it answers, and how its latest update is going. */
export function Status({ service }: { service: Service }) {
  const url = location.origin + service.path;
  const update = versionOf(service, service.update);
  const [latest] = service.versions;
  const hasFailedUpdate = latest?.state === "failed" && latest.id !== service.current;
  return (
    <>
      {service.state !== "running" && <Explained id={service.current} />}
      <Card title="URL" actions={<Readiness service={service} />}>
        <p className="service-url">
          <span className="mono address">{url}</span>
          <CopyButton text={url} what="the URL" />
        </p>
        <p className="muted">
          {service.ready ? (
            <>
              Call it with the header <code>Authorization: Bearer $(rota token)</code>.
            </>
          ) : hasEnded(service.state) ? (
            "The service has ended, so nothing of it answers here."
          ) : (
            "No replica is ready, so requests are refused."
          )}
        </p>
      </Card>
      {update && <Update service={service} update={update} />}
      {hasFailedUpdate && !hasEnded(service.state) && (
        <Card title="The last update failed">
          <Explained id={latest.id} />
        </Card>
      )}
    </>
  );
}

function Readiness({ service: { ready, wanted, state } }: { service: Service }) {
  if (state !== "running") return <Badge>{ready ? `${ready} still ready` : "not serving"}</Badge>;
  return (
    <Badge tone={!wanted ? "neutral" : ready >= wanted ? "good" : ready ? "warn" : "bad"}>
      {ready > wanted ? `${ready} ready, ${wanted} wanted` : `${ready} of ${wanted} ready`}
    </Badge>
  );
}

function Explained({ id }: { id: string }) {
  const { data } = api.useQuery("get", "/jobs/{job}", ofJob(id));
  return data && !data.removed_at && <Why job={data} isBrief={false} />;
}

function Update({ service, update }: { service: Service; update: Version }) {
  const me = useMe();
  const path = { job: update.id, action: "abandon-update" } as const;
  return (
    <Card
      title="Update"
      actions={
        me.mayChange(update) && (
          <Action
            label="Abandon the update"
            Icon={Undo2}
            title={`Abandon the update of ${service.name}?`}
            action="Abandon it"
            isDangerous
            run={() => http.POST("/jobs/{job}/service/{action}", { params: { path } })}
            done={() => `abandoned the update of ${service.name}`}
          >
            <p>
              The new replicas stop, and the service keeps version{" "}
              <span className="mono">{service.current}</span>.
            </p>
          </Action>
        )
      }
    >
      <div className="stack">
        <p>
          Version <span className="mono">{update.id}</span> is to replace{" "}
          <span className="mono">{service.current}</span>. It has {update.ready} of its{" "}
          {plural(update.replicas, "replica")} ready.
        </p>
        {update.state === "review" ? (
          <Explained id={update.id} />
        ) : (
          <Bar of={update.replicas} portions={[{ amount: update.ready }]} />
        )}
      </div>
    </Card>
  );
}
