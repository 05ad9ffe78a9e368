import { useState } from "preact/hooks";
import { useRoute } from "../api";
import { age, bytes, count } from "../format";
import { Notice } from "../Notice";
import { type Column, Table } from "../Table";
import type { Schema, Status, TableStatus } from "../types";
import { SchemaView } from "./Schema";
import { Worry } from "./Worry";

function troublesOf({ stream, warnings = [], ignored_columns = {} }: TableStatus): string[] {
  const ignored = Object.keys(ignored_columns).join(", ");
  const texts = [stream?.error, ...(stream?.gaps ?? []), ...warnings];
  return [...texts, ignored && `Updates had columns that the table lacks: ${ignored}`].flatMap((text) =>
    text ? [text] : [],
  );
}

export function Tables({ status: { tables, aliases = {}, cluster, release } }: { status: Status }) {
  const { data, error } = useRoute<{ tables: Record<string, Schema> }>(release ? "v1/tables" : undefined, release);
  const [picked, setPicked] = useState<string>();
  const shown = (tables.find(({ name }) => name === picked) ?? tables[0])?.name ?? "";
  const schema = data?.tables[shown];
  const columns: Column<TableStatus>[] = [
    {
      title: "table",
      cell: (t) => (
        <button class="link" aria-pressed={t.name === shown} onClick={() => setPicked(t.name)}>
          {t.name}
        </button>
      ),
    },
    {
      title: "kind",
      cell: (t) => (
        <>
          <span class="tag">{t.kind}</span>
          {t.damaged && <span class="tag failed">damaged</span>}
        </>
      ),
    },
    { title: "rows", numeric: true, cell: (t) => count(t.rows) },
    { title: "entries", numeric: true, cell: (t) => (t.kind === "kvv" ? count(t.entries) : "") },
    { title: "files", numeric: true, cell: (t) => bytes(t.bytes) },
    { title: "heap", numeric: true, cell: (t) => bytes(t.memory_bytes) },
    { title: "age", numeric: true, cell: (t) => <span title={t.built}>{age(t.age_seconds)}</span> },
    { title: "unfolded updates", numeric: true, cell: (t) => count(t.unfolded_updates) },
    { title: "dead letters", numeric: true, cell: (t) => <Worry n={t.dead_letters} /> },
    { title: "stream", cell: (t) => t.stream?.topic ?? <span class="muted">none</span> },
    { title: "lag", numeric: true, cell: (t) => t.stream && <Worry n={t.stream.lag} /> },
  ];
  return (
    <>
      {tables.flatMap((t) =>
        troublesOf(t).map((text) => (
          <Notice key={t.name + text} title={t.name} mild>
            {text}
          </Notice>
        )),
      )}
      {cluster && cluster.shards > 1 && (
        <p class="muted">
          These figures are of this node alone, which holds shard {cluster.shard} of {cluster.shards}.
        </p>
      )}
      <Table label="Tables" columns={columns} rows={tables} />
      {Object.keys(aliases).length > 0 && (
        <Table
          label="Aliases"
          rows={Object.entries(aliases)}
          columns={[
            { title: "alias", cell: ([alias]) => <code>{alias}</code> },
            { title: "stands for", cell: ([, table]) => <code>{table}</code> },
          ]}
        />
      )}
      {error && <Notice title="The schemas cannot be read">{error.message}</Notice>}
      {schema && <SchemaView name={shown} schema={schema} />}
    </>
  );
}
