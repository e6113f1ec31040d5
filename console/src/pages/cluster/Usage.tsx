import { keepPreviousData } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { useState } from "react";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { Chart } from "@/ui/Chart";
import { Swatch } from "@/ui/Figures";
import { Card } from "@/ui/Page";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Choice } from "@/ui/Tabs";
import { seriesColour } from "@/ui/theme";

import type { Colours } from "./resources";

const SECONDS = { hour: 3600, day: 86400, week: 7 * 86400, month: 30 * 86400 };
const POINTS = 120;
const MOST_LINES = 8;

export function Usage({ first, colourOf }: { first: "gpu" | "cpu"; colourOf: Colours }) {
  const me = useMe();
  const [resource, setResource] = useState(first);
  const [by, setBy] = useState<"queue" | "user">("queue");
  const [period, setPeriod] = useState<keyof typeof SECONDS>("day");
  const usage = api.useQuery(
    "get",
    "/usage/series",
    { params: { query: { by, last: SECONDS[period], points: POINTS } } },
    { staleTime: 30_000, placeholderData: keepPreviousData },
  );
  const unit = resource.toUpperCase();
  return (
    <Card
      title={me.is_admin ? "Usage" : "Usage of your jobs and queues"}
      isFlush
      actions={
        <>
          <Choice
            label="Resource of the usage"
            options={{ gpu: "GPUs", cpu: "CPUs" }}
            value={resource}
            onChange={setResource}
          />
          <Choice
            label="Group"
            options={{ queue: "By queue", user: "By user" }}
            value={by}
            onChange={setBy}
          />
          <Choice
            label="Period"
            options={{ hour: "Hour", day: "Day", week: "Week", month: "30 days" }}
            value={period}
            onChange={setPeriod}
          />
        </>
      }
    >
      <Loaded query={usage}>
        {({ ends, lines }) => {
          const x = ends.map((end) => Date.parse(end) / 1000);
          const hoursEach = ((x[1] ?? 0) - (x[0] ?? 0)) / 3600;
          const all = lines
            .map((line) => ({ label: line.name ?? "", x, y: line[resource] }))
            .map((line) => ({ ...line, hours: line.y.reduce((sum, each) => sum + each) * hoursEach }))
            .filter((line) => line.hours)
            .sort((a, b) => b.hours - a.hours)
            .map((line, at) => ({
              ...line,
              colour:
                at < MOST_LINES ? (by === "queue" && colourOf(line.label)) || seriesColour(at) : undefined,
            }));
          return all.length ? (
            <div className="usage">
              <div className="padded">
                <Chart
                  label={`${unit}s held, over time`}
                  xKind="time"
                  startsAtZero
                  lines={all.slice(0, MOST_LINES)}
                />
              </div>
              <Table
                label="Totals"
                rows={all}
                keyOf={(line) => line.label}
                columns={[
                  {
                    title: by === "queue" ? "Queue" : "User",
                    kind: "wide",
                    cell: ({ label, colour }) => (
                      <span className="queue">
                        <Swatch colour={colour} /> {label}
                      </span>
                    ),
                  },
                  {
                    title: `${unit}-hours`,
                    kind: "number",
                    cell: (line) =>
                      line.hours < 0.1
                        ? "< 0.1"
                        : line.hours.toLocaleString("en", {
                            minimumFractionDigits: 1,
                            maximumFractionDigits: 1,
                          }),
                  },
                ]}
              />
            </div>
          ) : (
            <Empty Icon={ChartLine} title={`No ${unit}s were held in this time`}>
              Choose another period, or run a job.
            </Empty>
          );
        }}
      </Loaded>
    </Card>
  );
}
