import { ChartLine } from "lucide-react";

import { api } from "@/api/client";
import { hasEnded, type Job, type Schemas } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Chart } from "@/ui/Chart";
import { distinctFormat } from "@/ui/numbers";
import { Card } from "@/ui/Page";
import { Search } from "@/ui/Search";
import { Smoothing, smoothingOf } from "@/ui/Smoothing";
import { Empty, Loaded } from "@/ui/States";
import { Choice } from "@/ui/Tabs";
import { bytes, number, plural } from "@/ui/words";

type Series = Schemas["Series"];

const POINTS = 600;
const MOST_CHARTS = 24;
const USED: Record<string, [string, (value: number) => string]> = {
  "system/cpu": ["CPUs", number],
  "system/memory": ["Memory", bytes],
  "system/gpu": ["GPU busy", (value) => `${number(value)}%`],
  "system/gpu_memory": ["GPU memory", bytes],
};

const byName = (all: Series[]) => [...Map.groupBy(all, (series) => series.name)];

/** A preview is the first two charts, or nothing. */
export default function Metrics({ job, isPreview }: { job: Job; isPreview?: boolean }) {
  const [given, change] = useAddress();
  const query = api.useQuery(
    "get",
    "/jobs/{job}/metrics",
    { params: { path: { job: job.id }, query: { points: POINTS, system: true } } },
    { refetchInterval: job.state === "running" && 800 },
  );
  const isLogarithmic = given("scale") === "log";
  const smoothing = smoothingOf(given("smoothing"));
  const own = byName(query.data?.filter(({ name }) => !Object.hasOwn(USED, name)) ?? []);
  const used = byName(query.data?.filter(({ name }) => Object.hasOwn(USED, name)) ?? []);
  const charts = (some: typeof own) => (
    <div className={isPreview ? "columns preview" : "columns"}>
      {some.map(([name, series]) => (
        <Metric
          key={name}
          name={name}
          series={series}
          isLogarithmic={isLogarithmic}
          smoothing={smoothing}
          height={isPreview ? 170 : 220}
        />
      ))}
    </div>
  );
  if (isPreview) return own.length > 0 && charts(own.slice(0, 2));

  const wanted = own.filter(([name]) => name.toLowerCase().includes(given("q").toLowerCase()));
  return (
    <Loaded query={query}>
      {() => (
        <>
          {own.length ? (
            <div className="row">
              <Search
                label="Find a metric"
                value={given("q")}
                onChange={(q) => change({ q }, { replace: true })}
              />
              <span className="grow muted">
                {wanted.length > MOST_CHARTS
                  ? `The first ${MOST_CHARTS} of ${plural(wanted.length, "metric")}`
                  : !wanted.length && "None has such a name."}
              </span>
              <Smoothing
                value={smoothing}
                onChange={(next) => change({ smoothing: next ? String(next) : "" }, { replace: true })}
              />
              <Choice
                label="Scale"
                options={{ "": "Linear", log: "Logarithmic" }}
                value={isLogarithmic ? "log" : ""}
                onChange={(scale) => change({ scale }, { replace: true })}
              />
            </div>
          ) : (
            <div className="card">
              <Empty
                Icon={ChartLine}
                title={hasEnded(job.state) ? "It reported no metrics" : "No metrics yet"}
              >
                A task reports points by logging them for TensorBoard, or by printing a line such as{" "}
                <code>::metric step=3 loss=0.12</code>.
              </Empty>
            </div>
          )}
          {wanted.length > 0 && charts(wanted.slice(0, MOST_CHARTS))}
          {used.length > 0 && (
            <>
              <h2>What its tasks use</h2>
              {charts(used)}
            </>
          )}
        </>
      )}
    </Loaded>
  );
}

function Metric({
  name,
  series,
  isLogarithmic,
  smoothing,
  height,
}: {
  name: string;
  series: Series[];
  isLogarithmic: boolean;
  smoothing: number;
  height: number;
}) {
  const use = Object.hasOwn(USED, name) ? USED[name] : undefined;
  const [title, format] = use ?? [name];
  // What tasks use has a series for each attempt. Their own metrics are one curve across attempts.
  const hasAttempts = !!use && series.some(({ attempt }) => attempt !== series[0]?.attempt);
  const lines = series.map(({ task, attempt, steps, values }) => ({
    label: hasAttempts ? `${task}, attempt ${attempt}` : task,
    x: steps,
    y: values,
  }));
  const { values } = series.reduce((latest, each) => (each.attempt > latest.attempt ? each : latest));
  const last = values.at(-1);
  return (
    <Card
      title={title}
      actions={
        <span className="mono muted" title="The last value">
          {typeof last === "number" ? (format ?? distinctFormat(values.slice(-2).map(Number)))(last) : last}
        </span>
      }
    >
      <Chart
        label={`Chart of ${title}`}
        lines={lines}
        format={format}
        height={height}
        xKind={use ? "seconds" : "step"}
        startsAtZero={!!use}
        isLogarithmic={isLogarithmic && !use}
        smoothing={use ? 0 : smoothing}
      />
    </Card>
  );
}
