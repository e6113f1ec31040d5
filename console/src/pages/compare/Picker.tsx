import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";

import { api } from "@/api/client";
import { StateBadge } from "@/ui/Badge";
import { Card } from "@/ui/Page";
import { useCursor } from "@/ui/paging";
import { Search } from "@/ui/Search";
import { Empty, Loaded } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Ago } from "@/ui/Time";

import { MOST_JOBS } from "./Jobs";

const PAGE = 6;

export function Picker({ chosen, onChange }: { chosen: string[]; onChange: (chosen: string[]) => void }) {
  const [search, setSearch] = useState("");
  const { cursor, turner, rewind } = useCursor();
  const query = api.useQuery(
    "get",
    "/jobs",
    // The trials of one sweep would crowd out all else, so only a search finds them.
    { params: { query: { search, within: search ? "*" : undefined, limit: PAGE, cursor } } },
    { placeholderData: keepPreviousData },
  );
  return (
    <Card
      title="Tick the jobs to compare"
      isFlush
      actions={
        <>
          <Search
            label="Find a job by name or id"
            value={search}
            onChange={(typed) => {
              setSearch(typed);
              rewind();
            }}
          />
          {turner(query.data?.next)}
        </>
      }
    >
      <Loaded query={query}>
        {({ jobs }) => (
          <Table
            label="Jobs to choose from"
            rows={jobs}
            keyOf={(job) => job.id}
            isMarked={(job) => chosen.includes(job.id)}
            empty={<Empty title={search ? "Nothing matches" : "No jobs yet"} />}
            columns={[
              {
                title: "Job",
                cell: ({ id, name }) => (
                  <label className="checkbox">
                    <input
                      type="checkbox"
                      aria-label={`Compare ${name} (${id})`}
                      checked={chosen.includes(id)}
                      disabled={chosen.length >= MOST_JOBS && !chosen.includes(id)}
                      onChange={({ target }) =>
                        onChange(target.checked ? [...chosen, id] : chosen.filter((each) => each !== id))
                      }
                    />
                    <strong className="name clip" title={name}>
                      {name}
                    </strong>
                    <span className="mono muted">{id}</span>
                  </label>
                ),
              },
              { title: "Ran", kind: "wide", cell: (job) => job.kind },
              { title: "State", cell: (job) => <StateBadge state={job.state} /> },
              { title: "Owner", cell: (job) => job.owner },
              { title: "Submitted", cell: (job) => <Ago at={job.submitted_at} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
