import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";

import { ApiError, http, newIdempotencyKey, SHOWS_ERROR, token } from "@/api/client";
import { ofJob, type Schemas } from "@/api/types";
import { checksum, useDraft } from "@/drafts";
import { toast } from "@/ui/Toasts";

type Body = Schemas["Submission"] | Schemas["CloneRequest"];

interface Attempt {
  /** Makes the request, and uploads what it names. */
  prepare: () => Body | Promise<Body>;
  /** Whether the user has agreed to replace the running service of the job's name. */
  mayReplace?: boolean;
}

interface Options {
  /** The id of the job to clone. */
  original?: string;
  onSubmitted?: () => void;
}

const NOTHING_SENT = {
  /** The idempotency key of each request that has not been seen to succeed, by the request's checksum. */
  keys: {} as Record<string, string>,
  isUnconfirmed: false,
};

export type Submit = ReturnType<typeof useSubmit>;

/** Creates a job and opens its page. However often `form` repeats a request, it makes one job. */
export function useSubmit(form: string, { original, onSubmitted }: Options = {}) {
  const [, navigate] = useLocation();
  const [{ isUnconfirmed }, change, current] = useDraft(`sent.${form}`, NOTHING_SENT);
  const mutation = useMutation({
    ...SHOWS_ERROR,
    async mutationFn({ prepare, mayReplace = false }: Attempt) {
      const sender = token.get();
      const body = await prepare();
      if (token.get() !== sender) throw new Error("the sign-in ended during the upload");
      const [before, request] = [current(), checksum(JSON.stringify(body))];
      const { [request]: key = newIdempotencyKey(), ...others } = before.keys;
      // This is saved first, since the tab may be reloaded before the answer comes.
      change({ keys: { ...others, [request]: key }, isUnconfirmed: true });
      try {
        const outcome = await send({ ...body, idempotency_key: key, replace_service: mayReplace }, original);
        change({ keys: others, isUnconfirmed: false });
        return outcome;
      } catch (error) {
        if (error instanceof ApiError && !error.isOutcomeUnknown) change(before);
        throw error;
      }
    },
    onSuccess({ id, isNew, warnings }) {
      if (!isNew) toast("this job was submitted already, so it was not run a second time");
      else if (original && warnings.length) toast([`submitted as ${id}`, ...warnings].join("; "));
      onSubmitted?.();
      navigate(`/jobs/${id}`);
    },
  });
  const { error, isIdle } = mutation;
  return {
    ...mutation,
    /** Whether a request of this form may have made a job that the user has not been shown. */
    isUnconfirmed: isUnconfirmed && (isIdle || error !== null),
    /** The service that the request would have replaced, if it was refused for that. */
    runningService: detailOf(error, "running_service"),
  };
}

const detailOf = (error: unknown, name: string) =>
  error instanceof ApiError ? (error.details[name] as string | undefined) : undefined;

async function send(body: Body, original?: string) {
  try {
    const { data } = await (original
      ? http.POST("/jobs/{job}/clone", { ...ofJob(original), body })
      : http.POST("/jobs", { body }));
    const { job, created, warnings } = data as Schemas["SubmitResult"];
    return { id: job.id, isNew: created, warnings };
  } catch (error) {
    // The server refuses a repeat that now means another job, as when the job that it reads was run anew.
    const id = detailOf(error, "first_job");
    if (!id) throw error;
    return { id, isNew: false, warnings: [] };
  }
}
