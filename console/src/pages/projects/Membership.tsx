import { LogOut, Pencil, Plus, Trash2 } from "lucide-react";
import { useLocation } from "wouter";

import { api, http } from "@/api/client";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Action } from "@/ui/Action";
import { changes, type Filled, listChanges } from "@/ui/edits";
import { Checkbox, Field, Input, Select } from "@/ui/Form";
import { IDENTIFIER } from "@/ui/names";
import { Notice } from "@/ui/Notice";
import { Loaded } from "@/ui/States";
import { Ticks } from "@/ui/Ticks";

import { isHost, ofProject, type Project, SHARES, tickedShares } from "./words";

const namesIn = (text: string) => text.split(/[\s,]+/).filter(Boolean);
const guestsOf = (project?: Project) =>
  project?.sites.flatMap(({ name, is_here, standing }) =>
    is_here || standing === "left" || !name ? [] : name,
  ) ?? [];

function settingsFrom(typed: Filled): Schemas["Settings"] {
  const members = listChanges(typed, (fields) => namesIn(fields("members")));
  const sites = listChanges(typed, (fields) => namesIn(fields("sites")));
  const shares = listChanges(typed, tickedShares);
  return {
    ...changes(typed, { description: String, queue: String, unix_user: (text) => text.trim() }),
    add_members: members.add,
    remove_members: members.remove,
    add_sites: sites.add,
    remove_sites: sites.remove,
    add_shares: shares.add,
    remove_shares: shares.remove,
  };
}

function Fields({ project }: { project?: Project }) {
  const queues = api.useQuery("get", "/queues");
  const peers = api.useQuery("get", "/peers");
  const known = peers.data?.filter((peer) => peer.state !== "revoked").map((peer) => peer.name);
  return (
    <>
      {(!project || isHost(project)) && (
        <>
          <Field label="Description">
            <Input name="description" defaultValue={project?.description ?? ""} />
          </Field>
          <Field
            label="Other sites"
            hint={known?.length ? `Any of: ${known.join(", ")}.` : "None has joined this one yet."}
          >
            <Input name="sites" defaultValue={guestsOf(project).join(", ")} />
          </Field>
        </>
      )}
      <Loaded query={queues}>
        {(all) => (
          <Field
            label="Queue"
            hint="Its jobs wait here, and this queue's reviewers judge those of other sites."
          >
            <Select name="queue" defaultValue={project?.queue}>
              {all.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </Select>
          </Field>
        )}
      </Loaded>
      <div className="pair">
        <Field label="Members" hint="Users who may submit in it.">
          <Input name="members" defaultValue={project?.members.join(", ")} />
        </Field>
        <Field label="Unix user" hint="For other sites' local tasks.">
          <Input name="unix_user" defaultValue={project?.unix_user ?? ""} />
        </Field>
      </div>
      <Ticks legend="What the other sites may read of each new job">
        {SHARES.map((each) => (
          <Checkbox
            key={each}
            name={`shares.${each}`}
            label={each}
            defaultChecked={project?.shares.includes(each)}
          />
        ))}
      </Ticks>
    </>
  );
}

export function NewProject() {
  const [, go] = useLocation();
  return (
    <Action
      look="primary"
      Icon={Plus}
      title="New project"
      action="Create"
      run={(typed, headers) =>
        http.POST("/projects/{project}", {
          params: { path: { project: typed("project").trim() } },
          headers,
          body: settingsFrom(typed),
        })
      }
      done={({ name }) => {
        go(`/projects/${name}`);
        return `made the project ${name}`;
      }}
    >
      <Field label="Name">
        <Input name="project" required {...IDENTIFIER} />
      </Field>
      <Fields />
    </Action>
  );
}

function Join({ project }: { project: Project }) {
  return (
    <Action
      label="Join"
      look="primary"
      title={`Join ${project.name}`}
      action="Join"
      run={(typed, headers) =>
        http.POST("/projects/{project}/join", { ...ofProject(project), headers, body: settingsFrom(typed) })
      }
      done={() => `joined ${project.name}`}
    >
      <Fields project={project} />
    </Action>
  );
}

function Leave({ project }: { project: Project }) {
  const verb = project.standing === "invited" ? "Decline" : "Leave";
  return (
    <Action
      label={verb}
      Icon={verb === "Leave" ? LogOut : undefined}
      title={`${verb} ${project.name}`}
      action={verb}
      isDangerous
      run={() => http.POST("/projects/{project}/leave", ofProject(project))}
      done={() => `this site is out of ${project.name}`}
    >
      <p>The other sites are told, and the project's open jobs here are cancelled.</p>
    </Action>
  );
}

export function Invitation({ project }: { project: Project }) {
  const me = useMe();
  return (
    <Notice tone="accent">
      <div className="row">
        <div className="grow">
          <strong>
            {project.host} invites this site to the project {project.name}
          </strong>
          <p className="muted">Nothing of another site's runs here until a reviewer approves it.</p>
        </div>
        {me.is_admin && (
          <>
            <Leave project={project} />
            <Join project={project} />
          </>
        )}
      </div>
    </Notice>
  );
}

/** For administrators. */
export function ProjectActions({ project }: { project: Project }) {
  const [, go] = useLocation();
  if (project.standing === "invited") return null;
  if (project.standing === "joined")
    return (
      <>
        <Leave project={project} />
        <Action
          key="change"
          label="Change"
          Icon={Pencil}
          title={`Change ${project.name}`}
          action="Save"
          mode="edit"
          run={(typed, headers) =>
            http.PATCH("/projects/{project}", { ...ofProject(project), headers, body: settingsFrom(typed) })
          }
          done={() => `changed ${project.name}`}
        >
          <Fields project={project} />
        </Action>
      </>
    );
  return (
    <>
      <Action
        label="Delete"
        Icon={Trash2}
        title={`Delete ${project.name}`}
        action="Delete"
        isDangerous
        run={() => http.DELETE("/projects/{project}", ofProject(project))}
        done={() => {
          go("/projects");
          return `deleted ${project.name}`;
        }}
      >
        <p>Its variables, secrets and standing approvals here go with it. Its jobs stay.</p>
      </Action>
      {project.standing === "left" && <Join project={project} />}
    </>
  );
}
