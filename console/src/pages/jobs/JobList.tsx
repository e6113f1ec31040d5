import "./jobs.css";

import { keepPreviousData } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Plus, SearchX } from "lucide-react";
import { useState } from "react";
import { useLocation, useSearch } from "wouter";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import type { JobKind, JobState, JobSummary } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Button, ButtonLink } from "@/ui/Button";
import { Select } from "@/ui/Form";
import { Search } from "@/ui/Search";
import { Empty, Loaded } from "@/ui/States";
import { count } from "@/ui/words";

import { ActionButton } from "./ActionButton";
import { ACTIONS, PURGE, RESTORE } from "./actions";
import { JobTable } from "./JobTable";
import { StateCounts, totalOf } from "./StateCounts";

const PAGE_SIZES = [50, 200, 1000] as const;
const SHOWN = {
  "": "All kinds",
  job: "Single jobs",
  sweep: "Sweeps",
  workflow: "Workflows",
  service: "Services",
  parts: "With their parts",
  removed: "Removed",
};
const KEEP = { placeholderData: keepPreviousData };

const listIn = (text: string) => text.split(",").filter(Boolean);

/** As in `resnet owner:NAME label:team=vision`. */
function parseSearch(text: string) {
  const words = text.split(/\s+/).filter(Boolean);
  const valuesOf = (key: string) =>
    words.flatMap((word) => (word.startsWith(`${key}:`) ? word.slice(key.length + 1) || [] : []));
  const search = words.filter((word) => !/^(owner|label):/.test(word)).join(" ");
  return { search, owner: valuesOf("owner").at(-1), label: valuesOf("label") };
}

/** With `kind`, only those, and also the ones within a workflow. */
export function JobList({ kind }: { kind?: JobKind }) {
  const me = useMe();
  const [given, change] = useAddress();
  const [[path, navigate], address] = [useLocation(), useSearch()];
  const filter = (changes: Record<string, string>) =>
    change({ ...changes, after: "" }, { replace: "q" in changes });

  const show = given("show");
  const states = listIn(given("state")) as JobState[];
  const cursors = listIn(given("after"));
  const limit = Number(given("size")) || PAGE_SIZES[0];
  const passed = cursors.length * limit;
  const onlyKind = kind ?? (["", "parts", "removed"].includes(show) ? undefined : (show as JobKind));
  const searched = parseSearch(given("q"));
  const wanted = {
    ...searched,
    owner: given("owner") || searched.owner,
    queue: given("queue") || undefined,
    kind: onlyKind && [onlyKind],
    within: kind || show === "parts" ? "*" : undefined,
    removed: show === "removed",
  };
  const query = { ...wanted, state: states, limit, cursor: cursors.at(-1) };
  const page = api.useQuery("get", "/jobs", { params: { query } }, KEEP);
  const counts = api.useQuery("get", "/counts", { params: { query: wanted } }, KEEP);
  const queues = api.useQuery("get", "/queues", {}, { staleTime: 60_000 });

  const [picks, setPicks] = useState({ address, ids: new Set<string>() });
  const pick = (ids: Iterable<string>) => setPicks({ address, ids: new Set(ids) });
  const isPicked = (job: JobSummary) => picks.address === address && picks.ids.has(job.id);
  const changeable = page.data?.jobs.filter(me.mayChange) ?? [];
  const picked = changeable.filter(isPicked);

  const picker = {
    title: "Select",
    kind: "tight" as const,
    head: (
      <input
        type="checkbox"
        aria-label="Select all on this page"
        checked={picked.length === changeable.length}
        onChange={(event) => pick(event.target.checked ? changeable.map((job) => job.id) : [])}
      />
    ),
    cell: (job: JobSummary) =>
      me.mayChange(job) && (
        <input
          type="checkbox"
          aria-label={`Select ${job.name}`}
          checked={isPicked(job)}
          onChange={() =>
            pick(changeable.filter((each) => isPicked(each) !== (each === job)).map((each) => each.id))
          }
        />
      ),
  };
  const empty = address ? (
    <Empty
      Icon={SearchX}
      title="Nothing matches"
      action={<Button onClick={() => navigate(path)}>Clear the filters</Button>}
    >
      Search for part of a name, the start of an id, <code>owner:NAME</code> or <code>label:KEY=VALUE</code>.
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
      <div className="card">
        <header>
          {picked.length ? (
            <>
              <strong className="grow">{count(picked.length)} selected</strong>
              {(wanted.removed ? [RESTORE, PURGE] : ACTIONS).map((action) => (
                <ActionButton key={action.label} action={action} jobs={picked} onDone={pick} />
              ))}
              <Button tone="quiet" onClick={() => pick([])}>
                Select none
              </Button>
            </>
          ) : (
            <>
              <Search
                label="Name, id, owner:name or label:key=value"
                value={given("q")}
                onChange={(q) => filter({ q })}
              />
              <span className="grow" />
              <Button
                aria-pressed={given("owner") === me.name}
                onClick={() => filter({ owner: given("owner") === me.name ? "" : me.name })}
              >
                Only mine
              </Button>
              <Select
                aria-label="Queue"
                value={given("queue")}
                onChange={(event) => filter({ queue: event.target.value })}
              >
                <option value="">All queues</option>
                {queues.data?.map(
                  ({ name }) => (me.is_admin || name in me.roles) && <option key={name}>{name}</option>,
                )}
              </Select>
              {!kind && (
                <Select
                  aria-label="Show"
                  value={show}
                  onChange={(event) => filter({ show: event.target.value })}
                >
                  {Object.entries(SHOWN).map(([value, label]) => (
                    <option key={value} value={value}>
                      {label}
                    </option>
                  ))}
                </Select>
              )}
            </>
          )}
        </header>
        <Loaded query={page}>
          {({ jobs, next }) => (
            <>
              <JobTable
                jobs={jobs}
                first={changeable.length ? picker : undefined}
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
                  <Button
                    Icon={ChevronLeft}
                    disabled={!cursors.length}
                    onClick={() => change({ after: cursors.slice(0, -1).join(",") })}
                  >
                    Newer
                  </Button>
                  <Button
                    disabled={!next}
                    onClick={() => page.isPlaceholderData || change({ after: [...cursors, next].join(",") })}
                  >
                    Older <ChevronRight />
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
