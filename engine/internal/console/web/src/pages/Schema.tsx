import { duration, plain } from "../format";
import { Table } from "../Table";
import type { Count, Schema } from "../types";

function Counts({ counts }: { counts: Count[] }) {
  const period = ({ window_ns, half_life_ns = 0 }: Count) =>
    window_ns ? `window of ${duration(window_ns)}` : `half-life of ${duration(half_life_ns)}`;
  return (
    <Table
      label="Counts"
      rows={counts}
      columns={[
        { title: "count", cell: (c) => <code>{c.name}</code> },
        { title: "over", unbroken: true, cell: period },
        { title: "adds", cell: (c) => c.sum ?? "1" },
        { title: "where", cell: (c) => <code>{c.where}</code> },
      ]}
    />
  );
}

export function SchemaView({ name, schema }: { name: string; schema: Schema }) {
  const { fields = [], counting, ttl, ...rest } = schema;
  const { counts, ...ofCounts } = counting ?? {};
  const expiry = ttl ? { ttl: `${duration(ttl.after_ns)} after ${ttl.field}` } : {};
  return (
    <section class="schema">
      <h2>{name}</h2>
      <dl>
        {Object.entries({ ...rest, ...expiry, ...ofCounts }).map(([setting, value]) => (
          <div key={setting}>
            <dt>{setting}</dt>
            <dd>{plain(value)}</dd>
          </div>
        ))}
      </dl>
      {counts && <Counts counts={counts} />}
      {fields.length > 0 && (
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
