import "./jobs.css";

import { keepPreviousData } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, GitCompareArrows, Plus, SearchX } from "lucide-react";
import { type KeyboardEvent, useEffect, useEffectEvent, useRef, useState } from "react";
import { useLocation, useSearch } from "wouter";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import type { JobKind, JobState, JobSummary } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Button, ButtonLink } from "@/ui/Button";
import { Select } from "@/ui/Form";
import { Empty, Loaded, Loading } from "@/ui/States";
import { count } from "@/ui/words";

import { ActionButton } from "./ActionButton";
import { ACTIONS, PURGE, RESTORE } from "./actions";
import { FilterBar } from "./FilterBar";
import { filtersOf } from "./filters";
import { JobTable } from "./JobTable";
import { StateCounts, totalOf } from "./StateCounts";

const PAGE_SIZES = [50, 200, 1000] as const;
const ORDERS = { low: "ascending", high: "descending" } as const;
const METRICS_EVERY = 2000;
const KEEP = { placeholderData: keepPreviousData };

const listIn = (text: string) => text.split(",").filter(Boolean);

/** With `kind`, only those, and also the ones within a workflow. */
export function JobList({ kind }: { kind?: JobKind }) {
  const me = useMe();
  const [given, change] = useAddress();
  const [[path, navigate], address] = [useLocation(), useSearch()];
  const filter = (changes: Record<string, string>) =>
    change({ ...changes, after: "" }, { replace: ["q", "from", "to"].some((typed) => changes[typed]) });

  const states = listIn(given("state")) as JobState[];
  const cursors = listIn(given("after"));
  const limit = Number(given("size")) || PAGE_SIZES[0];
  const passed = cursors.length * limit;
  const metric = given("metric");
  const order = metric ? ORDERS[given("sort") as keyof typeof ORDERS] : undefined;
  const wanted = filtersOf(given, kind);
  const query = {
    ...wanted,
    ...(metric && { metric: [metric] }),
    ...(order && { sort: metric, reverse: order === "descending" }),
    state: states,
    limit,
    cursor: cursors.at(-1),
  };
  const page = api.useQuery(
    "get",
    "/jobs",
    { params: { query } },
    { ...KEEP, refetchInterval: !!metric && METRICS_EVERY },
  );
  const counts = api.useQuery("get", "/counts", { params: { query: wanted } }, KEEP);

  const back = (options = {}) => change({ after: cursors.slice(0, -1).join(",") }, options);
  const isEmptied = cursors.length > 0 && !page.isPlaceholderData && page.data?.jobs.length === 0;
  const leaveEmptied = useEffectEvent(() => back({ replace: true }));
  useEffect(() => void (isEmptied && leaveEmptied()), [isEmptied, address]);

  const [picks, setPicks] = useState({ address, ids: new Set<string>() });
  const pick = (ids: Iterable<string>) => setPicks({ address, ids: new Set(ids) });
  const isPicked = (job: JobSummary) => picks.address === address && picks.ids.has(job.id);
  const listed = page.data?.jobs ?? [];
  const picked = listed.filter(isPicked);

  const toolbar = useRef<HTMLElement>(null);
  const goToActions = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !picked.length) return;
    event.preventDefault();
    toolbar.current?.querySelector<HTMLElement>(".button")?.focus();
  };
  const picker = {
    title: "Select",
    kind: "tight" as const,
    head: (
      <input
        type="checkbox"
        onKeyDown={goToActions}
        aria-label="Select all on this page"
        checked={picked.length === listed.length}
        onChange={(event) => pick(event.target.checked ? listed.map((job) => job.id) : [])}
      />
    ),
    cell: (job: JobSummary) => (
      <input
        type="checkbox"
        onKeyDown={goToActions}
        aria-label={`Select ${job.name}`}
        checked={isPicked(job)}
        onChange={() => pick(listed.filter((each) => isPicked(each) !== (each === job)).map(({ id }) => id))}
      />
    ),
  };
  const column = {
    name: metric,
    order,
    onSort: () => filter({ sort: !order ? "low" : order === "ascending" ? "high" : "" }),
  };
  const empty = cursors.length ? (
    <Loading />
  ) : address ? (
    <Empty
      Icon={SearchX}
      title="Nothing matches"
      action={<Button onClick={() => navigate(path)}>Clear the filters</Button>}
    >
      Search for part of a name, the start of an id, a param such as <code>lr=0.01</code> or{" "}
      <code>epochs&gt;10</code>, <code>owner:NAME</code> or <code>label:KEY=VALUE</code>. Put a value with
      spaces in quotes.
      {!wanted.within && " To search trials and a workflow's jobs too, choose With their parts."}
    </Empty>
  ) : me.maySubmit() ? (
    <Empty
      title={`No ${kind ?? "job"}s yet`}
      action={
        <ButtonLink href={kind ? `/submit?example=${kind}` : "/submit"} tone="primary" Icon={Plus}>
          Submit a {kind ?? "job"}
        </ButtonLink>
      }
    >
      Write one here, or run <code>rota run job.yaml</code> in a terminal. It shows up at once.
    </Empty>
  ) : (
    <Empty title={`No ${kind ?? "job"}s yet`}>
      You see those of the queues in which you have a role. An administrator gives roles.
    </Empty>
  );

  return (
    <>
      <StateCounts
        counts={counts.data}
        chosen={states}
        onChange={(chosen) => filter({ state: chosen.join(",") })}
      />
      <div className="card job-list">
        <header ref={toolbar}>
          {picked.length ? (
            <>
              <strong>{count(picked.length)} selected</strong>
              <span className="grow muted clip key-advice">Enter leads to the actions.</span>
              {!wanted.removed && (
                <ButtonLink Icon={GitCompareArrows} href={`/compare?jobs=${picked.map(({ id }) => id)}`}>
                  Compare
                </ButtonLink>
              )}
              {(wanted.removed ? [RESTORE, PURGE] : ACTIONS).map((action) => (
                <ActionButton
                  key={action.label}
                  action={action}
                  jobs={picked.filter(me.mayChange)}
                  onDone={pick}
                />
              ))}
              <Button tone="quiet" onClick={() => pick([])}>
                Select none
              </Button>
            </>
          ) : (
            <FilterBar given={given} filter={filter} wanted={wanted} hasKinds={!kind} />
          )}
        </header>
        {page.data?.is_reading_metrics && (
          <p className="muted" role="status">
            The metrics of some jobs are still being read.
          </p>
        )}
        <Loaded query={page}>
          {({ jobs, next }) => (
            <>
              <JobTable
                jobs={jobs}
                first={picker}
                metric={metric ? column : undefined}
                isMarked={isPicked}
                empty={empty}
              />
              {(next || cursors.length > 0 || jobs.length > PAGE_SIZES[0]) && (
                <footer className="paging row">
                  <span className="grow muted">
                    {jobs.length ? `${count(passed + 1)}–${count(passed + jobs.length)}` : "None"}
                    {counts.data && ` of ${count(totalOf(counts.data, states))}`}
                  </span>
                  <Select
                    aria-label="Jobs on a page"
                    value={limit}
                    onChange={(event) => filter({ size: event.target.value })}
                  >
                    {PAGE_SIZES.map((size) => (
                      <option key={size} value={size}>
                        {count(size)} a page
                      </option>
                    ))}
                  </Select>
                  <Button Icon={ChevronLeft} disabled={!cursors.length} onClick={() => back()}>
                    {order ? "Previous" : "Newer"}
                  </Button>
                  <Button
                    disabled={!next}
                    onClick={() => page.isPlaceholderData || change({ after: [...cursors, next].join(",") })}
                  >
                    {order ? "Next" : "Older"} <ChevronRight />
                  </Button>
                </footer>
              )}
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
