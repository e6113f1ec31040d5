import "./outcome.css";

import { type ReactNode, useEffect, useRef } from "react";

import { ApiError } from "@/api/client";
import { Button } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { sentence } from "@/ui/words";

import type { Submit } from "./useSubmit";

/** Says why a submission has not led to its job's page, and claims no more than is known. */
export function Outcome({ submit }: { submit: Submit }) {
  const { error, isUnconfirmed, runningService, variables } = submit;
  const isLost = isUnconfirmed && error instanceof ApiError && error.isOutcomeUnknown;
  const reason = error && <Message text={sentence(error.message)} />;
  const ref = useRef<HTMLDivElement>(null);
  // Enter submits a long form from a field that is far above this.
  useEffect(() => void (error && ref.current?.scrollIntoView({ block: "nearest" })), [error]);
  return (
    <div ref={ref} className="stack outcome" aria-live="polite">
      {isUnconfirmed && (
        <Notice tone="warn" title="It may have been submitted">
          <p>
            {isLost ? reason : "The answer to an earlier try was lost."} It is safe to try again with the same
            values: the job runs only once.
          </p>
        </Notice>
      )}
      {runningService && variables ? (
        <RunningService name={runningService}>
          <Button onClick={() => submit.mutate({ ...variables, mayReplace: true })}>
            Replace the service
          </Button>
        </RunningService>
      ) : (
        error &&
        !isLost && (
          <Notice tone="bad" title={isUnconfirmed ? "This try was not submitted" : "It was not submitted"}>
            <p>{reason}</p>
          </Notice>
        )
      )}
    </div>
  );
}

export function RunningService({ name, children }: { name: string; children?: ReactNode }) {
  return (
    <Notice tone="warn" title={`The service ${name} is running`}>
      <p>This would replace it, in a rolling update. To run beside it, give the job another name.</p>
      {children}
    </Notice>
  );
}
