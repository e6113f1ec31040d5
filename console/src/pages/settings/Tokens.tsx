import { KeyRound, Plus, Trash2 } from "lucide-react";
import { useState } from "react";

import { api, http } from "@/api/client";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { Field, Input } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { ShownOnce } from "@/ui/ShownOnce";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Choice } from "@/ui/Tabs";
import { Ago } from "@/ui/Time";

export function Tokens() {
  const me = useMe();
  const [whose, setWhose] = useState<"mine" | "all">("mine");
  const tokens = api.useQuery("get", "/tokens", { params: { query: { everybody: whose === "all" } } });
  const [page, turner] = usePages(tokens.data?.toReversed() ?? [], 50);
  return (
    <Card
      title="Tokens and sign-ins"
      isFlush
      actions={
        <>
          {turner}
          {me.is_admin && (
            <Choice
              label="Whose"
              options={{ mine: "Mine", all: "Everybody's" }}
              value={whose}
              onChange={setWhose}
            />
          )}
          {me.sign_in.includes("password") && <ChangePassword />}
          <NewToken />
        </>
      }
    >
      <Loaded query={tokens}>
        {() => (
          <Table
            label="Tokens"
            rows={page}
            keyOf={(token) => token.id}
            empty={
              <Empty Icon={KeyRound} title="No tokens">
                Make one for each script that should act as you.
              </Empty>
            }
            columns={[
              { title: "Name", kind: "wide", cell: ({ name }) => <strong title={name}>{name}</strong> },
              whose === "all" && { title: "User", cell: (token) => token.user },
              { title: "Id", cell: (token) => <span className="mono muted">{token.id}</span> },
              { title: "Made", kind: "number", cell: (token) => <Ago at={token.created_at} /> },
              { title: "Expires", kind: "number", cell: (token) => <Ago at={token.expires_at} /> },
              actions<Schemas["TokenInfo"]>(({ id, name }) => (
                <Action
                  look="icon"
                  Icon={Trash2}
                  title={`Revoke ${name}`}
                  action="Revoke"
                  isDangerous
                  run={() => http.DELETE("/tokens/{id}", { params: { path: { id } } })}
                  done={() => `revoked ${name}`}
                >
                  <p>
                    Whatever uses it, or a token that was made with it, is refused from now on. If it is this
                    browser's, you are signed out.
                  </p>
                </Action>
              )),
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function NewToken() {
  return (
    <Action
      look="primary"
      Icon={Plus}
      title="New token"
      action="Create"
      run={(typed, headers) =>
        http.POST("/tokens", {
          headers,
          body: { name: typed("name"), expires_in: typed("expires_in") || null },
        })
      }
      done={({ token, sign_in_by }) => (
        <ShownOnce what="the token" text={token}>
          A script takes it as <code>ROTA_TOKEN</code>, with <code>ROTA_URL={location.origin}</code>
          {sign_in_by && (
            <>
              . It stops <Ago at={sign_in_by} /> until you sign in again, since the identity provider confirms
              you only then.
            </>
          )}
        </ShownOnce>
      )}
    >
      <Field label="Name" hint="What it is for.">
        <Input name="name" required />
      </Field>
      <Field
        label="Lasts"
        hint="Such as 12h or 30d. By default, 90 days or the longest that this server allows."
      >
        <Input name="expires_in" />
      </Field>
    </Action>
  );
}

function ChangePassword() {
  return (
    <Action
      title="Change password"
      action="Change"
      run={async (typed, headers) => {
        if (typed("new") !== typed("again")) throw new Error("the two new passwords differ");
        return http.PUT("/me/password", { headers, body: { old: typed("old"), new: typed("new") } });
      }}
      done={() => "your password is changed, and your other sign-ins have ended"}
    >
      <Field label="Present password">
        <Input name="old" type="password" autoComplete="current-password" required />
      </Field>
      <Field label="New password">
        <Input name="new" type="password" autoComplete="new-password" required />
      </Field>
      <Field label="The same again">
        <Input name="again" type="password" autoComplete="new-password" required />
      </Field>
    </Action>
  );
}
