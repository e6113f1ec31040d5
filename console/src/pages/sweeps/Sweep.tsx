import "./sweeps.css";

import { Trophy } from "lucide-react";
import { useState } from "react";

import { api } from "@/api/client";
import { type Job, ofJob } from "@/api/types";
import { JobLink } from "@/pages/jobs/JobTable";
import { Tally } from "@/pages/workflows/Tally";
import { Badge, StateBadge } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { Figure, Figures, Swatch } from "@/ui/Figures";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Empty, Loaded } from "@/ui/States";
import { type Column, Table } from "@/ui/Table";
import { seriesColour } from "@/ui/theme";
import { Elapsed } from "@/ui/Time";
import { count, number, value } from "@/ui/words";

import { axesOf, isWithin, type Ranges, shortly } from "./axes";
import { Coordinates } from "./Coordinates";
import { Curves } from "./Curves";
import type { Plan, Trial } from "./plan";

const COLOURS = 8;

/** The first tab of a sweep's page. */
export default function Sweep({ job }: { job: Job }) {
  const record = api.useQuery("get", "/jobs/{job}/record", ofJob(job.id), { staleTime: Infinity });
  return <Loaded query={record}>{({ spec }) => <Trials job={job} plan={spec.sweep as Plan} />}</Loaded>;
}

function Trials({ job, plan }: { job: Job; plan: Plan }) {
  const [ranges, setRanges] = useState<Ranges>({});
  const [ticked, setTicked] = useState<string[]>();
  const [pointed, setPointed] = useState<string>();
  const axes = axesOf(plan, job.jobs);
  const kept = job.jobs.filter((trial) => isWithin(ranges, axes, trial));
  const drawn = ticked ?? kept.slice(0, COLOURS).map((trial) => trial.id);
  const colourOf = (trial: Trial) =>
    drawn.includes(trial.id) ? seriesColour(drawn.indexOf(trial.id)) : undefined;
  const ranks = new Map(job.jobs.map((trial, at) => [trial.id, at + 1]));
  const [page, turner] = usePages(kept, 50);
  const { metric } = plan;

  const columns: (Column<Trial> | false)[] = [
    {
      title: "Curve",
      kind: "tight",
      cell: (trial) => (
        <input
          type="checkbox"
          aria-label={`Draw ${trial.name}`}
          checked={drawn.includes(trial.id)}
          onChange={({ target }) =>
            setTicked(target.checked ? [...drawn, trial.id] : drawn.filter((id) => id !== trial.id))
          }
        />
      ),
    },
    !!metric && {
      title: "Rank",
      kind: "number",
      cell: (trial) => (trial.score === null ? "–" : ranks.get(trial.id)),
    },
    {
      title: "Trial",
      cell: (trial) => (
        <span
          className="trial"
          onPointerEnter={() => setPointed(trial.id)}
          onPointerLeave={() => setPointed(undefined)}
          onFocus={() => setPointed(trial.id)}
          onBlur={() => setPointed(undefined)}
        >
          <Swatch colour={colourOf(trial)} />
          <JobLink job={trial} />
          {trial.id === job.best?.id && (
            <Badge tone="accent">
              <Trophy /> best
            </Badge>
          )}
        </span>
      ),
    },
    !!metric && {
      title: "Score",
      head: metric.name,
      kind: "number",
      cell: ({ score, diverged }) =>
        score === null ? (
          diverged ? (
            <Badge tone="bad">diverged</Badge>
          ) : (
            "–"
          )
        ) : (
          <strong>{number(score)}</strong>
        ),
    },
    ...Object.keys(plan.params).map((name): Column<Trial> => ({
      title: `params.${name}`,
      head: name,
      kind: "number",
      cell: (trial) => <span title={value(trial.params[name])}>{shortly(trial.params[name])}</span>,
    })),
    { title: "State", cell: (trial) => <StateBadge state={trial.state} /> },
    {
      title: "Reason",
      kind: "wide",
      cell: (trial) => (
        <span className="muted" title={trial.reason}>
          {trial.state !== "succeeded" && trial.reason}
        </span>
      ),
    },
    { title: "Ran for", kind: "number", cell: (trial) => <Elapsed of={trial} /> },
  ];

  return (
    <>
      <Figures>
        {metric && (
          <Figure
            name={`${metric.goal === "min" ? "Lowest" : "Highest"} ${metric.name}`}
            note={job.best ? <JobLink job={job.best} /> : "No trial has succeeded with a score"}
          >
            {job.best?.score == null ? "–" : number(job.best.score)}
          </Figure>
        )}
        {Object.keys(job.best ? plan.params : {})
          .slice(0, 4)
          .map((name) => (
            <Figure key={name} name={name} note="of the best trial">
              <span title={value(job.best?.params[name])}>{shortly(job.best?.params[name])}</span>
            </Figure>
          ))}
        <Figure name="Trials" note={<Tally jobs={job.jobs} />}>
          {count(job.jobs.length)}
        </Figure>
      </Figures>
      {job.jobs.length > 0 && (
        <div className="sweep-charts">
          <Curves
            trials={drawn.flatMap((id) => job.jobs.find((trial) => trial.id === id) ?? [])}
            metric={metric?.name}
          />
          <Coordinates
            {...{ axes, ranges, setRanges, colourOf, pointed }}
            trials={job.jobs}
            kept={new Set(kept)}
          />
        </div>
      )}
      <Card
        title={kept.length < job.jobs.length ? `${count(kept.length)} of the trials` : "Trials"}
        isFlush
        actions={
          <>
            {ticked && (
              <Button tone="quiet" onClick={() => setTicked(undefined)}>
                Draw the first {COLOURS}
              </Button>
            )}
            {turner}
          </>
        }
      >
        <Table
          label="Trials"
          rows={page}
          keyOf={(trial) => trial.id}
          columns={columns}
          empty={
            job.jobs.length ? (
              <Empty title="No trial lies in these ranges">Clear them, or drag along an axis again.</Empty>
            ) : (
              <Empty title="It has no trials">
                {job.ended_at
                  ? "It ended without making any of its own."
                  : "They show here as it makes them."}
              </Empty>
            )
          }
        />
      </Card>
    </>
  );
}
