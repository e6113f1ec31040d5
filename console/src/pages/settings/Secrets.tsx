import { Lock, Pencil, Plus, Trash2 } from "lucide-react";

import { api, http } from "@/api/client";
import type { Schemas } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { asPasted } from "@/ui/edits";
import { Field, Input, TextArea } from "@/ui/Form";
import { NAME } from "@/ui/names";
import { Card } from "@/ui/Page";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Ago } from "@/ui/Time";

type Request = Promise<{ data?: unknown }>;
export type SaveSecret = (name: string, value: string, headers: Record<string, string>) => Request;

export function Secrets() {
  const secrets = api.useQuery("get", "/secrets");
  const of = (name: string) => ({ params: { path: { name } } });
  const save: SaveSecret = (name, value, headers) =>
    http.PUT("/secrets/{name}", { ...of(name), headers, body: { value } });
  return (
    <Card title="Your secrets" isFlush actions={<SetSecret look="primary" save={save} />}>
      <Loaded query={secrets}>
        {(rows) => (
          <Table
            label="Secrets"
            rows={rows}
            keyOf={(secret) => secret.name}
            empty={
              <Empty Icon={Lock} title="No secrets yet">
                A job that says <code>secrets: [HF_TOKEN]</code> gets that one as a variable, and its logs
                have the value masked.
              </Empty>
            }
            columns={[
              { title: "Name", kind: "wide", cell: ({ name }) => <strong className="mono">{name}</strong> },
              { title: "Set", kind: "number", cell: (secret) => <Ago at={secret.updated_at} /> },
              actions<Schemas["SecretInfo"]>(({ name }) => (
                <>
                  <SetSecret name={name} save={save} />
                  <DeleteSecret name={name} run={() => http.DELETE("/secrets/{name}", of(name))} />
                </>
              )),
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

/** With no `name`, a new one. */
export function SetSecret({ name, look, save }: { name?: string; look?: "primary"; save: SaveSecret }) {
  return (
    <Action
      look={name ? "icon" : look}
      Icon={name ? Pencil : Plus}
      title={name ? `Replace ${name}` : "New secret"}
      action="Save"
      mode={name ? "edit" : "create"}
      run={(typed, headers) => save(name ?? typed("name").trim(), asPasted(typed("value")), headers)}
      done={() => "the secret is stored"}
    >
      {!name && (
        <Field label="Name" hint="That of the variable which tasks get.">
          <Input name="name" required {...NAME} />
        </Field>
      )}
      <Field label="Value" hint="It is never shown again.">
        <TextArea name="value" required autoComplete="off" spellCheck={false} />
      </Field>
    </Action>
  );
}

export function DeleteSecret({ name, run }: { name: string; run: () => Request }) {
  return (
    <Action
      look="icon"
      Icon={Trash2}
      title={`Delete ${name}`}
      action="Delete"
      isDangerous
      run={run}
      done={() => `deleted ${name}`}
    >
      <p>Jobs that name it can no longer start.</p>
    </Action>
  );
}
