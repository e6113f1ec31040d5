import "./projects.css";

import { Network } from "lucide-react";
import { Link, Route, Switch } from "wouter";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { Card, Page } from "@/ui/Page";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";

import { Invitation, NewProject } from "./Membership";
import { Peers } from "./Peers";
import { ProjectPage, StandingBadge } from "./ProjectPage";

export default function Projects() {
  return (
    <Switch>
      <Route path="/projects/:name">{({ name }) => <ProjectPage key={name} name={name} />}</Route>
      <Route component={Overview} />
    </Switch>
  );
}

function Overview() {
  const me = useMe();
  const projects = api.useQuery("get", "/projects");
  return (
    <Page
      title="Projects"
      about="Agreements between sites to run jobs together, while their data stays where it is."
      actions={me.is_admin && <NewProject />}
    >
      {projects.data?.map(
        (project) => project.standing === "invited" && <Invitation key={project.name} project={project} />,
      )}
      <Card title="Projects" isFlush>
        <Loaded query={projects}>
          {(rows) => (
            <Table
              label="Projects"
              rows={rows}
              keyOf={(project) => project.name}
              empty={
                <Empty Icon={Network} title="No projects yet">
                  {me.is_admin
                    ? "Link this site with another below. Then one of you makes a project, and invites the other."
                    : "An administrator can make you a member of one."}
                </Empty>
              }
              columns={[
                {
                  title: "Name",
                  cell: ({ name }) => (
                    <Link href={`/projects/${name}`} className="plain">
                      {name}
                    </Link>
                  ),
                },
                { title: "Standing", cell: (project) => <StandingBadge standing={project.standing} /> },
                {
                  title: "Description",
                  kind: "wide",
                  cell: (project) => <span className="muted">{project.description}</span>,
                },
                { title: "Host", cell: (project) => project.host ?? "this site" },
                {
                  title: "Sites",
                  cell: ({ sites }) =>
                    sites.length > 4 ? sites.length : sites.map((site) => site.name).join(", "),
                },
                { title: "Queue", cell: (project) => project.queue },
              ]}
            />
          )}
        </Loaded>
      </Card>
      {me.is_admin && <Peers />}
    </Page>
  );
}
