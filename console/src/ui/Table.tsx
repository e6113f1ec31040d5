import "./Table.css";

import type { KeyboardEvent, ReactNode } from "react";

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

const CONTROL = "a, button, input[type=checkbox]";

/** The up and down arrows lead to the nearest control in the same column. */
function changeRow(event: KeyboardEvent<HTMLTableElement>) {
  const from = event.target as Element;
  const cell = from.closest<HTMLTableCellElement>("td, th");
  const isPlain = !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey);
  if (!["ArrowUp", "ArrowDown"].includes(event.key) || !isPlain || !cell || from.closest("dialog")) return;
  const rows = [...event.currentTarget.rows];
  const at = rows.indexOf(cell.parentElement as HTMLTableRowElement);
  for (const row of event.key === "ArrowUp" ? rows.slice(0, at).reverse() : rows.slice(at + 1)) {
    const control = row.cells[cell.cellIndex]?.querySelector<HTMLElement>(CONTROL);
    if (!control) continue;
    event.preventDefault();
    return control.focus();
  }
}

export function Table<Row>({ label, columns, rows, keyOf, isMarked, empty }: Props<Row>) {
  if (!rows.length && empty) return empty;
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table" role="region" aria-label={label} tabIndex={0}>
      <table onKeyDown={changeRow}>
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
