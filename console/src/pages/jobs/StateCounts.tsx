import type { JobState } from "@/api/types";
import { STATES } from "@/ui/Badge";
import { Button } from "@/ui/Button";
import { capital, count } from "@/ui/words";

const ALWAYS_COUNTED = ["queued", "running", "succeeded", "failed"];

export function StateCounts({
  counts,
  chosen,
  onChange,
}: {
  counts?: Record<string, number>;
  chosen: JobState[];
  onChange: (states: JobState[]) => void;
}) {
  const total = Object.values(counts ?? {}).reduce((sum, each) => sum + each, 0);
  return (
    <div className="state-counts row" role="group" aria-label="States">
      <Button aria-pressed={!chosen.length} onClick={() => onChange([])}>
        All <strong>{counts && count(total)}</strong>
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
