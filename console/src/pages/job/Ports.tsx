import { ExternalLink } from "lucide-react";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import type { Job } from "@/api/types";
import { Button } from "@/ui/Button";
import { Card } from "@/ui/Page";

import { useRoles } from "./Roles";

export function Ports({ job }: { job: Job }) {
  const running = useMe().mayEnter(job) ? job.tasks.filter((task) => task.state === "running") : [];
  const link = api.useMutation("post", "/jobs/{job}/links", {
    onSuccess: ({ url }) => void open(url, "_blank", "noopener,noreferrer"),
  });
  const roles = useRoles(job);
  const ports = running.flatMap(({ name, role }) =>
    Object.keys(roles[role]?.ports ?? {}).map((port) => ({ task: name, port })),
  );
  return (
    ports.length > 0 && (
      <Card title="Ports">
        <div className="row">
          {ports.map((query) => (
            <Button
              key={query.task + query.port}
              Icon={ExternalLink}
              onClick={() => link.mutate({ params: { path: { job: job.id }, query } })}
            >
              {running.length > 1 ? `${query.port} of ${query.task}` : query.port}
            </Button>
          ))}
        </div>
      </Card>
    )
  );
}
