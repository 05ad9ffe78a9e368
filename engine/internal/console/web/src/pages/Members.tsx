import { isBehind, newestRelease } from "../Health";
import { Notice } from "../Notice";
import { type Column, Table } from "../Table";
import type { Member, Status } from "../types";
import { Worry } from "./Worry";

function State({ member, newest }: { member: Member; newest: string }) {
  const { unreachable, away, ready } = member;
  if (unreachable) return <span class="tag failed">unreachable</span>;
  if (away) return <span class="tag cut">{away}</span>;
  if (isBehind(member, newest))
    return (
      <span class="tag cut">
        {ready ? "" : "not ready, "}lacks release {newest}
      </span>
    );
  return ready ? <span class="tag kept">ready</span> : <span class="tag cut">not ready</span>;
}

const alone: Column<Member>[] = [
  { title: "address", cell: (m) => <code>{m.url}</code> },
  { title: "release", cell: (m) => m.release },
];

const clustered = (self: string, newest: string): Column<Member>[] => [
  {
    title: "member",
    unbroken: true,
    cell: (m) => (
      <>
        {m.name} {m.name === self && <span class="tag">this node</span>}
      </>
    ),
  },
  { title: "state", cell: (m) => <State member={m} newest={newest} /> },
  { title: "shard", unbroken: true, cell: (m) => `${String(m.shard)} of ${String(m.shards)}` },
  { title: "zone", cell: (m) => m.zone },
  ...alone,
  { title: "also holds", cell: (m) => m.releases?.filter((release) => release !== m.release).join(", ") },
  { title: "RPC", cell: (m) => <code>{m.rpc}</code> },
  { title: "stream lag", numeric: true, cell: (m) => <Worry n={m.lag ?? 0} /> },
];

export function Members({ status }: { status: Status }) {
  const { members = [], cluster, unready = [], peer_troubles = [] } = status;
  // The banner has said why the node is not ready.
  const troubles = cluster?.troubles?.filter((trouble) => !unready.includes(trouble)) ?? [];
  return (
    <>
      {troubles.map((trouble) => (
        <Notice key={trouble} title={`Cluster ${cluster?.name ?? ""}`}>
          {trouble}
        </Notice>
      ))}
      {peer_troubles.map((trouble) => (
        <Notice key={trouble} title="Peer">
          {trouble}
        </Notice>
      ))}
      <Table
        label="Members"
        columns={cluster ? clustered(cluster.member, newestRelease(status)) : alone}
        rows={members}
      />
    </>
  );
}
