import "./compare.css";

import { keepPreviousData } from "@tanstack/react-query";
import { ListPlus } from "lucide-react";
import { useRef, useState } from "react";
import { Link } from "wouter";

import { api, ApiError } from "@/api/client";
import { hasEnded } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Button } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Page } from "@/ui/Page";
import { Loaded } from "@/ui/States";
import { count, sentence } from "@/ui/words";

import { CodeChanges } from "./CodeChanges";
import { Curves } from "./Curves";
import { Differences } from "./Differences";
import { Chosen, MOST_JOBS, referenceOf } from "./Jobs";
import { Picker } from "./Picker";

export default function Compare() {
  const [given, change] = useAddress();
  const asked = [...new Set(given("jobs").match(/[^,\s][^,]*/g))];
  const references = asked.slice(0, MOST_JOBS);
  const [isPicking, setPicking] = useState(references.length < 2);
  const opener = useRef<HTMLButtonElement>(null);
  const choose = (jobs: string[]) => change({ jobs: jobs.join(",") }, { replace: true });
  const leaveOut = (reference: unknown) => choose(asked.filter((each) => each !== reference));
  const query = api.useQuery(
    "get",
    "/comparison",
    { params: { query: { job: references, same: true } } },
    {
      enabled: references.length > 0,
      placeholderData: keepPreviousData,
      // A comparison reads files and metrics, so it does not follow every change on the server.
      staleTime: Infinity,
      gcTime: 0,
      refetchInterval: ({ state }) => !!state.data?.jobs.some((job) => !hasEnded(job.state)) && 2000,
    },
  );
  // A query with no data forgets its error while it asks again, which would take the focus from its button.
  const [lastError, setLastError] = useState<unknown>(null);
  const error = query.isFetching && query.errorUpdateCount > 0 ? (query.error ?? lastError) : query.error;
  if (error !== lastError) setLastError(error);
  const unfound = error instanceof ApiError && error.details?.job !== undefined && error;
  return (
    <Page
      title="Compare jobs"
      trail={<Link href="/jobs">Jobs</Link>}
      actions={
        references.length > 0 && (
          <Button
            ref={opener}
            Icon={ListPlus}
            aria-expanded={isPicking}
            onClick={() => setPicking(!isPicking)}
          >
            Choose jobs
          </Button>
        )
      }
    >
      {(isPicking || !references.length) && (
        <Picker
          chosen={references}
          onChange={(jobs) => {
            setPicking(true);
            choose(jobs);
          }}
        />
      )}
      {asked.length > MOST_JOBS && (
        <Notice tone="warn">
          These are the first {MOST_JOBS} of the {count(asked.length)} jobs, the most that can be compared at
          once.
        </Notice>
      )}
      {unfound ? (
        <Notice tone="bad">
          <div className="row">
            <p className="grow">
              <Message text={sentence(unfound.message)} />
            </p>
            <Button
              onClick={() => {
                opener.current?.focus();
                leaveOut(unfound.details?.job);
              }}
            >
              Leave it out
            </Button>
          </div>
        </Notice>
      ) : (
        references.length > 0 && (
          <Loaded query={query}>
            {(comparison) => (
              <>
                <Chosen
                  jobs={comparison.jobs}
                  onRemove={(job, at) => {
                    // The address may hold a job's name, or the start of its id.
                    if (asked.includes(referenceOf(job))) leaveOut(referenceOf(job));
                    else if (!query.isPlaceholderData) leaveOut(asked[at]);
                  }}
                />
                <Curves comparison={comparison} />
                <Differences comparison={comparison} />
                <CodeChanges comparison={comparison} />
              </>
            )}
          </Loaded>
        )
      )}
    </Page>
  );
}
