import { RotateCw } from "lucide-react";

import { api, http } from "@/api/client";
import { Action } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Field, Input } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Card, Facts } from "@/ui/Page";
import { Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";

const TONES = { ok: "good", warning: "warn", problem: "bad" } as const;

export function Server() {
  const status = api.useQuery("get", "/status");
  return (
    <Loaded query={status}>
      {({ version, backend }) => (
        <>
          <Card title="Server">
            <Facts of={{ Version: version, Backend: backend, Address: location.origin }} />
          </Card>
          {backend === "kubernetes" ? (
            <Image />
          ) : (
            <Card title="Image">
              <p className="muted">
                Only a server on Kubernetes runs from an image. Upgrade this one with pip.
              </p>
            </Card>
          )}
          <Checks />
        </>
      )}
    </Loaded>
  );
}

function Image() {
  const image = api.useQuery(
    "get",
    "/admin/image",
    {},
    { staleTime: Infinity, refetchInterval: ({ state }) => (state.data ? 2000 : false) },
  );
  return (
    <Card
      title="Image"
      actions={
        image.data && (
          <Action
            title="Change the image"
            action="Roll over"
            mode="edit"
            run={(typed) => http.PUT("/admin/image", { body: { image: typed("image").trim() } })}
            done={() => "the replicas are rolling over"}
          >
            <p>The server's replicas are replaced one by one. Tasks keep running.</p>
            <Field label="Image">
              <Input name="image" required defaultValue={image.data.image} />
            </Field>
          </Action>
        )
      }
    >
      <Loaded query={image}>
        {({ image, replicas, updated }) => (
          <Facts
            of={{
              Image: <span className="mono">{image}</span>,
              Replicas: (
                <Badge tone={updated < replicas ? "warn" : "good"}>
                  {updated} of {replicas} run it
                </Badge>
              ),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Checks() {
  // They write to the storage and ask the cluster a lot, so they run only when asked for.
  const checks = api.useQuery("get", "/doctor", {}, { staleTime: Infinity, gcTime: 0 });
  return (
    <Card
      title="Checks"
      isFlush
      actions={
        <Button Icon={RotateCw} isBusy={checks.isFetching} onClick={() => checks.refetch()}>
          Check again
        </Button>
      }
    >
      <Loaded query={checks}>
        {(rows) => (
          <Table
            label="Checks"
            rows={rows}
            keyOf={(_, index) => index}
            columns={[
              {
                title: "Result",
                kind: "tight",
                cell: ({ result }) => <Badge tone={TONES[result]}>{result}</Badge>,
              },
              { title: "Of", kind: "tight", cell: ({ name }) => <strong>{name}</strong> },
              {
                title: "Finding",
                cell: ({ message }) => (
                  <p className="finding">
                    <Message text={message} />
                  </p>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
