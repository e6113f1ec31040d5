import type { Job } from "@/api/types";
import { ChildLink, childLabels } from "@/pages/workflows/ChildLink";
import { Tally } from "@/pages/workflows/Tally";
import { Figure, Figures } from "@/ui/Figures";
import { distinctFormat } from "@/ui/numbers";
import { count, value } from "@/ui/words";

import { MOST_NAME_LETTERS, type Plan } from "./plan";
import { valueOf, writerOf } from "./values";

/** A page of the table has this many trials. The best one's values are written as on the first page. */
export const LEADING = 50;

/** The best trial's score and params, and how the trials went. */
export function Summary({ job, plan: { metric, params } }: { job: Job; plan: Plan }) {
  const { best, jobs } = job;
  const leading = [...(best ? [best] : []), ...jobs.slice(0, LEADING)];
  const diverged = jobs.filter((trial) => trial.diverged).length;
  const format = distinctFormat(leading.flatMap(({ score }) => score ?? []));
  return (
    <Figures>
      {metric && (
        <Figure
          name={`${metric.goal === "min" ? "Lowest" : "Highest"} ${metric.name}`}
          note={
            !best ? (
              "No trial has succeeded with a score"
            ) : (
              <ChildLink job={best} label={childLabels(leading, MOST_NAME_LETTERS).get(best.name)} />
            )
          }
        >
          {best?.score == null ? "–" : format(best.score)}
        </Figure>
      )}
      {best &&
        Object.keys(params)
          .slice(0, 4)
          .map((name) => {
            const write = writerOf(
              leading.map((trial) => valueOf(trial.params[name])),
              24,
            );
            return (
              <Figure key={name} name={name} note="of the best trial">
                <span className="best-param" title={value(best.params[name])}>
                  {write(valueOf(best.params[name]))}
                </span>
              </Figure>
            );
          })}

      <Figure
        name="Trials"
        note={
          <>
            <Tally jobs={jobs} />
            {diverged > 0 && `; ${count(diverged)} diverged in all`}
          </>
        }
      >
        {count(jobs.length)}
      </Figure>
    </Figures>
  );
}
