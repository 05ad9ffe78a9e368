import type { ComponentChildren } from "preact";
import { classes } from "./format";

export interface Column<Row> {
  title: ComponentChildren;
  cell: (row: Row, index: number) => ComponentChildren;
  numeric?: boolean;
  unbroken?: boolean;
}

export function Table<Row>({ label, columns, rows }: { label: string; columns: Column<Row>[]; rows: Row[] }) {
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, c) => (
              <th key={c} scope="col" class={column.numeric ? "numeric" : undefined}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, r) => (
            <tr key={r}>
              {columns.map((column, c) => (
                <td key={c} class={classes(column.numeric && "numeric", column.unbroken && "unbroken")}>
                  {column.cell(row, r)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
