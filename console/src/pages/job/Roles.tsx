import { api } from "@/api/client";
import { type Job, ofJob } from "@/api/types";
import { Card } from "@/ui/Page";
import { bytes, plural } from "@/ui/words";

/** The part of the job file's schema that is shown. */
interface Role {
  replicas?: number;
  image?: string | null;
  ports?: object;
  resources?: { cpu?: number; gpu?: number; memory?: number | null };
}

export function useRoles(job: Job) {
  const { data } = api.useQuery("get", "/jobs/{job}/record", ofJob(job.id), { staleTime: 60_000 });
  return (data?.spec.roles ?? {}) as Record<string, Role>;
}

export function Roles({ job }: { job: Job }) {
  const roles = Object.entries(useRoles(job));
  return (
    roles.length > 0 && (
      <Card title="Roles">
        <div className="stack">
          {roles.map(([name, { replicas = 1, image, resources: { cpu = 1, gpu, memory } = {} }]) => (
            <div key={name} className="role">
              <p>
                <strong>
                  {replicas} × {name}
                </strong>{" "}
                <span className="muted">
                  {[gpu && plural(gpu, "GPU"), plural(cpu, "CPU"), memory && bytes(memory)]
                    .filter(Boolean)
                    .join(", ")}
                </span>
              </p>
              {image && <p className="muted">{image}</p>}
            </div>
          ))}
        </div>
      </Card>
    )
  );
}
