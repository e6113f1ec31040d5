import type { Axis } from "./axes";
import type { Trial } from "./plan";
import { type Amount, isAmount, rising, type Value, writerOf } from "./values";

/** A range holds values and not places, since every new trial may move the places. */
export interface Range {
  between?: [least: Amount, most: Amount];
  texts: string[];
}

/** The keys are those of the axes. */
export type Ranges = Record<string, Range | undefined>;

export function holds({ between, texts }: Range, value: Value | undefined) {
  if (value === undefined) return false;
  return isAmount(value) ? !!between && value >= between[0] && value <= between[1] : texts.includes(value);
}

export const isWithin = (ranges: Ranges, axes: Axis[], trial: Trial) =>
  axes.every(({ key, of }) => !ranges[key] || holds(ranges[key], of(trial)));

/** Returns the smallest range that holds the values, or nothing if there are none. */
export function rangeOf(values: Value[]): Range | undefined {
  const amounts = values.filter(isAmount).sort(rising);
  const [least, most] = [amounts[0], amounts.at(-1)];
  const texts = values.filter((each) => typeof each === "string");
  if (least !== undefined && most !== undefined) return { between: [least, most], texts };
  return texts.length ? { texts } : undefined;
}

/** Returns the range that a drag from one place to another selects. */
export function rangeAcross({ values, place, amountAt }: Axis, ends: [number, number]) {
  const [bottom, top] = [Math.min(...ends) - 1e-9, Math.max(...ends) + 1e-9];
  const passed = values.filter((each) => place(each) >= bottom && place(each) <= top);
  return rangeOf([...passed, ...ends.flatMap((at) => (at > 0 && at < 1 ? (amountAt?.(at) ?? []) : []))]);
}

/** Returns the stretches of the axis that a range covers now. Values that came later may lie between them. */
export function stretchesOf({ values, place }: Axis, range: Range) {
  const stretches = range.between ? [range.between.map(place)] : [];
  values.forEach((each, index) => {
    if (isAmount(each) || !holds(range, each)) return;
    const before = values[index - 1];
    if (typeof before === "string" && holds(range, before)) stretches.at(-1)?.splice(1, 1, place(each));
    else stretches.push([place(each), place(each)]);
  });
  return stretches as [number, number][];
}

export function describe({ values }: Axis, { between, texts }: Range) {
  const write = writerOf([...(between ?? []), ...values.filter((each) => !isAmount(each))], 32);
  const amounts = between ? [[...new Set(between)].map(write).join(" to ")] : [];
  const more = texts.length > 4 ? ` and ${texts.length - 4} more` : "";
  return [...amounts, ...texts.slice(0, 4).map(write)].join(", ") + more;
}
