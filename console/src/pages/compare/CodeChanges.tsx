import { useState } from "react";

import { Changes } from "@/pages/reviews/Changes";
import { Select } from "@/ui/Form";
import { shortLabels } from "@/ui/labels";
import { plural } from "@/ui/words";

import type { Comparison } from "./Jobs";

/** Shows one version of the code at a time, against that of the first job. */
export function CodeChanges({ comparison: { jobs, code } }: { comparison: Comparison }) {
  const [chosen, choose] = useState("");
  const shown = code.find(({ after }) => after.includes(chosen)) ?? code[0];
  if (!shown) return null;
  const labels = shortLabels(
    jobs.map(({ label }) => label),
    48,
  );
  const labelOf = (id?: string) => labels[jobs.findIndex((job) => job.id === id)];
  const named = ([first, ...more]: string[]) =>
    `${labelOf(first)}${more.length ? ` and ${plural(more.length, "other job")}` : ""}`;
  return (
    <>
      <div className="row">
        <h2>Code</h2>
        <span className="muted">
          from {labelOf(shown.before)} to {code.length === 1 && named(shown.after)}
        </span>
        {code.length > 1 && (
          <Select
            aria-label="Other version"
            value={shown.after[0]}
            onChange={(event) => choose(event.target.value)}
          >
            {code.map(({ after }) => (
              <option key={after[0]} value={after[0]}>
                {named(after)}
              </option>
            ))}
          </Select>
        )}
      </div>
      <Changes key={shown.after[0]} changes={shown.changes} />
      {shown.omitted > 0 && (
        <p className="muted">
          Not listed: {plural(shown.omitted, "more file")}. Each job's page has all its code.
        </p>
      )}
    </>
  );
}
