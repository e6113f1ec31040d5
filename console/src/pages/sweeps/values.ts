import { ExactNumber } from "@/api/json";
import { shortLabels } from "@/ui/labels";
import { distinctFormat } from "@/ui/numbers";
import { value } from "@/ui/words";

export type Amount = number | bigint;

/** A param or a score, in a form that compares exactly. Whatever is not a number is its text. */
export type Value = Amount | string;

export const isAmount = (each: Value): each is Amount => typeof each !== "string";

export const rising = (a: Amount, b: Amount) => (a < b ? -1 : a > b ? 1 : 0);

export function valueOf(param: unknown): Value {
  if (param instanceof ExactNumber) return param.isFloat ? Number(param) : BigInt(String(param));
  return typeof param === "number" ? param : (value(param) ?? "");
}

/** Returns a function that writes each of the values briefly, and so that no two read the same. */
export function writerOf(values: Value[], mostLetters: number): (each: Value) => string {
  const texts = [...new Set(values.filter((each) => typeof each === "string"))];
  const labels = new Map(shortLabels(texts, mostLetters).map((label, at) => [texts[at], label]));
  const format = distinctFormat(values.filter((each) => typeof each === "number"));
  return (each) => {
    if (typeof each === "string") return labels.get(each) ?? each;
    // A whole number may be a seed or an id, of which every digit counts.
    return typeof each === "bigint" || Number.isSafeInteger(each) ? String(each) : format(each);
  };
}
