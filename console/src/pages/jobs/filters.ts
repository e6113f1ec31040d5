import type { JobKind } from "@/api/types";

const WORD = /(?:"(?:\\.|[^"\\])*"|(?<=[:=])'[^']*'| +[!=<>]+ +|\S)+/g;
const QUOTED = /"(?:\\.|[^"\\])*"|(?<=[:=])'[^']*'/g;
const KEYED = /^(owner|label|param):(.*)/is;
const BARE_PARAM = /^-{0,2}[\w./-]+ *!?[=<>]/;

function unquote(quoted: string) {
  try {
    return JSON.parse(quoted) as string;
  } catch {
    return quoted.slice(1, -1);
  }
}

/** As in `resnet lr=0.01 owner:NAME label:team="computer vision"`. */
function parseSearch(text: string) {
  const found = {
    search: [] as string[],
    owner: [] as string[],
    label: [] as string[],
    param: [] as string[],
  };
  for (const word of text.match(WORD) ?? []) {
    const plain = word.replace(QUOTED, unquote);
    const [, key, rest] = KEYED.exec(word) ? (KEYED.exec(plain) ?? []) : [];
    if (!key) found[BARE_PARAM.test(word) ? "param" : "search"].push(plain);
    else if (rest) found[key.toLowerCase() as keyof typeof found].push(rest);
  }
  return { ...found, search: found.search.join(" "), owner: found.owner.at(-1) };
}

/** Returns the start of a local day. It is undefined if `day` is no date. */
function startOf(day: Date, daysLater: number) {
  const start = new Date(day.getFullYear(), day.getMonth(), day.getDate() + daysLater);
  // A year that is still being typed, such as 0002, is no date either.
  return day.getFullYear() >= 1000 && start.getFullYear() < 10_000 ? start.toISOString() : undefined;
}

function timesOf(given: (name: string) => string) {
  const days = Number(given("days"));
  if (days > 0) return { since: startOf(new Date(), 1 - days) };
  const [from, to] = [new Date(`${given("from")}T00:00`), new Date(`${given("to")}T00:00`)];
  return { since: startOf(from, 0), until: startOf(to, 1) };
}

/** Turns the choices in the page's address into the API's filters, except the states. */
export function filtersOf(given: (name: string) => string, kind?: JobKind) {
  const show = given("show");
  const onlyKind = kind ?? (["", "parts", "removed"].includes(show) ? undefined : (show as JobKind));
  const searched = parseSearch(given("q"));
  return {
    ...searched,
    ...timesOf(given),
    owner: given("owner") || searched.owner,
    queue: given("queue") || undefined,
    kind: onlyKind && [onlyKind],
    within: kind || show === "parts" ? "*" : undefined,
    removed: show === "removed",
  };
}

export type Filters = ReturnType<typeof filtersOf>;
