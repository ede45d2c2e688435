import type { ComponentChildren } from "preact";

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  /** A column of actions shows no title. */
  kind?: "number" | "actions";
}

interface Props<T> {
  label: string;
  columns: Column<T>[];
  rows: T[];
  keyOf: (row: T, index: number) => string | number;
}

/** On a narrow screen each row becomes a block, and each cell shows its column's title. */
export function Table<T>({ label, columns, rows, keyOf }: Props<T>) {
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" class={kind}>
                <span class={kind === "actions" ? "unseen" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf(row, index)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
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

/** A cell with a second, quieter line. */
export function Pair({ children, under }: { children: ComponentChildren; under: ComponentChildren }) {
  return (
    <>
      <div>{children}</div>
      {under && <div class="muted small">{under}</div>}
    </>
  );
}
