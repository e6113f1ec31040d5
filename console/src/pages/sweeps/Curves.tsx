import { useQueries } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";

import { api } from "@/api/client";
import { hasEnded } from "@/api/types";
import { Empty, Failed, Loading } from "@/ui/States";

import { Overlay } from "./Overlay";
import type { Trial } from "./plan";

export function Curves({ trials, metric }: { trials: Trial[]; metric?: string }) {
  const answers = useQueries({
    queries: trials.map(({ id, state }) => {
      const options = api.queryOptions("get", "/jobs/{job}/metrics", {
        params: { path: { job: id }, query: { points: 300 } },
      });
      return {
        ...options,
        // Its end brings its last points.
        queryKey: [...options.queryKey, hasEnded(state)] as unknown as typeof options.queryKey,
        staleTime: Infinity,
        refetchInterval: !hasEnded(state) && 2000,
      };
    }),
  });
  const error = answers.find((answer) => answer.error)?.error;
  return (
    <Overlay
      title="Curves"
      sources={trials.map((trial, at) => ({ label: trial.name, series: answers[at]?.data ?? [] }))}
      first={metric}
    >
      {error ? (
        <Failed error={error} />
      ) : answers.some((answer) => answer.isPending) ? (
        <Loading />
      ) : (
        <Empty Icon={ChartLine} title="No curves to draw">
          Tick trials that have metrics, to draw them together
        </Empty>
      )}
    </Overlay>
  );
}
