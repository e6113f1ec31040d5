import { withoutOutliers } from "@/ui/chart/outliers";
import { distinctFormat, exactly } from "@/ui/numbers";
import { extentOf, scaleOf } from "@/ui/scale";
import { count } from "@/ui/words";

import { faultOf, isRanked, wasPruned } from "./outcomes";
import type { Plan, Trial } from "./plan";
import { type Amount, isAmount, rising, type Value, valueOf, writerOf } from "./values";

/** Places run from 0 at the bottom of an axis to 1 at its top. */
export interface Axis {
  key: string;
  name: string;
  of: (trial: Trial) => Value | undefined;
  /** The values that trials have, from the bottom up. */
  values: Value[];
  /** A number that no trial has gets the place at which it would lie, or the nearest end. */
  place: (value: Value) => number;
  /** Returns the number at a place, where the axis has a scale there. */
  amountAt?: (place: number) => number | undefined;
  ticks: { at: number; label: string; title?: string; isApart?: boolean }[];
}

type Layout = Omit<Axis, "key" | "name" | "of">;

export const MOST_LETTERS = 20;
const MOST_STEPS = 8;
const MOST_LABELS = 14;
/** Each value that stands apart from a scale takes this part of the axis. */
const APART = 0.085;

export function axesOf({ params, metric }: Plan, trials: Trial[]): Axis[] {
  const axes = Object.entries(params).map(([name, { log }]): Axis => {
    const of = (trial: Trial) => valueOf(trial.params[name]);
    return { key: `params.${name}`, name, of, ...paramLayout([...new Set(trials.map(of))], log) };
  });
  if (!metric) return axes;
  // A trial that crashed or was cancelled must not end among the scores, however good its last value was.
  const of = (trial: Trial) => (isRanked(trial) || wasPruned(trial) ? trial.score : null) ?? faultOf(trial);
  const all = trials.flatMap((trial) => of(trial) ?? []);
  return [...axes, { key: "score", name: metric.name, of, ...scoreLayout(all, metric.goal) }];
}

const spansDecades = ([least = 0, most = 0]: number[] = []) => least > 0 && most > 100 * least;

function paramLayout(values: Value[], log?: boolean): Layout {
  const amounts = values.filter(isAmount).sort(rising);
  const texts = values
    .filter((each) => typeof each === "string")
    .sort(new Intl.Collator("en", { numeric: true }).compare);
  const numbers = amounts.map(Number);
  const extent = extentOf(numbers);
  // Huge integers that lie close together are the same as floats.
  const fitsScale = extent && extent[1] - extent[0] > 1e-12 * Math.abs(extent[1]) && texts.length <= 3;
  if (!fitsScale || !(log || amounts.length > MOST_STEPS)) return stepped([...texts, ...amounts]);
  const write = writerOf(texts, MOST_LETTERS);
  const apart = texts.map((text) => ({ values: [text], label: write(text) }));
  return scaled(
    amounts,
    !!log || (!numbers.every(Number.isInteger) && spansDecades(extent)),
    apart,
    "bottom",
  );
}

function scoreLayout(all: Value[], goal: "min" | "max"): Layout {
  const scores = [...new Set(all.filter(isAmount).map(Number))].sort((a, b) =>
    goal === "min" ? a - b : b - a,
  );
  const usual = scores.slice(0, usualCount(scores));
  const far = scores.slice(usual.length);
  const nearest = distinctFormat([...usual.slice(-1), ...far.slice(0, 1)])(far[0] ?? 0);
  const faults = Map.groupBy(all.filter((each) => typeof each === "string").sort(), (fault) => fault);
  const apart = [
    ...(far.length
      ? [{ values: far, label: far.length > 1 ? `${goal === "min" ? "≥" : "≤"} ${nearest}` : nearest }]
      : []),
    ...[...faults].map(([fault, { length }]) => ({ values: [fault], label: `${count(length)} ${fault}` })),
  ];
  return scaled(
    usual.toSorted(rising),
    spansDecades(extentOf(usual)),
    apart,
    goal === "min" ? "top" : "bottom",
  );
}

/** Returns how many scores, from the best on, come before one so bad that it would flatten them. */
function usualCount(scores: number[]) {
  const [best = 0] = scores;
  const kept = new Set(withoutOutliers(scores.map((score) => [score])));
  const firstFar = scores.findIndex((score, at) => {
    const before = scores[at - 1] ?? best;
    const isHuge = kept.has(best) && !kept.has(score);
    const isAfterGap =
      at >= Math.max(3, scores.length / 2) && Math.abs(score - best) > 30 * Math.abs(before - best);
    return isHuge || isAfterGap;
  });
  return firstFar < 0 ? scores.length : firstFar;
}

/** Spaces the values evenly. */
function stepped(values: Value[]): Layout {
  const at = (index: number) =>
    values.length > 1 ? Math.max(0, Math.min(1, index / (values.length - 1))) : 0.5;
  const indexes = new Map(values.map((each, index) => [each, index]));
  const between = (amount: Value) => {
    const above = values.findIndex((each) => isAmount(each) && isAmount(amount) && each > amount);
    return (above < 0 ? values.length : above) - 0.5;
  };
  const labelled = values.filter((_, index) => index % Math.ceil(values.length / MOST_LABELS) === 0);
  const write = writerOf(labelled, MOST_LETTERS);
  const place = (each: Value) => at(indexes.get(each) ?? between(each));
  return {
    values,
    place,
    ticks: labelled.map((each) => ({ at: place(each), label: write(each), title: String(each) })),
  };
}

/** Puts the amounts, which are in rising order, on a scale, and each group of `apart` at a place past its end. */
function scaled(
  amounts: Amount[],
  isLogarithmic: boolean,
  apart: { values: Value[]; label: string }[],
  end: "top" | "bottom",
): Layout {
  const length = 1 - (apart.length && (apart.length + 0.5) * APART);
  const start = end === "top" ? 0 : 1 - length;
  const extent = extentOf(amounts.map(Number));
  const scale = scaleOf(extent ?? [1, 1], { isLogarithmic, mostTicks: Math.round(8 * length) });
  const groups = apart.map((group, index) => {
    const inset = (apart.length - 1 - index) * APART;
    return { ...group, at: end === "top" ? 1 - inset : inset };
  });
  const places = new Map(groups.flatMap(({ values, at }) => values.map((each) => [each, at] as const)));
  const place = (each: Value) =>
    places.get(each) ?? start + length * Math.max(0, Math.min(1, scale.place(Number(each))));
  const isWhole = amounts.every((each) => Number.isInteger(Number(each)));
  const ticks = extent ? scale.ticks.filter((tick) => !isWhole || Number.isInteger(tick)) : [];
  const outer = [...places.keys()];
  return {
    values: end === "top" ? [...amounts, ...outer] : [...outer.reverse(), ...amounts],
    place,
    amountAt(at) {
      const part = (at - start) / length;
      if (!extent || part < 0 || part > 1) return undefined;
      // Digits that a pixel does not change would only be noise.
      const [exact, near] = [scale.valueAt(part), scale.valueAt(part + 0.01)];
      const digits = Math.ceil(Math.log10(Math.abs(exact / (near - exact)) || 1)) + 1;
      return Number(exact.toPrecision(Math.max(1, Math.min(15, digits))));
    },
    ticks: [
      ...ticks.map((tick) => ({ at: place(tick), label: exactly(tick) })),
      ...groups.map(({ at, label }) => ({ at, label, isApart: true })),
    ],
  };
}
