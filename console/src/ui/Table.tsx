import "./Table.css";

import type { ReactNode } from "react";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** In place of the title, which then only names the column. */
  head?: ReactNode;
  /** `number` is set to the right, `tight` takes no spare room, and `wide` takes it all and is cut short to fit. */
  kind?: "number" | "tight" | "wide";
  /** The rows are sorted by this column. */
  order?: "ascending" | "descending";
}

interface Props<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rows: readonly Row[];
  keyOf: (row: Row, index: number) => string | number;
  isMarked?: (row: Row) => boolean;
  /** Shown when there are no rows. */
  empty?: ReactNode;
}

export function Table<Row>({ label, columns, rows, keyOf, isMarked, empty }: Props<Row>) {
  if (!rows.length && empty) return empty;
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table" role="region" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {shown.map(({ title, head, kind, order }) => (
              <th key={title} scope="col" className={kind} aria-sort={order}>
                {head ?? title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf(row, index)} className={isMarked?.(row) ? "marked" : undefined}>
              {shown.map(({ title, cell, kind }) => (
                <td key={title} className={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
