import type { CSSProperties } from "react";

import { Button } from "@/ui/Button";
import { shortLabels } from "@/ui/labels";
import { Card } from "@/ui/Page";
import { seriesColour, seriesDash } from "@/ui/theme";

import { type Axis, MOST_LETTERS } from "./axes";
import { faultOf } from "./outcomes";
import type { Trial } from "./plan";
import { RangeAxis } from "./RangeAxis";
import { describe, type Ranges } from "./ranges";

interface Props {
  axes: Axis[];
  trials: Trial[];
  /** The trials that lie within the ranges. */
  kept: Set<Trial>;
  ranges: Ranges;
  setRanges: (ranges: Ranges) => void;
  /** The looks of the ticked trials, by id. */
  looks: Map<string, number>;
  pointed?: string;
}

const MOST_LINES = 500;

/** Parallel coordinates: a line for each trial, through its params to its score. */
export function Coordinates({ axes, trials, kept, ranges, setRanges, looks, pointed }: Props) {
  // Labels stand to the left of each axis, but to the right of the last.
  const columns = axes.length + 0.8;
  const across = (index: number) => (index + 1) / columns;
  const names = shortLabels(
    axes.map(({ name }) => name),
    MOST_LETTERS,
  );
  // Very many are sampled evenly. The best come last, so that they lie on top.
  const every = Math.ceil(trials.length / MOST_LINES);
  const drawn = trials.filter(({ id }, at) => at % every === 0 || looks.has(id) || id === pointed).reverse();
  const chosen = axes.flatMap((axis) => {
    const range = ranges[axis.key];
    return range ? { axis, words: describe(axis, range) } : [];
  });

  function pathOf(trial: Trial) {
    const points = axes.flatMap(({ of, place }, index) => {
      const value = of(trial);
      return value === undefined ? [] : [{ x: across(index), y: 1 - place(value) }];
    });
    const half = 0.5 / columns;
    return points
      .map(({ x, y }, at) =>
        at ? `C${x - half} ${points[at - 1]?.y} ${x - half} ${y} ${x} ${y}` : `M${x} ${y}h0`,
      )
      .join("");
  }

  return (
    <Card
      title="Parallel coordinates"
      actions={
        <span className="muted">{every > 1 && `1 in ${every} is drawn. `}Filter by dragging or with ↑ ↓</span>
      }
    >
      <div className="coordinates-scroller">
        <div className="coordinates" style={{ "--columns": columns } as CSSProperties}>
          <svg
            viewBox="0 0 1 1"
            preserveAspectRatio="none"
            role="img"
            aria-label="Each trial's params and score, as in the table below"
          >
            {drawn.map((trial) => {
              const [look, fault] = [looks.get(trial.id), faultOf(trial)];
              const emphasis =
                trial.id === pointed
                  ? "lit"
                  : !kept.has(trial)
                    ? "out"
                    : look === undefined
                      ? ""
                      : "coloured";
              return (
                <path
                  key={trial.id}
                  d={pathOf(trial)}
                  className={`${emphasis} ${fault ? "faulty" : ""}`}
                  style={
                    look === undefined
                      ? undefined
                      : { stroke: seriesColour(look), strokeDasharray: seriesDash(look).join(" ") }
                  }
                >
                  <title>{fault ? `${trial.name}: ${fault}` : trial.name}</title>
                </path>
              );
            })}
          </svg>
          {axes.map((axis, index) => (
            <RangeAxis
              key={axis.key}
              axis={axis}
              label={names[index] ?? axis.name}
              left={across(index)}
              range={ranges[axis.key]}
              onChange={(range) => setRanges({ ...ranges, [axis.key]: range })}
            />
          ))}
        </div>
      </div>
      {chosen.length > 0 && (
        <div className="row ranges">
          <ul className="row grow" aria-label="Selected ranges">
            {chosen.map(({ axis, words }) => (
              <li key={axis.key}>
                <span className="muted">{axis.name}:</span> {words}
              </li>
            ))}
          </ul>
          <Button onClick={() => setRanges({})}>Clear the ranges</Button>
        </div>
      )}
    </Card>
  );
}
