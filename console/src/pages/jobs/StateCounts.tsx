import type { JobState } from "@/api/types";
import { STATES } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { capital, count } from "@/ui/words";

const ALWAYS_COUNTED = ["queued", "running", "succeeded", "failed"];

/** Of the jobs in these states or, with none, in any. A page of jobs does not always say it. */
export const totalOf = (counts: Record<string, number>, states: string[] = []) =>
  Object.entries(counts).reduce(
    (sum, [state, jobs]) => sum + (!states.length || states.includes(state) ? jobs : 0),
    0,
  );

export function StateCounts({
  counts,
  chosen,
  onChange,
}: {
  counts?: Record<string, number>;
  chosen: JobState[];
  onChange: (states: JobState[]) => void;
}) {
  return (
    <div className="state-counts row" role="group" aria-label="States">
      <Button aria-pressed={!chosen.length} onClick={() => onChange([])}>
        All <strong>{counts && count(totalOf(counts))}</strong>
      </Button>
      {(Object.keys(STATES) as JobState[]).map((state) => {
        const isChosen = chosen.includes(state);
        return (
          (counts?.[state] || isChosen || ALWAYS_COUNTED.includes(state)) && (
            <Button
              key={state}
              Icon={STATES[state].Icon}
              data-tone={STATES[state].tone}
              aria-pressed={isChosen}
              onClick={() =>
                onChange(isChosen ? chosen.filter((each) => each !== state) : [...chosen, state])
              }
            >
              {capital(state)} <strong>{counts && count(counts[state] ?? 0)}</strong>
            </Button>
          )
        );
      })}
    </div>
  );
}
