import { useQueries } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { useState } from "react";

import { api } from "@/api/client";
import { hasEnded } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Chart } from "@/ui/Chart";
import { Input } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Smoothing, smoothingOf } from "@/ui/Smoothing";
import { Empty, Failed, Loading } from "@/ui/States";
import { Choice } from "@/ui/Tabs";

import type { Comparison } from "./Jobs";

const POINTS = 600;
const CHARTS = 4;

export function Curves({ comparison: { jobs, metrics } }: { comparison: Comparison }) {
  const [given, change] = useAddress();
  const [search, setSearch] = useState("");
  const [smoothing, setSmoothing] = useState(smoothingOf(given("smoothing")));
  const isLogarithmic = given("scale") === "log";
  const holders = ({ texts }: (typeof metrics)[number]) => texts.filter((text) => text !== null).length;
  const [page, turner] = usePages(
    metrics
      .filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()))
      .sort((a, b) => holders(b) - holders(a)),
    CHARTS,
  );
  const answers = useQueries({
    queries: jobs.map(({ id, state }, at) => {
      const name = page.filter(({ texts }) => texts[at] !== null).map((row) => row.name);
      const options = api.queryOptions("get", "/jobs/{job}/metrics", {
        params: { path: { job: id }, query: { name, points: POINTS } },
      });
      return {
        ...options,
        // A job's end brings its last points.
        queryKey: [...options.queryKey, hasEnded(state)] as unknown as typeof options.queryKey,
        enabled: name.length > 0,
        staleTime: Infinity,
        refetchInterval: !hasEnded(state) && 2000,
      };
    }),
  });
  if (!metrics.length)
    return (
      <div className="card">
        <Empty Icon={ChartLine} title="No curves to draw">
          A task reports points by logging them for TensorBoard, or by printing a line such as{" "}
          <code>::metric step=3 loss=0.12</code>.
        </Empty>
      </div>
    );
  const error = answers.find((answer) => answer.error && !answer.data)?.error;
  const linesOf = (name: string) =>
    jobs.flatMap(({ label, state }, look) => {
      // As in the table of last values, the first task that reports a metric stands for its job.
      const series = answers[look]?.data?.find((each) => each.name === name);
      const hasDiverged = typeof series?.values.at(-1) === "string";
      const fault = hasDiverged ? "diverged" : state === "failed" ? state : undefined;
      return series ? { label, look, fault, x: series.steps, y: series.values } : [];
    });
  // A browser refuses to change its address as often as a dragged slider changes.
  const keepSmoothing = () => change({ smoothing: smoothing ? String(smoothing) : "" }, { replace: true });
  return (
    <>
      <div className="row controls">
        <h2 className="grow">Curves</h2>
        {(metrics.length > CHARTS || search) && (
          <Input
            type="search"
            aria-label="Find a metric"
            placeholder="Find a metric"
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
        )}
        <span onPointerUp={keepSmoothing} onKeyUp={keepSmoothing}>
          <Smoothing value={smoothing} onChange={setSmoothing} />
        </span>
        <Choice
          label="Scale"
          options={{ "": "Linear", log: "Logarithmic" }}
          value={isLogarithmic ? "log" : ""}
          onChange={(scale) => change({ scale }, { replace: true })}
        />
        {turner}
      </div>
      {error && <Failed error={error} />}
      {!page.length && <p className="muted">No metric has such a name.</p>}
      <div className="curves">
        {page.map(({ name }) => {
          const lines = linesOf(name);
          return (
            <Card key={name} title={name}>
              {lines.length ? (
                <Chart label={`Chart of ${name}`} height={260} {...{ lines, smoothing, isLogarithmic }} />
              ) : (
                !error && <Loading />
              )}
            </Card>
          );
        })}
      </div>
    </>
  );
}
