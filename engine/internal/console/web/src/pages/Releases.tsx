import { useRoute } from "../api";
import { bytes } from "../format";
import { isBehind, newestRelease } from "../Health";
import { Notice } from "../Notice";
import { type Column, Table } from "../Table";
import type { Release, Status } from "../types";

function State({ release: { release, current }, status }: { release: Release; status: Status }) {
  if (release === status.release) return <span class="tag kept">serving</span>;
  if (release === status.failure?.release) return <span class="tag failed">not loaded</span>;
  if (!current) return null;
  const lacking = status.cluster ? (status.members ?? []).filter((member) => isBehind(member, release)) : [];
  const shards = [...new Set(lacking.map(({ shard }) => shard))].join(", ");
  return <span class="tag cut">{shards ? `not loaded on shard ${shards}` : "newest"}</span>;
}

export function Releases({ status }: { status: Status }) {
  // Listing them reads every manifest, so it is done only when the status hints at a change.
  const version = [status.release, newestRelease(status), status.loading, status.failure?.error].join(" ");
  const { data, error } = useRoute<{ releases: Release[] | null }>("v1/releases", version);
  if (error) return <Notice title={error.code}>{error.message}</Notice>;
  const columns: Column<Release>[] = [
    {
      title: "release",
      unbroken: true,
      cell: (r) => (
        <>
          {r.release} <State release={r} status={status} />
        </>
      ),
    },
    {
      title: "created (UTC)",
      unbroken: true,
      cell: (r) => r.created && new Date(r.created).toISOString().slice(0, 19).replace("T", " "),
    },
    { title: "cause", cell: (r) => r.error ?? r.cause },
    {
      title: "changed",
      cell: (r) => (r.changes?.length ? r.changes.join(", ") : !r.error && <span class="muted">nothing</span>),
    },
    { title: "tables", numeric: true, cell: (r) => r.tables },
    { title: "DAGs", numeric: true, cell: (r) => r.dags },
    { title: "models", numeric: true, cell: (r) => r.models },
    { title: "size", numeric: true, cell: (r) => bytes(r.bytes) },
  ];
  return <Table label="Releases" columns={columns} rows={data?.releases ?? []} />;
}
