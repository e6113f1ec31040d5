import { Link2, MailPlus, Pencil, Unlink } from "lucide-react";

import { api, http } from "@/api/client";
import type { Schemas } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { changes, orNull } from "@/ui/edits";
import { Message } from "@/ui/Message";
import { Field, Input, TextArea } from "@/ui/Form";
import { Notice } from "@/ui/Notice";
import { Card, Facts } from "@/ui/Page";
import { ShownOnce } from "@/ui/ShownOnce";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Ago } from "@/ui/Time";
import { plural, sentence } from "@/ui/words";

type Site = Schemas["SiteInfo"];

const TONES = { linked: "good", away: "warn", revoked: "neutral" } as const;

/** This site, and its links with others. For administrators. */
export function Peers() {
  const status = api.useQuery("get", "/status");
  return (
    <Loaded query={status}>
      {({ site }) =>
        site ? (
          <Named />
        ) : (
          <Card title="This site" isFlush>
            <Empty Icon={Link2} title="This site has no name yet" action={<SetUp />}>
              It needs one, and a key, before it can link with other sites.
            </Empty>
          </Card>
        )
      }
    </Loaded>
  );
}

function Named() {
  const site = api.useQuery("get", "/site");
  return (
    <Loaded query={site}>
      {(site) => (
        <>
          <Others mayInvite={!!site.address} />
          {site.trouble && (
            <Notice tone="bad">
              <Message text={sentence(site.trouble)} />
            </Notice>
          )}
          <Card title="This site" actions={<SetUp site={site} />}>
            <Facts
              of={{
                Name: site.name,
                Domain: site.domain,
                Address:
                  site.address ?? "None: it only dials out, so it can accept invitations but make none",
                Fingerprint: <span className="mono">{site.fingerprint}</span>,
                "Certificate expires": <Ago at={site.expires_at} />,
              }}
            />
          </Card>
        </>
      )}
    </Loaded>
  );
}

function Others({ mayInvite }: { mayInvite: boolean }) {
  const peers = api.useQuery("get", "/peers");
  return (
    <Card
      title="Other sites"
      isFlush
      actions={
        <>
          <Accept />
          {mayInvite && <Invite />}
        </>
      }
    >
      <Loaded query={peers}>
        {(rows) => (
          <Table
            label="Other sites"
            rows={rows}
            keyOf={(peer) => peer.name}
            empty={
              <Empty Icon={Link2} title="No other site has joined this one">
                One of the two makes an invitation, and the other accepts it.
              </Empty>
            }
            columns={[
              { title: "Site", cell: (peer) => <strong title={peer.domain}>{peer.name}</strong> },
              { title: "Link", cell: ({ state }) => <Badge tone={TONES[state]}>{state}</Badge> },
              {
                title: "Notes",
                kind: "wide",
                cell({ trouble, introduced_by, unconfirmed, state }) {
                  const notes = [
                    trouble,
                    introduced_by && `introduced by ${introduced_by}`,
                    state === "away" && unconfirmed && `${plural(unconfirmed, "message")} to send`,
                  ]
                    .filter(Boolean)
                    .join("; ");
                  return (
                    <span className="muted" title={notes}>
                      <Message text={notes} />
                    </span>
                  );
                },
              },
              { title: "Address", cell: (peer) => peer.address ?? <span className="muted">dials out</span> },
              {
                title: "Fingerprint",
                cell: (peer) => <span className="mono muted">{peer.fingerprint}</span>,
              },
              actions<Schemas["PeerInfo"]>(
                ({ name, state }) =>
                  state !== "revoked" && (
                    <Action
                      look="icon"
                      Icon={Unlink}
                      title={`Revoke ${name}`}
                      action="Revoke"
                      isDangerous
                      run={() => http.DELETE("/peers/{site}", { params: { path: { site: name } } })}
                      done={() => `revoked ${name}`}
                    >
                      <p>
                        This closes the link, takes it out of every project here, and cancels the jobs that
                        cannot go on without it. Only an invitation in its name lets it back.
                      </p>
                    </Action>
                  ),
              ),
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function SetUp({ site }: { site?: Site }) {
  return (
    <Action
      label={site && "Change"}
      Icon={site && Pencil}
      title={site ? "Change this site" : "Set up this site"}
      action="Save"
      mode={site ? "edit" : "create"}
      run={(typed, headers) => {
        const body = changes(typed, { name: orNull, domain: orNull, listen: orNull, address: orNull });
        return site
          ? http.PATCH("/site", { body })
          : http.PUT("/site", { headers, body: { ...body, name: typed("name").trim() } });
      }}
      done={({ name }) => `this site is ${name}`}
    >
      <Field label="Name" hint="It cannot change once another site has joined.">
        <Input name="name" required defaultValue={site?.name} />
      </Field>
      <Field label="Domain" hint="By default, the name.">
        <Input name="domain" defaultValue={site?.domain} />
      </Field>
      <Field label="Listen on" hint="Such as 0.0.0.0:7447. Without it, this site only dials out.">
        <Input name="listen" defaultValue={site?.listen ?? ""} />
      </Field>
      <Field label="Address" hint="Where other sites reach that port, if not at the domain.">
        <Input name="address" defaultValue={site?.address && !isImplied(site) ? site.address : ""} />
      </Field>
    </Action>
  );
}

/** Such an address should follow the port, when that is changed. */
const isImplied = ({ address, listen, domain }: Site) =>
  address === listen?.replace(/^(0\.0\.0\.0|\[::\]):/, `${domain}:`);

function Invite() {
  return (
    <Action
      Icon={MailPlus}
      title="Invite a site"
      action="Invite"
      run={(typed, headers) =>
        http.POST("/site/invitations", { headers, body: { site: typed("site") || null } })
      }
      done={({ invitation, expires_at }) => (
        <ShownOnce what="the invitation" text={invitation}>
          Send it privately, since whoever holds it can join. It works once, and expires{" "}
          <Ago at={expires_at} />.
        </ShownOnce>
      )}
    >
      <Field label="Its name" hint="Only a site of this name can use the invitation. Without one, any can.">
        <Input name="site" />
      </Field>
    </Action>
  );
}

function Accept() {
  return (
    <Action
      Icon={Link2}
      title="Accept an invitation"
      action="Accept"
      run={(typed, headers) =>
        http.POST("/peers", { headers, body: { invitation: typed("invitation").trim() } })
      }
      done={({ name }) => `joined ${name}; compare the fingerprints with its administrator`}
    >
      <Field label="Invitation" hint="As the other site's administrator sent it.">
        <TextArea name="invitation" required spellCheck={false} />
      </Field>
    </Action>
  );
}
