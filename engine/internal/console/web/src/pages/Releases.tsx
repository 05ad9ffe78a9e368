import { useRoute } from "../api";
import { bytes } from "../format";
import { Notice } from "../Notice";
import { type Column, Table } from "../Table";
import type { Release } from "../types";

export function Releases({ serving, version }: { serving: string; version: string }) {
  const { data, error } = useRoute<{ releases: Release[] }>("v1/releases", version);
  if (error) return <Notice title={error.code}>{error.message}</Notice>;
  const columns: Column<Release>[] = [
    {
      title: "release",
      unbroken: true,
      cell: (r) => (
        <>
          {r.release}{" "}
          {r.release === serving ? (
            <span class="tag kept">serving</span>
          ) : (
            r.current && <span class="tag cut">newest</span>
          )}
        </>
      ),
    },
    {
      title: "created (UTC)",
      unbroken: true,
      cell: (r) => r.created && new Date(r.created).toISOString().slice(0, 19).replace("T", " "),
    },
    { title: "cause", cell: (r) => r.error ?? r.cause },
    { title: "changed", cell: (r) => r.changes?.join(", ") },
    { title: "tables", numeric: true, cell: (r) => r.tables },
    { title: "DAGs", numeric: true, cell: (r) => r.dags },
    { title: "models", numeric: true, cell: (r) => r.models },
    { title: "size", numeric: true, cell: (r) => bytes(r.bytes) },
  ];
  return <Table label="Releases" columns={columns} rows={data?.releases ?? []} />;
}
