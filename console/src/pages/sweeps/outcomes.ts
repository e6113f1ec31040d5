import { hasEnded } from "@/api/types";

import type { Trial } from "./plan";

/** Only such a trial's score is final, so only it has a rank. */
export const isRanked = (trial: Trial) => trial.state === "succeeded" && trial.score !== null;

/** The sweep itself stopped such a trial for its score, which therefore says how good its params are. */
export const wasPruned = (trial: Trial) => trial.reason_code === "stopped_early" && !trial.diverged;

/** Returns the words for how a trial went wrong or was cut short, if it did. */
export function faultOf(trial: Trial) {
  if (trial.diverged) return "diverged";
  if (wasPruned(trial)) return "stopped early";
  return hasEnded(trial.state) && trial.state !== "succeeded" ? trial.state : undefined;
}
