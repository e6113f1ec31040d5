import { Trash2 } from "lucide-react";

import { http } from "@/api/client";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { JobLink } from "@/pages/jobs/JobTable";
import { Action, actions } from "@/ui/Action";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Table } from "@/ui/Table";
import { Ago } from "@/ui/Time";

type Approval = Schemas["StandingApproval"];

interface Props {
  approvals: Approval[];
  /** Otherwise the user may end only their own. */
  mayEndAll: boolean;
  showsProjects?: boolean;
}

export function StandingApprovals({ approvals, mayEndAll, showsProjects = false }: Props) {
  const me = useMe();
  const [page, turner] = usePages(approvals, 50);
  return (
    <Card title="Standing approvals" isFlush actions={turner}>
      <Table
        label="Standing approvals"
        rows={page}
        keyOf={({ project, digest }) => `${project}/${digest}`}
        empty={<p className="padded muted">None, so every job from another site waits for a review.</p>}
        columns={[
          {
            title: "Job",
            kind: "wide",
            cell: ({ job, name }) => (
              <JobLink job={{ id: job, name }} page={showsProjects ? "/reviews" : undefined} />
            ),
          },
          showsProjects && { title: "Project", cell: (approval) => approval.project },
          { title: "By", cell: ({ reviewer }) => (reviewer === me.name ? `${reviewer} (you)` : reviewer) },
          { title: "Given", cell: (approval) => <Ago at={approval.at} /> },
          actions<Approval>(
            (approval) =>
              (mayEndAll || approval.reviewer === me.name) && <EndApproval approval={approval} isInRow />,
          ),
        ]}
      />
    </Card>
  );
}

export function EndApproval({
  approval: { project, name, digest },
  isInRow,
}: {
  approval: Approval;
  isInRow?: boolean;
}) {
  return (
    <Action
      {...(isInRow ? { look: "icon", Icon: Trash2 } : { label: "End the approval" })}
      title={`End the approval of ${name}`}
      action="End it"
      isDangerous
      run={() =>
        http.DELETE("/projects/{project}/approvals/{digest}", { params: { path: { project, digest } } })
      }
      done={() => "the standing approval has ended"}
    >
      <p>Later jobs like it wait for a review again. Those that it has let in go on.</p>
    </Action>
  );
}
