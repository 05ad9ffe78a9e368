import { Notice } from "../Notice";
import { type Column, Table } from "../Table";
import type { Cluster, Member } from "../types";
import { Worry } from "./Worry";

function State({ member: { unreachable, away, ready } }: { member: Member }) {
  if (unreachable) return <span class="tag failed">unreachable</span>;
  if (away) return <span class="tag cut">{away}</span>;
  return ready ? <span class="tag kept">ready</span> : <span class="tag cut">not ready</span>;
}

const alone: Column<Member>[] = [
  { title: "address", cell: (m) => <code>{m.url}</code> },
  { title: "release", cell: (m) => m.release },
];

const clustered = (self: string): Column<Member>[] => [
  {
    title: "member",
    cell: (m) => (
      <>
        {m.name} {m.name === self && <span class="tag">this node</span>}
      </>
    ),
  },
  { title: "state", cell: (m) => <State member={m} /> },
  { title: "shard", cell: (m) => `${String(m.shard)} of ${String(m.shards)}` },
  { title: "zone", cell: (m) => m.zone },
  ...alone,
  { title: "also holds", cell: (m) => m.releases?.filter((release) => release !== m.release).join(", ") },
  { title: "RPC", cell: (m) => <code>{m.rpc}</code> },
  { title: "stream lag", numeric: true, cell: (m) => <Worry n={m.lag ?? 0} /> },
];

export function Members({ members, cluster }: { members: Member[]; cluster?: Cluster }) {
  if (!cluster) return <Table label="Members" columns={alone} rows={members} />;
  return (
    <>
      {cluster.troubles?.map((trouble) => (
        <Notice key={trouble} title={`Cluster ${cluster.name}`}>
          {trouble}
        </Notice>
      ))}
      <Table label="Members" columns={clustered(cluster.member)} rows={members} />
    </>
  );
}
