import { Pencil, Plus, Trash2 } from "lucide-react";

import { api, http } from "@/api/client";
import type { Schemas } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { changes, orNull } from "@/ui/edits";
import { Checkbox, Field, Input, Select } from "@/ui/Form";
import { IDENTIFIER, NAME } from "@/ui/names";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Ticks } from "@/ui/Ticks";

type User = Schemas["UserInfo"];
type Organisation = Schemas["OrganisationInfo"];

export function Users() {
  const organisations = api.useQuery("get", "/organisations");
  return (
    <Loaded query={organisations}>
      {(all) => (
        <>
          <People organisations={all} />
          <Organisations rows={all} />
        </>
      )}
    </Loaded>
  );
}

function People({ organisations }: { organisations: Organisation[] }) {
  const users = api.useQuery("get", "/users");
  const [page, turner] = usePages(users.data ?? [], 50);
  const isOwner = (user: User) => user.sign_in.includes("owner's token");
  return (
    <Card
      title="Users"
      isFlush
      actions={
        <>
          {turner}
          <SaveUser organisations={organisations} />
        </>
      }
    >
      <Loaded query={users}>
        {() => (
          <Table
            label="Users"
            rows={page}
            keyOf={(user) => user.name}
            columns={[
              {
                title: "Name",
                cell: (user) => (
                  <>
                    <strong>{user.name}</strong>{" "}
                    {user.is_admin && (
                      <Badge tone="accent">{isOwner(user) ? "owner" : "administrator"}</Badge>
                    )}{" "}
                    {user.is_disabled && <Badge tone="bad">disabled</Badge>}
                  </>
                ),
              },
              { title: "Organisation", cell: (user) => user.organisation },
              {
                title: "Roles",
                kind: "wide",
                cell({ roles, is_admin }) {
                  const words = Object.entries(roles)
                    .map(([queue, held]) => `${held.join(" and ")} of ${queue}`)
                    .join(", ");
                  return words ? (
                    <span title={words}>{words}</span>
                  ) : (
                    <span className="muted">{is_admin ? "all" : "none yet: grant one under Queues"}</span>
                  );
                },
              },
              {
                title: "Signs in with",
                cell: (user) => <span className="muted">{user.sign_in.join(", ") || "tokens only"}</span>,
              },
              actions<User>(
                (user) => !isOwner(user) && <SaveUser user={user} organisations={organisations} />,
              ),
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

const FIELDS = {
  organisation: orNull,
  unix_user: orNull,
  password: String,
  is_admin: Boolean,
  is_disabled: Boolean,
  uses_sso: Boolean,
};

function SaveUser({ user, organisations }: { user?: User; organisations: Organisation[] }) {
  return (
    <Action
      look={user ? "icon" : "primary"}
      Icon={user ? Pencil : Plus}
      title={user ? `Change ${user.name}` : "New user"}
      action="Save"
      mode={user ? "edit" : "create"}
      run={(typed, headers) => {
        const request = {
          params: { path: { user: user?.name ?? typed("user").trim() } },
          headers,
          body: changes(typed, FIELDS),
        };
        return user ? http.PATCH("/users/{user}", request) : http.POST("/users/{user}", request);
      }}
      done={({ name }) => `${user ? "changed" : "added"} ${name}`}
    >
      {!user && (
        <Field label="Name">
          <Input name="user" required {...NAME} />
        </Field>
      )}
      <Field
        label={user ? "New password" : "Password"}
        hint={
          user ? "Leave it empty to keep theirs. A new one ends their sign-ins." : "They can change it later."
        }
      >
        <Input name="password" type="password" autoComplete="new-password" />
      </Field>
      <div className="pair">
        <Field label="Organisation">
          <Select name="organisation" defaultValue={user?.organisation ?? ""}>
            <option value="">None</option>
            {organisations.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </Select>
        </Field>
        <Field label="Unix user" hint="By default, their name.">
          <Input name="unix_user" defaultValue={user?.unix_user ?? ""} />
        </Field>
      </div>
      <Ticks legend="Access">
        <Checkbox name="is_admin" label="Administrator" defaultChecked={user?.is_admin} />
        <Checkbox
          name="uses_sso"
          label="Uses the identity provider"
          defaultChecked={user?.sign_in.includes("sso")}
        />
        {user && <Checkbox name="is_disabled" label="Disabled" defaultChecked={user.is_disabled} />}
      </Ticks>
    </Action>
  );
}

function Organisations({ rows }: { rows: Organisation[] }) {
  const of = (name: string) => ({ params: { path: { name } } });
  return (
    <Card
      title="Organisations"
      isFlush
      actions={
        <Action
          Icon={Plus}
          title="New organisation"
          action="Save"
          mode="create"
          run={(typed, headers) =>
            http.PUT("/organisations/{name}", {
              headers,
              ...of(typed("name").trim()),
              body: { description: typed("description") || null },
            })
          }
          done={() => "the organisation is saved"}
        >
          <Field label="Name">
            <Input name="name" required {...IDENTIFIER} />
          </Field>
          <Field label="Description">
            <Input name="description" />
          </Field>
        </Action>
      }
    >
      <Table
        label="Organisations"
        rows={rows}
        keyOf={(organisation) => organisation.name}
        empty={
          <p className="padded muted">None. With one, a role in a queue can go to all its users at once.</p>
        }
        columns={[
          { title: "Name", cell: ({ name }) => <strong>{name}</strong> },
          {
            title: "Description",
            kind: "wide",
            cell: ({ description }) => <span className="muted">{description}</span>,
          },
          { title: "Users", kind: "number", cell: ({ users }) => users },
          actions<Organisation>(({ name }) => (
            <Action
              look="icon"
              Icon={Trash2}
              title={`Remove ${name}`}
              action="Remove"
              isDangerous
              run={() => http.DELETE("/organisations/{name}", of(name))}
              done={() => `removed ${name}`}
            >
              <p>It must have no users or queues left.</p>
            </Action>
          )),
        ]}
      />
    </Card>
  );
}
