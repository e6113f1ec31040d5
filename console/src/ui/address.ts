import { useSearchParams } from "wouter";

/** Choices that are kept in the URL's query. One that is set to "" is left out. */
export function useAddress() {
  const [params, setParams] = useSearchParams();
  const change = (changes: Record<string, string>, { replace = false } = {}) =>
    setParams(
      Object.entries({ ...Object.fromEntries(params), ...changes }).filter(([, value]) => value),
      { replace },
    );
  return [(name: string) => params.get(name) ?? "", change] as const;
}
