import { cause, classes, count, micros, pixels, plural } from "../format";
import type { NodeTrace, Verdict } from "../types";
import type { Item } from "./fold";
import type { Box } from "./layout";

export function timeOf(nodes: NodeTrace[]): number {
  return nodes.reduce((sum, node) => sum + node.end_us - node.start_us, 0);
}

/** The nodes of an item that none of its others takes as input. */
function endsOf({ members }: Item): NodeTrace[] {
  const used = new Set(members.flatMap((node) => [...node.inputs, ...(node.reads ?? [])]));
  return members.filter(({ id }) => !used.has(id));
}

/** A folded group kept the id if it came out; otherwise it tells of the last node that dropped it. */
function verdictOf(item: Item, verdicts: Map<string, Verdict>): Verdict | undefined {
  const of = (nodes: NodeTrace[]) => nodes.flatMap(({ id }) => verdicts.get(id) ?? []);
  const lost = of(item.members).filter(({ outcome }) => outcome !== "kept");
  return (
    of(endsOf(item)).find(({ outcome }) => outcome === "kept") ??
    lost.findLast(({ outcome }) => outcome !== "absent") ??
    lost[0]
  );
}

function statusOf({ members }: Item): NodeTrace["status"] {
  return (
    (["failed", "ok", "skipped"] as const).find((status) => members.some((node) => node.status === status)) ?? "not_run"
  );
}

interface Props {
  item: Item;
  box?: Box;
  /** The time of the slowest card. */
  longest: number;
  verdicts?: Map<string, Verdict>;
  selected: boolean;
  tabStop: boolean;
  onClick: () => void;
}

export function Card({ item, box, longest, verdicts, selected, tabStop, onClick }: Props) {
  const [status, time] = [statusOf(item), timeOf(item.members)];
  const first = item.members[0];
  const total = endsOf(item).reduce((sum, node) => sum + node.count, 0);
  const verdict = verdicts && verdictOf(item, verdicts);
  const error = item.members.find((node) => node.error)?.error;
  const kind = item.folded
    ? `▸ ${plural(item.members.length, "node")}`
    : [first?.op, ...(first?.tables ?? [])].join(" · ");
  return (
    <button
      class={classes(
        "card",
        status,
        item.folded && "folded",
        verdicts && (verdict?.outcome ?? "unmet"),
        status === "ok" && total === 0 && "nothing",
      )}
      style={pixels(box)}
      data-node={item.id}
      title={[item.id, kind, error?.message ?? verdict?.detail].filter(Boolean).join("\n")}
      aria-current={selected}
      aria-expanded={item.folded ? false : undefined}
      tabIndex={tabStop ? 0 : -1}
      onClick={onClick}
    >
      {verdict && (
        <span class="verdict">
          {verdict.outcome}
          {verdict.position && ` #${count(verdict.position)}`}
        </span>
      )}
      <strong>{item.id.split("/").at(-1)}</strong>
      <span class="muted">{kind}</span>
      {status === "ok" ? (
        <span class="figures">
          <b>{count(total)}</b> <span class="muted">{micros(time)}</span>
          <i style={{ width: `${String((100 * time) / (longest || 1))}%` }} />
        </span>
      ) : (
        <span class="state">{error ? cause(error) : status.replace("_", " ")}</span>
      )}
    </button>
  );
}
