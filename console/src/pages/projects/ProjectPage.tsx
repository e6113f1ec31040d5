import { Play } from "lucide-react";
import { Link } from "wouter";

import { api, http } from "@/api/client";
import { useMe } from "@/api/me";
import { JobTable } from "@/pages/jobs/JobTable";
import { StandingApprovals } from "@/pages/reviews/StandingApprovals";
import { DeleteSecret, type SaveSecret, SetSecret } from "@/pages/settings/Secrets";
import { actions } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { Card, Facts, Page } from "@/ui/Page";
import { useCursor } from "@/ui/paging";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";

import { Confinement } from "./Confinement";
import { Invitation, ProjectActions } from "./Membership";
import { Variables } from "./Variables";
import { type Project } from "./words";

const TONES = { invited: "accent", joined: "good", left: "neutral", removed: "bad" } as const;

export const StandingBadge = ({ standing }: { standing: Project["standing"] }) => (
  <Badge tone={TONES[standing]}>{standing}</Badge>
);

export function ProjectPage({ name }: { name: string }) {
  const me = useMe();
  const query = api.useQuery("get", "/projects/{project}", { params: { path: { project: name } } });
  const known = query.data;
  return (
    <Page
      title={name}
      trail={<Link href="/projects">Projects</Link>}
      badge={known && <StandingBadge standing={known.standing} />}
      about={known?.description}
      actions={me.is_admin && known && <ProjectActions project={known} />}
    >
      <Loaded query={query}>
        {(project) => (
          <>
            {project.standing === "invited" && <Invitation project={project} />}
            <div className="halves">
              <ProjectSites project={project} />
              <Card title="At this site">
                <Facts
                  of={{
                    Queue: project.queue,
                    Members: project.members.join(", ") || "Only administrators",
                    "Unix user": project.unix_user,
                    "Others may read": project.shares.join(", ") || "Only the states of jobs and tasks",
                  }}
                />
              </Card>
            </div>
            <Runs name={name} />
            <Variables project={project} />
            <Confinement project={project} />
            <div className="halves">
              <Secrets project={project} />
              <StandingApprovals approvals={project.approvals} mayEndAll={me.mayReview(project.queue)} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function ProjectSites({ project }: { project: Project }) {
  return (
    <Card title="Sites" isFlush>
      <Table
        label="Sites"
        rows={project.sites}
        keyOf={(site) => site.name ?? ""}
        columns={[
          {
            title: "Site",
            kind: "wide",
            cell: ({ name }) => (
              <>
                <strong>{name ?? "No name yet"}</strong> {name === project.host && <Badge>host</Badge>}
              </>
            ),
          },
          { title: "Standing", cell: (site) => <StandingBadge standing={site.standing} /> },
          {
            title: "Link",
            cell: ({ is_here, is_linked, standing }) =>
              is_here ? (
                <span className="muted">this site</span>
              ) : (
                standing === "joined" && (
                  <Badge tone={is_linked ? "good" : "warn"}>{is_linked ? "linked" : "away"}</Badge>
                )
              ),
          },
        ]}
      />
    </Card>
  );
}

function Runs({ name }: { name: string }) {
  const { cursor, turner } = useCursor();
  const page = api.useQuery("get", "/projects/{project}/jobs", {
    params: { path: { project: name }, query: { cursor, limit: 10 } },
  });
  return (
    <Card title="Runs" isFlush actions={turner(page)}>
      <Loaded query={page}>
        {({ jobs }) => (
          <JobTable
            jobs={jobs}
            empty={
              <Empty Icon={Play} title="Nothing has run in it yet">
                Submit a job file that says <code>project: {name}</code> and names its <code>sites</code>
              </Empty>
            }
          />
        )}
      </Loaded>
    </Card>
  );
}

function Secrets({ project }: { project: Project }) {
  const me = useMe();
  const of = (name: string) => ({ params: { path: { project: project.name, name } } });
  const save: SaveSecret = (name, value, headers) =>
    http.PUT("/projects/{project}/secrets/{name}", { ...of(name), headers, body: { value } });
  return (
    <Card title="Secrets" isFlush actions={me.is_admin && <SetSecret save={save} />}>
      <Table
        label="Secrets"
        rows={project.secrets}
        keyOf={(name) => name}
        empty={
          <p className="padded muted">
            None. Its jobs get those that they name, and no other site sees them.
          </p>
        }
        columns={[
          { title: "Name", kind: "wide", cell: (name) => <span className="mono">{name}</span> },
          me.is_admin &&
            actions<string>((name) => (
              <>
                <SetSecret name={name} save={save} />
                <DeleteSecret
                  name={name}
                  run={() => http.DELETE("/projects/{project}/secrets/{name}", of(name))}
                />
              </>
            )),
        ]}
      />
    </Card>
  );
}
