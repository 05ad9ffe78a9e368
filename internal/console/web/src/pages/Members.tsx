import { asList } from "../json";
import { plain } from "../format";
import { Table } from "../Table";

/** Shows all that the status says of each member, which is more in a cluster than for a lone node. */
export function Members({ members }: { members: Record<string, unknown>[] }) {
  const columns = [...new Set(members.flatMap(Object.keys))].map((key) => ({
    title: key.replaceAll("_", " "),
    cell: (member: Record<string, unknown>) => asList(member[key]).map(plain).join(", "),
  }));
  return <Table label="Members" columns={columns} rows={members} />;
}
