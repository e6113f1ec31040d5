import { useState } from "react";

/** Gives each id a look of its own, by number, which stays the same as other ids come and go. */
export function useLooks(ids: string[]) {
  const [known, setKnown] = useState(new Map<string, number>());
  const looks = new Map(ids.flatMap((id) => (known.has(id) ? [[id, known.get(id) ?? 0] as const] : [])));
  if (looks.size === ids.length) return looks;

  const taken = new Set(looks.values());
  let next = 0;
  for (const id of ids.filter((each) => !looks.has(each))) {
    while (taken.has(next)) next++;
    looks.set(id, next);
    taken.add(next);
  }
  // An id that comes back gets its former look, unless another has taken that.
  setKnown(new Map([...[...known].filter(([, look]) => !taken.has(look)), ...looks]));
  return looks;
}
