import type { Schemas } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Checkbox } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Card } from "@/ui/Page";
import { usePages } from "@/ui/paging";

import { type Comparison, JobLabel } from "./Jobs";
import { Value } from "./Value";

const CAUSES = {
  params: "Params",
  command: "Command",
  environment: "Environment",
  variables: "Variables",
  settings: "Settings",
};
const SECTIONS = { ...CAUSES, results: "Results", metrics: "Last values of metrics" };
/** More jobs than this get a row each, in place of a column. */
const MOST_COLUMNS = 4;

type Section = keyof typeof SECTIONS;
type Row = Schemas["ComparedRow"] & { section: Section };
interface TableProps {
  jobs: Comparison["jobs"];
  sections: [Section, Row[]][];
}

export function Differences({ comparison }: { comparison: Comparison }) {
  const [given, change] = useAddress();
  const { jobs, notes } = comparison;
  const isAlone = jobs.length === 1;
  const showsAll = isAlone || given("same") === "true";
  const isByRow = jobs.length > MOST_COLUMNS;
  // Side by side, results would be out of sight behind a long command.
  const first: Section[] = isByRow ? ["params", "metrics", "results"] : [];
  const order = new Set([...first, ...(Object.keys(SECTIONS) as Section[])]);
  const rows = [...order].flatMap((section) => comparison[section].map((row) => ({ ...row, section })));
  const differing = rows.filter((row) => row.differs);
  const [page, turner] = usePages(showsAll ? rows : differing, 100);
  const Layout = isByRow ? RowForEachJob : ColumnForEachJob;
  return (
    <Card
      title={isAlone ? "What it ran" : "What differs"}
      isFlush
      actions={
        <>
          {turner}
          {!isAlone && (
            <Checkbox
              label="Also show what is the same"
              checked={showsAll}
              onChange={({ target }) => change({ same: target.checked ? "true" : "" }, { replace: true })}
            />
          )}
        </>
      }
    >
      {!isAlone && !differing.some(({ section }) => section in CAUSES) && (
        <p className="padded">
          {differing.length ? "Nothing differs but their results." : "Nothing differs."}
        </p>
      )}
      {page.length > 0 && (
        <div className="table differences" role="region" aria-label="Differences" tabIndex={0}>
          <Layout jobs={jobs} sections={[...Map.groupBy(page, (row) => row.section)]} />
        </div>
      )}
      {!isAlone && notes.length > 0 && (
        <ul className="gaps muted">
          {notes.map((note, at) => (
            <li key={at}>
              <Message text={note} />
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}

function ColumnForEachJob({ jobs, sections }: TableProps) {
  return (
    <table className="by-column">
      <thead>
        <tr>
          <td />
          {jobs.map((_, at) => (
            <th key={at} scope="col">
              <JobLabel jobs={jobs} at={at} />
            </th>
          ))}
        </tr>
      </thead>
      {sections.map(([section, rows]) => (
        <tbody key={section}>
          <tr>
            <th scope="rowgroup" colSpan={jobs.length + 1}>
              {SECTIONS[section]}
            </th>
          </tr>
          {rows.map((row) => (
            <tr key={row.name}>
              <th scope="row">{row.name}</th>
              {jobs.map((_, at) => (
                <Value key={at} row={row} at={at} />
              ))}
            </tr>
          ))}
        </tbody>
      ))}
    </table>
  );
}

function RowForEachJob({ jobs, sections }: TableProps) {
  const rows = sections.flatMap(([, some]) => some);
  const keyOf = (row: Row) => `${row.section} ${row.name}`;
  return (
    <table className="by-row">
      <thead>
        <tr>
          <th scope="col" rowSpan={2} className="job">
            Job
          </th>
          {sections.map(([section, some]) => (
            <th key={section} scope="colgroup" colSpan={some.length}>
              {SECTIONS[section]}
            </th>
          ))}
        </tr>
        <tr>
          {rows.map((row) => (
            <th key={keyOf(row)} scope="col">
              <div>{row.name}</div>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {jobs.map((_, at) => (
          <tr key={at}>
            <th scope="row" className="job">
              <JobLabel jobs={jobs} at={at} />
            </th>
            {rows.map((row) => (
              <Value key={keyOf(row)} row={row} at={at} />
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
