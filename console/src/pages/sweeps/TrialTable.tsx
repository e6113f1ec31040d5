import { Trophy, X } from "lucide-react";
import type { ReactNode } from "react";

import type { Job } from "@/api/types";
import { ChildLink, childLabels } from "@/pages/workflows/ChildLink";
import { Badge, StateBadge } from "@/ui/Badge";
import { LineKey } from "@/ui/chart/Key";
import { distinctFormat } from "@/ui/numbers";
import { type Column, Table } from "@/ui/Table";
import { seriesColour, seriesDash } from "@/ui/theme";
import { Elapsed } from "@/ui/Time";
import { value } from "@/ui/words";

import { isRanked } from "./outcomes";
import { MOST_NAME_LETTERS, type Plan, type Trial } from "./plan";
import { valueOf, writerOf } from "./values";

interface Props {
  sweep: Job;
  plan: Plan;
  rows: Trial[];
  /** The looks of the ticked trials, by id. */
  looks: Map<string, number>;
  onTick: (id: string, isTicked: boolean) => void;
  onPoint: (id?: string) => void;
  empty: ReactNode;
}

export function TrialTable({ sweep, plan: { metric, params }, rows, looks, onTick, onPoint, empty }: Props) {
  const ranks = new Map(sweep.jobs.filter(isRanked).map(({ id }, at) => [id, at + 1]));
  const format = distinctFormat(rows.flatMap(({ score }) => score ?? []));
  const labels = childLabels(rows, MOST_NAME_LETTERS);

  const columns: (Column<Trial> | false)[] = [
    {
      title: "Curve",
      kind: "tight",
      cell({ id, name }) {
        const look = looks.get(id);
        return (
          <label className="trial">
            <input
              type="checkbox"
              aria-label={`Draw ${name}`}
              checked={look !== undefined}
              onChange={({ target }) => onTick(id, target.checked)}
            />
            <LineKey {...(look !== undefined && { colour: seriesColour(look), dash: seriesDash(look) })} />
          </label>
        );
      },
    },
    !!metric && { title: "Rank", kind: "number", cell: ({ id }) => ranks.get(id) ?? "–" },
    {
      title: "Trial",
      cell: (trial) => (
        <span
          className="trial"
          onPointerEnter={() => onPoint(trial.id)}
          onPointerLeave={() => onPoint()}
          onFocus={() => onPoint(trial.id)}
          onBlur={() => onPoint()}
        >
          <ChildLink job={trial} label={labels.get(trial.name)} />
          {trial.id === sweep.best?.id && (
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
      cell: (trial) => <Score trial={trial} format={format} />,
    },
    ...Object.keys(params).map((name): Column<Trial> => {
      const write = writerOf(
        rows.map((trial) => valueOf(trial.params[name])),
        24,
      );
      return {
        title: `params.${name}`,
        head: name,
        kind: "number",
        cell: (trial) => <span title={value(trial.params[name])}>{write(valueOf(trial.params[name]))}</span>,
      };
    }),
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
  return <Table label="Trials" rows={rows} keyOf={({ id }) => id} columns={columns} empty={empty} />;
}

function Score({ trial, format }: { trial: Trial; format: (score: number) => string }) {
  const { score, diverged } = trial;
  if (score === null && !diverged) return "–";
  return (
    <>
      {diverged && (
        <Badge tone="bad">
          <X /> diverged
        </Badge>
      )}{" "}
      {score !== null &&
        (isRanked(trial) ? (
          <strong title={String(score)}>{format(score)}</strong>
        ) : (
          <span className="muted" title="Only a trial that has succeeded is ranked">
            {format(score)} {trial.ended_at ? "unfinished" : "so far"}
          </span>
        ))}
    </>
  );
}
