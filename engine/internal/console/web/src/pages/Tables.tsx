import { useState } from "preact/hooks";
import { useRoute } from "../api";
import { age, bytes, count, plain } from "../format";
import { Notice } from "../Notice";
import { type Column, Table } from "../Table";
import type { Cluster, Schema, TableStatus } from "../types";
import { Worry } from "./Worry";

export function Tables({ tables, cluster, version }: { tables: TableStatus[]; cluster?: Cluster; version: string }) {
  const schemas = useRoute<{ tables: Record<string, Schema> }>("v1/tables", version).data?.tables;
  const [picked, setPicked] = useState<string>();
  const shown = picked ?? tables[0]?.name ?? "";
  const schema = schemas?.[shown];
  const columns: Column<TableStatus>[] = [
    {
      title: "table",
      cell: (t) => (
        <button class="link" aria-pressed={t.name === shown} onClick={() => setPicked(t.name)}>
          {t.name}
        </button>
      ),
    },
    { title: "kind", cell: (t) => <span class="tag">{t.kind}</span> },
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
        [t.stream?.error, ...(t.stream?.gaps ?? []), ...(t.warnings ?? [])].map(
          (text) =>
            text && (
              <Notice key={t.name + text} title={t.name} mild>
                {text}
              </Notice>
            ),
        ),
      )}
      {cluster && cluster.shards > 1 && (
        <p class="muted">
          These figures are of this node alone, which holds shard {cluster.shard} of {cluster.shards}.
        </p>
      )}
      <Table label="Tables" columns={columns} rows={tables} />
      {schema && <SchemaView name={shown} schema={schema} />}
    </>
  );
}

function SchemaView({ name, schema: { fields, ...settings } }: { name: string; schema: Schema }) {
  return (
    <section class="schema">
      <h2>{name}</h2>
      <dl>
        {Object.entries(settings).map(([setting, value]) => (
          <div key={setting}>
            <dt>{setting}</dt>
            <dd>{plain(value)}</dd>
          </div>
        ))}
      </dl>
      {fields && (
        <Table
          label="Fields"
          rows={fields}
          columns={[
            { title: "field", cell: (f) => <code>{f.name}</code> },
            { title: "type", cell: (f) => f.type },
            { title: "source column", cell: (f) => f.column },
            { title: "index", cell: (f) => (f.invert ? "inverted" : "") },
          ]}
        />
      )}
    </section>
  );
}
