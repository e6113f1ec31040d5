import { Pencil, Plus, Trash2, UserPlus, X } from "lucide-react";

import { api, http } from "@/api/client";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { Checkbox, Field, Input, Select } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { IDENTIFIER, NAME } from "@/ui/names";
import { Notice } from "@/ui/Notice";
import { Card, Facts } from "@/ui/Page";
import { Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { sentence } from "@/ui/words";

import { ALL_ROWS, labelled, OWN_ROWS, type Queue, settingsOf } from "./queueFields";

type Role = Schemas["Member"]["role"];

const ROLES: Record<Role, string> = {
  member: "submits jobs",
  viewer: "only sees its jobs",
  reviewer: "approves other people's jobs",
  admin: "does all that, and grants roles",
};

export function Queues() {
  const me = useMe();
  const queues = api.useQuery("get", "/queues");
  return (
    <>
      <div className="row">
        <p className="grow muted">
          A queue is a team's share of the machines. A change applies at once, and stops nothing that runs.
        </p>
        {me.is_admin && <SaveQueue />}
      </div>
      <Loaded query={queues}>
        {(all) =>
          all.map((queue) => me.mayManage(queue.name) && <QueueCard key={queue.name} queue={queue} />)
        }
      </Loaded>
    </>
  );
}

function QueueCard({ queue }: { queue: Queue }) {
  const me = useMe();
  const { name } = queue;
  const settings = settingsOf(queue.settings);
  return (
    <Card
      title={name}
      isFlush
      actions={
        <>
          <Grant queue={name} />
          <SaveQueue queue={queue} />
          {me.is_admin && name !== "default" && (
            <Action
              look="icon"
              Icon={Trash2}
              title={`Remove ${name}`}
              action="Remove"
              isDangerous
              run={() => http.DELETE("/queues/{queue}", { params: { path: { queue: name } } })}
              done={() => `removed ${name}`}
            >
              <p>Its settings and roles go with it. It must have no open jobs.</p>
            </Action>
          )}
        </>
      }
    >
      <div className="queue-settings">
        <div className="padded">
          {Object.keys(settings).length ? (
            <Facts of={labelled(settings)} />
          ) : (
            <p className="muted">No guarantee and no limits.</p>
          )}
        </div>
        <Table
          label={`Members of ${name}`}
          rows={queue.members ?? []}
          keyOf={(member) => JSON.stringify(member)}
          empty={<p className="padded muted">No members, so only administrators can use it.</p>}
          columns={[
            { title: "Member", kind: "wide", cell: (member) => member.name },
            {
              title: "Role",
              cell: ({ role, from_sign_in }) => role + (from_sign_in ? ", by their groups" : ""),
            },
            actions<Schemas["Member"]>(({ name: member, role }) => (
              <Action
                look="icon"
                Icon={X}
                title={`Revoke ${role} of ${name} from ${member}`}
                action="Revoke"
                isDangerous
                run={() =>
                  http.DELETE("/queues/{queue}/members/{member}", {
                    params: { path: { queue: name, member }, query: { role } },
                  })
                }
                done={() => `revoked the role from ${member}`}
              >
                <p>Their jobs go on.</p>
              </Action>
            )),
          ]}
        />
      </div>
    </Card>
  );
}

function SaveQueue({ queue }: { queue?: Queue }) {
  const rows = useMe().is_admin ? ALL_ROWS : OWN_ROWS;
  return (
    <Action
      look={queue ? "icon" : "primary"}
      Icon={queue ? Pencil : Plus}
      title={queue ? `Change ${queue.name}` : "New queue"}
      action="Save"
      mode={queue ? "edit" : "create"}
      run={(typed, headers) => {
        const changed = rows.flat().filter(({ key }) => typed.changed.includes(key));
        return http.PUT("/queues/{queue}", {
          params: { path: { queue: queue?.name ?? typed("queue").trim() } },
          headers,
          body: {
            changes: Object.fromEntries(changed.map(({ key }) => [key, typed(key).trim()])),
            adopt_jobs: !!typed("adopt_jobs"),
          },
        });
      }}
      done={({ warnings }) =>
        warnings.length ? (
          <Notice tone="warn" title="It is saved">
            {warnings.map((warning) => (
              <p key={warning}>
                <Message text={sentence(warning)} />
              </p>
            ))}
          </Notice>
        ) : (
          "the queue is saved"
        )
      }
    >
      <QueueFields rows={rows} settings={settingsOf(queue?.settings ?? {})} isNew={!queue} />
    </Action>
  );
}

function QueueFields({
  rows,
  settings,
  isNew,
}: {
  rows: typeof ALL_ROWS;
  settings: Record<string, string>;
  isNew: boolean;
}) {
  return (
    <>
      {rows.map((row, at) => (
        <div key={at} className="pair queue-fields">
          {isNew && at === 0 && (
            <Field label="Name">
              <Input name="queue" required {...IDENTIFIER} />
            </Field>
          )}
          {row.map(({ key, label, example, options }) => (
            <Field key={key} label={label}>
              {options ? (
                <Select name={key} defaultValue={settings[key]}>
                  {Object.entries(options).map(([option, words]) => (
                    <option key={option} value={option}>
                      {words}
                    </option>
                  ))}
                </Select>
              ) : (
                <Input
                  name={key}
                  defaultValue={settings[key]}
                  placeholder={example && `such as ${example}`}
                />
              )}
            </Field>
          ))}
        </div>
      ))}
      {isNew && <Checkbox name="adopt_jobs" label="Take over a removed queue's jobs" />}
      {rows === ALL_ROWS && (
        <p className="muted">
          Empty means none. Rarer settings are made on the command line, with <code>rota queues set</code>
        </p>
      )}
    </>
  );
}

function Grant({ queue }: { queue: string }) {
  return (
    <Action
      look="icon"
      Icon={UserPlus}
      title={`Grant a role in ${queue}`}
      action="Grant"
      run={(typed, headers) =>
        http.PUT("/queues/{queue}/members/{member}/{role}", {
          headers,
          params: { path: { queue, member: typed("member").trim(), role: typed("role") as Role } },
        })
      }
      done={() => "the role is granted"}
    >
      <Field label="To" hint="A user, or org:NAME for all of an organisation.">
        <Input name="member" required {...NAME} />
      </Field>
      <Field label="Role">
        <Select name="role">
          {Object.entries(ROLES).map(([role, means]) => (
            <option key={role} value={role}>
              {role}: {means}
            </option>
          ))}
        </Select>
      </Field>
    </Action>
  );
}
