import type { PointerEvent } from "react";

import { Button } from "@/ui/Button";
import { Card } from "@/ui/Page";

import type { Axis, Ranges } from "./axes";
import type { Trial } from "./plan";

interface Props {
  axes: Axis[];
  trials: Trial[];
  /** Those within the ranges. */
  kept: Set<Trial>;
  ranges: Ranges;
  setRanges: (ranges: Ranges) => void;
  colourOf: (trial: Trial) => string | undefined;
  pointed?: string;
}

const MOST_LINES = 500;
const percent = (part: number) => `${100 * part}%`;

/** Parallel coordinates: a line for each trial, through its params to its score. */
export function Coordinates({ axes, trials, kept, ranges, setRanges, colourOf, pointed }: Props) {
  const across = (index: number) => (index + 0.5) / axes.length;
  // Of very many, an even sample. The best come last, so that they lie on top.
  const every = Math.ceil(trials.length / MOST_LINES);
  const drawn = trials.filter((trial, at) => at % every === 0 || colourOf(trial)).reverse();

  function pathOf(trial: Trial) {
    const points = axes.flatMap(({ place }, index) => {
      const at = place(trial);
      return at === null ? [] : [{ x: across(index), y: 1 - at }];
    });
    const half = 0.5 / axes.length;
    return points
      .map(({ x, y }, at) =>
        at ? `C${x - half} ${points[at - 1]?.y} ${x - half} ${y} ${x} ${y}` : `M${x} ${y}h0`,
      )
      .join("");
  }

  function placeOf(event: PointerEvent) {
    const { bottom, height } = event.currentTarget.getBoundingClientRect();
    return Math.min(1, Math.max(0, (bottom - event.clientY) / height));
  }

  return (
    <Card
      title="Parallel coordinates"
      actions={
        Object.values(ranges).some(Boolean) ? (
          <Button onClick={() => setRanges({})}>Clear the ranges</Button>
        ) : (
          <span className="muted">{every > 1 && `1 in ${every} is drawn. `}Drag along an axis to filter</span>
        )
      }
    >
      <div
        className="coordinates"
        role="img"
        aria-label="Each trial's params and score, as in the table below"
      >
        <svg viewBox="0 0 1 1" preserveAspectRatio="none">
          {drawn.map((trial) => (
            <path
              key={trial.id}
              d={pathOf(trial)}
              className={
                trial.id === pointed ? "lit" : !kept.has(trial) ? "out" : colourOf(trial) && "coloured"
              }
              style={{ stroke: colourOf(trial) }}
            >
              <title>{trial.name}</title>
            </path>
          ))}
        </svg>
        {axes.map(({ key, name, ticks }, index) => {
          const range = ranges[key];
          const choose = (next?: [number, number]) => setRanges({ ...ranges, [key]: next });
          return (
            <div
              key={key}
              className="axis"
              style={{ left: percent(across(index)) }}
              onPointerDown={(event) => {
                event.currentTarget.setPointerCapture(event.pointerId);
                const at = placeOf(event);
                event.currentTarget.dataset.from = String(at);
                choose();
              }}
              onPointerMove={(event) => {
                if (event.currentTarget.hasPointerCapture(event.pointerId))
                  choose([Number(event.currentTarget.dataset.from), placeOf(event)]);
              }}
            >
              <strong className="clip" style={{ maxWidth: `${100 / axes.length}cqw` }}>
                {name}
              </strong>
              {range && (
                <b style={{ bottom: percent(Math.min(...range)), top: percent(1 - Math.max(...range)) }} />
              )}
              {ticks.map(({ at, label }) => (
                <span key={at} className="clip" style={{ bottom: percent(at) }}>
                  {label}
                </span>
              ))}
            </div>
          );
        })}
      </div>
    </Card>
  );
}
