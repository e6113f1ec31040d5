import { createKeptStore, createStore } from "@/store";

const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = createKeptStore("rota.theme");
const theme = createStore("light");
const systemTheme = () => (system.matches ? "dark" : "light");

function apply() {
  theme.set((document.documentElement.dataset.theme = chosen.get() ?? systemTheme()));
}

system.addEventListener("change", apply);
chosen.subscribe(apply);
apply();

export const useTheme = theme.useValue;

/** Going back to the system's theme follows the system again. */
export function toggleTheme() {
  const next = theme.get() === "dark" ? "light" : "dark";
  chosen.set(next === systemTheme() ? null : next);
}

/** A CSS colour such as `var(--line)`, as a canvas needs it. */
export function resolveColour(colour: string) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = colour;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

export const SERIES_COLOURS = 8;

export const seriesColour = (index: number) => `var(--series-${index % SERIES_COLOURS})`;

/** Each round of the colours has its own pattern: solid, dashed, dotted, and then a dash with ever more dots. */
export function seriesDash(index: number) {
  const round = Math.floor(index / SERIES_COLOURS);
  return [[], [6, 3], [2, 2]][round] ?? [8, 2, ...Array<number>(2 * (round - 2)).fill(2)];
}

/** A library that writes a style element must mark it with this. */
export const styleNonce = document.querySelector<HTMLMetaElement>("meta[property=csp-nonce]")?.nonce ?? "";
