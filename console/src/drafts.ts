import { useMemo } from "react";

import { useMe } from "@/api/me";
import { createStore } from "@/store";

const USER = "rota.user";
/** A longer draft could fill the tab's storage, which the idempotency keys need. */
const LONGEST = 1_000_000;

/** Empties the tab's storage unless it is this user's, who keeps their work from one sign-in to the next. */
export function forgetOtherUsers(user: string) {
  if (sessionStorage.getItem(USER) !== user) sessionStorage.clear();
  sessionStorage.setItem(USER, user);
}

function createDraft<Draft extends object>(user: string, name: string, empty: Draft) {
  const key = `rota.draft.${name}`;
  const isTheirs = () => sessionStorage.getItem(USER) === user;
  const saved = isTheirs() ? sessionStorage.getItem(key) : null;
  const store = createStore<Draft>({ ...empty, ...JSON.parse(saved ?? "{}") });
  const change = (changes: Partial<Draft>) => {
    store.set({ ...store.get(), ...changes });
    // A request may end after its user has signed out.
    if (!isTheirs()) return;
    const text = JSON.stringify(store.get());
    if (text.length > LONGEST) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, text);
  };
  return { ...store, change };
}

/** State that survives a reload of the tab, for its user alone. `empty` must stay the same object. */
export function useDraft<Draft extends object>(name: string, empty: Draft) {
  const user = useMe().name;
  const draft = useMemo(() => createDraft(user, name, empty), [user, name, empty]);
  return [draft.useValue(), draft.change, draft.get] as const;
}

/** A short digest (FNV-1a), by which a draft recognises a text without keeping it. */
export function checksum(text: string) {
  let sum = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) sum = Math.imul(sum ^ text.charCodeAt(at), 0x01000193);
  return (sum >>> 0).toString(16);
}
