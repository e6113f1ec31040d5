import { useQuery } from "@tanstack/react-query";

import { http } from "@/api/client";
import { hasEnded, type Job, ofJob } from "@/api/types";
import { Card, Facts } from "@/ui/Page";
import { bytes } from "@/ui/words";

const SECONDS_FRESH = 30;

export function Space({ job }: { job: Job }) {
  // Measuring reads the job's folders, so it is not repeated at every change on the server.
  const { data } = useQuery({
    queryKey: ["disk", job.id, hasEnded(job.state)],
    queryFn: async () => (await http.GET("/jobs/{job}/disk", ofJob(job.id))).data,
    staleTime: SECONDS_FRESH * 1000,
  });
  if (!data?.total) return null;
  const shown = (size: number) => size > 0 && bytes(size);
  return (
    <Card title="Space used">
      <Facts
        of={{
          Total: bytes(data.total),
          Outputs: shown(data.outputs),
          Code: shown(data.code),
          Inputs: shown(data.inputs),
          Checkpoints: shown(data.checkpoints),
          "Working files": shown(data.working_files),
          Logs: shown(data.logs),
        }}
      />
    </Card>
  );
}
