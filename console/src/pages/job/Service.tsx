import { Scaling } from "lucide-react";
import { useState } from "react";

import { api, SHOWS_ERROR } from "@/api/client";
import { useMe } from "@/api/me";
import { type Job, ofJob } from "@/api/types";
import { JobLink } from "@/pages/jobs/JobTable";
import { Badge, StateBadge } from "@/ui/Badge";
import { Button, CopyButton } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { Field, Input } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Elapsed } from "@/ui/Time";

const MOST_ENDED = 20;

export function Service({ job }: { job: Job }) {
  const me = useMe();
  const [isScaling, setScaling] = useState(false);
  const service = api.useQuery("get", "/services").data?.find(({ id }) => id === job.id);
  const scale = api.useMutation("post", "/jobs/{job}/scale", {
    ...SHOWS_ERROR,
    onSuccess: () => setScaling(false),
  });
  const url = location.origin + service?.path;
  const replicas = [
    ...job.jobs.filter((each) => !each.ended_at),
    ...job.jobs
      .filter((each) => each.ended_at)
      .slice(-MOST_ENDED)
      .reverse(),
  ];
  return (
    <>
      {service && (
        <Card title="URL" actions={<CopyButton text={url} what="the URL" />}>
          <p className="mono address">{url}</p>
          <p className="muted">
            Call it with the header <code>Authorization: Bearer $(rota token)</code>.
          </p>
        </Card>
      )}
      <Card
        title="Replicas"
        isFlush
        actions={
          service && (
            <>
              <Badge tone={service.ready >= service.replicas ? "good" : "warn"}>
                {service.ready} of {service.replicas} ready
              </Badge>
              {me.mayChange(job) && (
                <Button Icon={Scaling} onClick={() => setScaling(true)}>
                  Scale
                </Button>
              )}
            </>
          )
        }
      >
        <Table
          label="Replicas"
          rows={replicas}
          keyOf={(replica) => replica.id}
          empty={<Empty title="It has no replicas">They show here as they are made.</Empty>}
          columns={[
            { title: "Replica", cell: (replica) => <JobLink job={replica} /> },
            { title: "State", cell: (replica) => <StateBadge state={replica.state} /> },
            {
              title: "Reason",
              kind: "wide",
              cell: (replica) => <span className="muted">{replica.reason}</span>,
            },
            { title: "Ran for", kind: "number", cell: (replica) => <Elapsed of={replica} /> },
          ]}
        />
      </Card>
      {isScaling && (
        <FormDialog
          title={`Scale ${job.name}`}
          action="Scale"
          error={scale.error}
          isBusy={scale.isPending}
          onClose={() => setScaling(false)}
          onSubmit={(typed) =>
            scale.mutate({ ...ofJob(job.id), body: { replicas: Number(typed("replicas")) } })
          }
        >
          <Field label="Replicas" hint="Those that are no longer needed drain, and then stop.">
            <Input name="replicas" type="number" min={0} defaultValue={service?.replicas} required />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
