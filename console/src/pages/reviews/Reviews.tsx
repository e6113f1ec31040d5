import { ClipboardCheck } from "lucide-react";
import { Route, Switch } from "wouter";

import { api } from "@/api/client";
import { JobLink } from "@/pages/jobs/JobTable";
import { Badge } from "@/ui/Badge";
import { Message } from "@/ui/Message";
import { Card, Page } from "@/ui/Page";
import { useCursor } from "@/ui/paging";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Ago } from "@/ui/Time";

import { Review } from "./Review";
import { StandingApprovals } from "./StandingApprovals";

export default function Reviews() {
  return (
    <Switch>
      <Route path="/reviews/:id">{({ id }) => <Review key={id} id={id} />}</Route>
      <Route component={Waiting} />
    </Switch>
  );
}

function Waiting() {
  const { cursor, turner } = useCursor();
  const page = api.useQuery("get", "/reviews", { params: { query: { cursor } } });
  const standing = api.useQuery("get", "/approvals").data;
  return (
    <Page
      title="Reviews"
      about="Other people's jobs, which start only once you or another reviewer approves."
    >
      <Card title="Waiting for you" isFlush actions={turner(page)}>
        <Loaded query={page}>
          {({ jobs }) => (
            <Table
              label="Jobs that wait for a review"
              rows={jobs}
              keyOf={(job) => job.id}
              empty={
                <Empty Icon={ClipboardCheck} title="Nothing waits for your review">
                  Jobs from other sites show here, and those in a queue that asks for reviews. Your own go to
                  the other reviewers.
                </Empty>
              }
              columns={[
                {
                  title: "Job",
                  cell: (job) => (
                    <>
                      <JobLink job={job} page="/reviews" /> {job.kind !== "job" && <Badge>{job.kind}</Badge>}
                    </>
                  ),
                },
                { title: "Owner", cell: (job) => job.owner },
                { title: "Queue", cell: (job) => job.queue },
                {
                  title: "Why",
                  kind: "wide",
                  cell: ({ reason }) => (
                    <span className="muted" title={reason}>
                      <Message text={reason} />
                    </span>
                  ),
                },
                { title: "Id", cell: (job) => <span className="mono muted">{job.id}</span> },
                { title: "Submitted", kind: "number", cell: (job) => <Ago at={job.submitted_at} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
      {!!standing?.length && <StandingApprovals approvals={standing} mayEndAll showsProjects />}
    </Page>
  );
}
