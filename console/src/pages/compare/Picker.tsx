import { keepPreviousData } from "@tanstack/react-query";
import { useState } from "react";

import { api } from "@/api/client";
import { JobTable } from "@/pages/jobs/JobTable";
import { Card } from "@/ui/Page";
import { useCursor } from "@/ui/paging";
import { Search } from "@/ui/Search";
import { Empty, Loaded } from "@/ui/States";

import { MOST_JOBS } from "./Jobs";

const PAGE = 5;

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
          {turner(query)}
        </>
      }
    >
      <Loaded query={query}>
        {({ jobs }) => (
          <JobTable
            jobs={jobs}
            isMarked={(job) => chosen.includes(job.id)}
            empty={<Empty title={search ? "Nothing matches" : "No jobs yet"} />}
            first={{
              title: "Compare",
              kind: "tight",
              head: <span className="unseen">Compare</span>,
              cell: ({ id, name }) => (
                <input
                  type="checkbox"
                  aria-label={`Compare ${name} (${id})`}
                  checked={chosen.includes(id)}
                  disabled={chosen.length >= MOST_JOBS && !chosen.includes(id)}
                  onChange={({ target }) =>
                    onChange(target.checked ? [...chosen, id] : chosen.filter((each) => each !== id))
                  }
                />
              ),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}
