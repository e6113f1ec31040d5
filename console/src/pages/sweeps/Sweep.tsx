import "./sweeps.css";

import { GitCompareArrows } from "lucide-react";
import { useMemo, useState } from "react";

import { api } from "@/api/client";
import { type Job, ofJob } from "@/api/types";
import { Button, ButtonLink } from "@/ui/Button";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";
import { Empty, Loaded } from "@/ui/States";
import { SERIES_COLOURS } from "@/ui/theme";
import { count } from "@/ui/words";

import { axesOf } from "./axes";
import { Coordinates } from "./Coordinates";
import { Curves } from "./Curves";
import type { Plan } from "./plan";
import { isWithin, type Ranges } from "./ranges";
import { LEADING, Summary } from "./Summary";
import { TrialTable } from "./TrialTable";
import { useLooks } from "./useLooks";

/** More axes than these need the page's whole width for their labels. */
const MOST_AXES_BESIDE = 3;

/** The first tab of a sweep's page. */
export default function Sweep({ job }: { job: Job }) {
  const record = api.useQuery("get", "/jobs/{job}/record", ofJob(job.id), { staleTime: Infinity });
  return (
    <Loaded query={record}>
      {({ spec }) => (
        <>
          <Summary job={job} plan={spec.sweep as Plan} />
          <Trials key={job.id} job={job} plan={spec.sweep as Plan} />
        </>
      )}
    </Loaded>
  );
}

function Trials({ job, plan }: { job: Job; plan: Plan }) {
  const [ranges, setRanges] = useState<Ranges>({});
  const [ticked, setTicked] = useState<string[]>();
  const [pointed, setPointed] = useState<string>();
  const axes = useMemo(() => axesOf(plan, job.jobs), [plan, job.jobs]);
  const kept = useMemo(
    () => job.jobs.filter((trial) => isWithin(ranges, axes, trial)),
    [job.jobs, ranges, axes],
  );
  const drawn = ticked ? job.jobs.filter(({ id }) => ticked.includes(id)) : kept.slice(0, SERIES_COLOURS);
  const ids = drawn.map(({ id }) => id);
  const looks = useLooks(ids);
  const [page, turner] = usePages(kept, LEADING);

  return (
    <>
      {job.jobs.length > 0 && (
        <div className={axes.length > MOST_AXES_BESIDE ? "stack" : "sweep-charts"}>
          <Curves trials={drawn} looks={looks} metric={plan.metric?.name} />
          <Coordinates
            {...{ axes, ranges, setRanges, looks, pointed }}
            trials={job.jobs}
            kept={new Set(kept)}
          />
        </div>
      )}
      <Card
        title={kept.length < job.jobs.length ? `${count(kept.length)} of the trials` : "Trials"}
        isFlush
        actions={
          <>
            {job.jobs.length > 0 && (
              <Button tone="quiet" onClick={() => setTicked(ids.length ? [] : undefined)}>
                {ids.length ? "Untick all" : `Tick the first ${SERIES_COLOURS}`}
              </Button>
            )}
            {ids.length > 1 && (
              <ButtonLink Icon={GitCompareArrows} href={`/compare?jobs=${ids.join(",")}`}>
                Compare {count(ids.length)} trials
              </ButtonLink>
            )}
            {turner}
          </>
        }
      >
        <TrialTable
          {...{ plan, looks }}
          sweep={job}
          rows={page}
          onTick={(id, isTicked) => setTicked(isTicked ? [...ids, id] : ids.filter((each) => each !== id))}
          onPoint={setPointed}
          empty={
            job.jobs.length ? (
              <Empty title="No trial lies in these ranges">Clear them, or select others.</Empty>
            ) : (
              <Empty title="It has no trials">
                {job.ended_at ? "It ended without making any." : "They show here as it makes them."}
              </Empty>
            )
          }
        />
      </Card>
    </>
  );
}
