import { number, value } from "@/ui/words";

import type { Plan, Trial } from "./plan";

export interface Axis {
  key: string;
  name: string;
  /** From 0 at the bottom to 1 at the top. Null if the trial has no value. */
  place: (trial: Trial) => number | null;
  ticks: { at: number; label: string }[];
}

/** By axis: the two places between which a trial must lie. */
export type Ranges = Record<string, [number, number] | undefined>;

const MOST_TICKS = 8;

export function shortly(given: unknown) {
  const text = typeof given === "number" ? number(given) : (value(given) ?? "");
  return text.length > 32 ? `${text.slice(0, 31)}…` : text;
}

export function axesOf({ params, metric }: Plan, trials: Trial[]): Axis[] {
  const axes = Object.entries(params).map(([name, { log }]) => {
    const of = (trial: Trial) => trial.params[name];
    const distinct = [...new Map(trials.map((trial) => [value(of(trial)), of(trial)])).values()];
    const areNumbers = distinct.every((each) => typeof each === "number");
    const scale =
      areNumbers && (log || distinct.length > MOST_TICKS)
        ? continuous(trials, (trial) => of(trial) as number, log)
        : stepped(areNumbers ? distinct.toSorted((a, b) => a - b) : distinct.map(value).sort(), of);
    return { key: `params.${name}`, name, ...scale };
  });
  if (!metric) return axes;
  const scores = trials.flatMap((trial) => trial.score ?? []);
  // One bad trial would otherwise press all the good ones into a line.
  const isLog = Math.min(...scores) > 0 && Math.max(...scores) > 100 * Math.min(...scores);
  return [...axes, { key: "score", name: metric.name, ...continuous(trials, (trial) => trial.score, isLog) }];
}

export const isWithin = (ranges: Ranges, axes: Axis[], trial: Trial) =>
  axes.every(({ key, place }) => {
    const [range, at] = [ranges[key], place(trial)];
    return !range || (at !== null && at >= Math.min(...range) && at <= Math.max(...range));
  });

function stepped(steps: unknown[], of: (trial: Trial) => unknown) {
  const at = (index: number) => (steps.length > 1 ? index / (steps.length - 1) : 0.5);
  const places = new Map(steps.map((step, index) => [value(step), at(index)]));
  return {
    place: (trial: Trial) => places.get(value(of(trial))) ?? null,
    ticks: steps
      .map((step, index) => ({ at: at(index), label: shortly(step) }))
      .filter((_, index) => index % Math.ceil(steps.length / MOST_TICKS) === 0),
  };
}

function continuous(trials: Trial[], of: (trial: Trial) => number | null, isLog?: boolean) {
  const [to, from] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const all = trials.flatMap((trial) => of(trial) ?? []).map(to);
  const least = Math.min(...all);
  const span = Math.max(...all) - least;
  return {
    place(trial: Trial) {
      const given = of(trial);
      return given === null ? null : span ? (to(given) - least) / span : 0.5;
    },
    ticks: (!all.length ? [] : span ? [0, 0.25, 0.5, 0.75, 1] : [0.5]).map((at) => ({
      at,
      label: number(Number(from(least + at * span).toPrecision(3))),
    })),
  };
}
