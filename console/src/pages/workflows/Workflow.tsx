import { Play, Workflow as WorkflowIcon } from "lucide-react";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { type Job, ofJob } from "@/api/types";
import { Badge, StateBadge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Elapsed } from "@/ui/Time";

import { Fork, Rerun } from "./Again";
import { ChildLink, childLabels } from "./ChildLink";
import { Graph, type Needs } from "./Graph";
import { Tally } from "./Tally";

/** Beyond these, a layout takes seconds and cannot be read. */
const [MOST_JOBS, MOST_EDGES] = [300, 900];

const isDrawable = (needs: Needs) =>
  Object.keys(needs).length <= MOST_JOBS && Object.values(needs).flat().length <= MOST_EDGES;

/** The first tab of a workflow's page. */
export default function Workflow({ job }: { job: Job }) {
  const me = useMe();
  const graph = api.useQuery("get", "/jobs/{job}/graph", ofJob(job.id), { staleTime: Infinity });
  const resume = api.useMutation("post", "/jobs/{job}/resume");
  const [page, turner] = usePages(job.jobs, 100);
  const labels = childLabels(page);
  return (
    <>
      <Card
        title="Graph"
        isFlush
        actions={
          me.maySubmit(job.queue || undefined) && (
            <>
              <Fork job={job} />
              {job.ended_at && job.state !== "succeeded" && <Rerun job={job} />}
            </>
          )
        }
      >
        <Loaded query={graph}>
          {(needs) =>
            isDrawable(needs) ? (
              <Graph needs={needs} jobs={job.jobs} />
            ) : (
              <Empty Icon={WorkflowIcon} title="This workflow is too large to draw">
                The table below has each of its jobs, and what it needs.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      <Card
        title="Jobs"
        isFlush
        actions={
          <>
            <span className="muted">
              <Tally jobs={job.jobs} />
            </span>
            {turner}
          </>
        }
      >
        <Table
          label="Jobs"
          rows={page}
          keyOf={(part) => part.id}
          columns={[
            {
              title: "Name",
              cell: (part) => (
                <>
                  <ChildLink job={part} label={labels.get(part.name)} />{" "}
                  {part.kind !== "job" && <Badge>{part.kind}</Badge>}
                </>
              ),
            },
            { title: "State", cell: (part) => <StateBadge state={part.state} /> },
            {
              title: "Needs",
              cell({ name }) {
                const needs = graph.data?.[name] ?? [];
                return (
                  needs.slice(0, 3).join(", ") + (needs.length > 3 ? ` and ${needs.length - 3} more` : "")
                );
              },
            },
            {
              title: "Reason",
              kind: "wide",
              cell: (part) => (
                <span className="muted" title={part.reason}>
                  <Message text={part.reason} />
                </span>
              ),
            },
            {
              title: "Ran for",
              kind: "number",
              cell: (part) =>
                part.state === "paused" && job.state === "running" && me.mayChange(part) ? (
                  <Button
                    Icon={Play}
                    aria-label={`Start ${part.name}`}
                    onClick={() => resume.mutate(ofJob(part.id))}
                  >
                    Start
                  </Button>
                ) : (
                  <Elapsed of={part} />
                ),
            },
          ]}
        />
      </Card>
    </>
  );
}
