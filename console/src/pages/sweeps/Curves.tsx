import { useQueries } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";

import { api } from "@/api/client";
import { hasEnded } from "@/api/types";
import { childLabels } from "@/pages/workflows/ChildLink";
import { Empty, Failed, Loading } from "@/ui/States";

import { Overlay } from "./Overlay";
import { faultOf } from "./outcomes";
import { MOST_NAME_LETTERS, type Trial } from "./plan";

interface Props {
  trials: Trial[];
  /** The looks of the trials, by id. */
  looks: Map<string, number>;
  metric?: string;
}

export function Curves({ trials, looks, metric }: Props) {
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
  const labels = childLabels(trials, MOST_NAME_LETTERS);
  const error = answers.find((answer) => answer.error)?.error;
  return (
    <Overlay
      title="Curves"
      sources={trials.map((trial, at) => ({
        label: labels.get(trial.name) ?? trial.name,
        look: looks.get(trial.id),
        fault: faultOf(trial),
        series: answers[at]?.data ?? [],
      }))}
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
