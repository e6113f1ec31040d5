import { useSyncExternalStore } from "react";

/** A value outside React that components can follow. */
export function createStore<T>(value: T) {
  const listeners = new Set<() => void>();
  const get = () => value;
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  };
  const set = (next: T) => {
    value = next;
    listeners.forEach((listener) => listener());
  };
  const useValue = () => useSyncExternalStore(subscribe, get);
  return { get, set, subscribe, useValue };
}

/** One that outlasts the page, and that all tabs share. */
export function createKeptStore(key: string) {
  const store = createStore(localStorage.getItem(key));
  addEventListener("storage", () => store.set(localStorage.getItem(key)));
  const set = (next: string | null) => {
    if (next === null) localStorage.removeItem(key);
    else localStorage.setItem(key, next);
    store.set(next);
  };
  return { ...store, set };
}
