/** A word ends after a separator, but the point of a version such as 3.1 is not one. */
const WORD_ENDS = /(?<=[/\\_\-\s:,=]|\.(?!\d))/;

const fits = (label: string, most: number) => [...label].length <= most;

/**
 * Shortens labels to about `most` characters by leaving out what they share, as in `…8B-Instruct` and
 * `…70B-Instruct`. They keep their order, and labels that differed still differ.
 */
export function shortLabels(labels: string[], most = 32): string[] {
  const distinct = [...new Set(labels)];
  const short = new Map<string, string>();
  const shorten = (group: string[], separator: RegExp) =>
    withoutShared(group, most, separator).forEach((label, at) =>
      short.set(group[at] ?? "", withoutMiddle(label, most)),
    );
  const alike = () =>
    [...Map.groupBy(distinct, (label) => short.get(label)).values()].filter(({ length }) => length > 1);

  // Only one family of labels may lose its start, since the start is what tells families apart.
  const families = [...Map.groupBy(distinct, (label) => label.split(WORD_ENDS)[0]).values()];
  const long = families.filter((family) => !family.every((label) => fits(label, most)));
  if (long.length > 1) shorten(distinct, WORD_ENDS);
  else for (const family of families) shorten(family, WORD_ENDS);
  // Labels that now read the same may share more with each other than with the rest.
  for (const separator of [WORD_ENDS, /(?:)/u]) for (const group of alike()) shorten(group, separator);
  for (const label of alike().flat()) short.set(label, label);
  return labels.map((label) => short.get(label) ?? label);
}

/** Drops shared parts from the start and then from the end, but only as many as it must. */
function withoutShared(labels: string[], most: number, separator: RegExp) {
  const split = labels.map((label) => label.split(separator));
  const longest = labels.reduce((length, label) => Math.max(length, label.length), 0);
  const shortest = split.reduce((count, { length }) => Math.min(count, length), Infinity);
  let [start, end, excess] = [0, 0, longest - most];
  const drop = (at: number, dropped: number) => {
    const part = split[0]?.at(at) ?? "";
    if (excess <= 0 || start + end + 1 >= shortest || split.some((parts) => parts.at(at) !== part))
      return false;
    excess -= part.length - (dropped ? 0 : 1);
    return true;
  };
  if (labels.length < 2) return labels;
  while (drop(start, start)) start++;
  while (drop(-1 - end, end)) end++;
  return split.map(
    (parts) => `${start ? "…" : ""}${parts.slice(start, parts.length - end).join("")}${end ? "…" : ""}`,
  );
}

function withoutMiddle(label: string, most: number) {
  if (fits(label, most)) return label;
  const [letters, head] = [[...label], Math.floor((most - 1) / 2)];
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - most).join("")}`;
}
