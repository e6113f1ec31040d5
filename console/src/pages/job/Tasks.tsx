import { ScrollText } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";

import type { Job } from "@/api/types";
import { StateBadge } from "@/ui/Badge";
import { Select } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Table } from "@/ui/Table";
import { Elapsed } from "@/ui/Time";
import { plural } from "@/ui/words";

/** `chosen` is 0 for the latest, whichever that comes to be. */
export function AttemptChoice({
  job,
  chosen,
  onChange,
}: {
  job: Job;
  chosen: number;
  onChange: (attempt: number) => void;
}) {
  return (
    job.attempt > 1 && (
      <Select
        aria-label="Attempt"
        value={chosen < job.attempt ? chosen : 0}
        onChange={(event) => onChange(Number(event.target.value))}
      >
        {Array.from({ length: job.attempt }, (_, back) => (
          <option key={back} value={back && job.attempt - back}>
            Attempt {job.attempt - back}
            {back ? "" : " (latest)"}
          </option>
        ))}
      </Select>
    )
  );
}

export function Tasks({ job }: { job: Job }) {
  const [chosen, choose] = useState(0);
  const tasks = job.tasks.filter((task) => task.attempt === (chosen || job.attempt));
  const [page, turner] = usePages(tasks, 50);
  const roles = Object.entries(Object.groupBy(tasks, (task) => task.role)).map(
    ([role, ofRole]) => `${ofRole?.length} × ${role}`,
  );
  return (
    <Card
      title="Tasks"
      isFlush
      actions={
        <>
          <span className="muted">{roles.join(", ")}</span>
          <AttemptChoice job={job} chosen={chosen} onChange={choose} />
          {turner}
        </>
      }
    >
      <Table
        label="Tasks"
        rows={page}
        keyOf={(task) => task.name}
        columns={[
          {
            title: "Task",
            cell: (task) =>
              job.removed_at ? (
                task.name
              ) : (
                <Link
                  className="plain with-icon"
                  title="Open its log"
                  href={`/jobs/${job.id}/logs?task=${task.name}${chosen ? `&attempt=${chosen}` : ""}`}
                >
                  <ScrollText /> {task.name}
                </Link>
              ),
          },
          { title: "State", cell: (task) => <StateBadge state={task.state} /> },
          {
            title: "Reason",
            kind: "wide",
            cell: (task) => (
              <span className="muted" title={task.reason}>
                <Message
                  text={[task.reason, task.restarts && plural(task.restarts, "restart")]
                    .filter(Boolean)
                    .join("; ")}
                />
              </span>
            ),
          },
          {
            title: "Node",
            cell: (task) => (
              <span title={task.pod ? `pod ${task.pod}` : `process ${task.pid}`}>{task.node}</span>
            ),
          },
          tasks.some((task) => task.gpus.length) && { title: "GPUs", cell: (task) => task.gpus.join(", ") },
          { title: "Exit", kind: "number", cell: (task) => task.signal ?? task.exit_code ?? "–" },
          { title: "Ran for", kind: "number", cell: (task) => <Elapsed of={task} /> },
        ]}
      />
    </Card>
  );
}
