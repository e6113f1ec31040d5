import { hasEnded } from "@/api/types";

import type { Trial } from "./plan";

/** Only such a trial's score is final, so only it has a rank. */
export const isRanked = (trial: Trial) => trial.state === "succeeded" && trial.score !== null;

/** Returns the words for how a trial went wrong or was cut short, if it did. */
export function faultOf(trial: Trial) {
  if (trial.diverged) return "diverged";
  if (trial.reason_code === "stopped_early") return "stopped early";
  return hasEnded(trial.state) && trial.state !== "succeeded" ? trial.state : undefined;
}
