import { ApiError } from "@/api/client";

import { Message } from "./Message";
import { Notice } from "./Notice";
import { sentence } from "./words";

/** A form's labels, by the names of its fields, which are the API's keys. */
export type Labels = ReadonlyMap<string, string>;

interface FieldProblem {
  field: string;
  place: string;
  problem: string;
}

/** `add_members.2` belongs to the field `members`, and `guarantee.gpu` to a field of that name. */
function nameFor(field: string, labels: Labels) {
  const keys = field
    .replace(/^(add_|remove_|overrides\.)/, "")
    .replace(/^param_types\./, "params.")
    .split(".");
  return keys.map((_, cut) => keys.slice(0, keys.length - cut).join(".")).find((name) => labels.has(name));
}

/** The problems that the server gave by field, each with the name of the form's field, if it has that. */
export function problemsOf(error: unknown, labels: Labels) {
  const fields = (error instanceof ApiError && (error.details.fields as FieldProblem[] | undefined)) || [];
  return fields.map((each) => ({ ...each, name: nameFor(each.field, labels) }));
}

export function FormError({
  error,
  labels,
  isRepeatable,
}: {
  error: { message: string };
  labels: Labels;
  isRepeatable?: boolean;
}) {
  if (isRepeatable && error instanceof ApiError && error.isOutcomeUnknown)
    return (
      <div role="alert">
        <Notice tone="warn" title="It is not known whether this was done">
          <p>
            <Message text={sentence(error.message)} /> It is safe to try again: nothing is done twice.
          </p>
        </Notice>
      </div>
    );
  const problems = problemsOf(error, labels);
  return (
    <Notice tone="bad">
      {problems.length ? (
        problems.map(({ name, field, place, problem }, at) => (
          <p key={at}>
            {name && <strong>{labels.get(name)}: </strong>}
            <Message
              text={
                name ? problem.replace(/[^.!?]$/, "$&.") : sentence(field ? `${place}: ${problem}` : problem)
              }
              labels={labels}
            />
          </p>
        ))
      ) : (
        <Message text={sentence(error.message)} labels={labels} />
      )}
    </Notice>
  );
}
