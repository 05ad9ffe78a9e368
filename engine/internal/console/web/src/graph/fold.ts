// Folds subgraphs. The node recall/wide/found lies in the groups recall and recall/wide.

import type { NodeTrace } from "../types";

/** One node, or all the nodes of a folded group. */
export interface Item {
  id: string;
  folded: boolean;
  members: NodeTrace[];
}

export interface Edge {
  from: string;
  to: string;
  /** The nodes whose candidates flow along it, and where to. Empty if it only reads. */
  flows: { from: string; to: string }[];
}

/** More cards than this cannot be taken in at a glance. */
const glance = 24;

/** Lists the groups around a node or group, outermost first. */
export function groupsOf(id: string): string[] {
  return [...id.matchAll(/\//g)].map(({ index }) => id.slice(0, index));
}

function shownAs(id: string, folded: ReadonlySet<string>): string {
  return groupsOf(id).find((group) => folded.has(group)) ?? id;
}

export function allGroups(nodes: NodeTrace[]): Set<string> {
  return new Set(nodes.flatMap(({ id }) => groupsOf(id)));
}

/** Folds from the innermost groups outwards until the graph is small. */
export function foldedAtFirst(nodes: NodeTrace[]): Set<string> {
  const groups = [...allGroups(nodes)];
  const folded = new Set<string>();
  for (let depth = Math.max(0, ...groups.map((group) => groupsOf(group).length)); depth >= 0; depth--) {
    if (new Set(nodes.map(({ id }) => shownAs(id, folded))).size <= glance) break;
    for (const group of groups) if (groupsOf(group).length === depth) folded.add(group);
  }
  return folded;
}

export function fold(nodes: NodeTrace[], folded: ReadonlySet<string>): { items: Item[]; edges: Edge[] } {
  const items = new Map<string, Item>();
  const edges = new Map<string, Edge>();
  for (const node of nodes) {
    const to = shownAs(node.id, folded);
    const item = items.get(to) ?? { id: to, folded: to !== node.id, members: [] };
    item.folded ||= to !== node.id;
    item.members.push(node);
    items.set(to, item);
    for (const source of [...node.inputs, ...(node.reads ?? [])]) {
      const from = shownAs(source, folded);
      if (from === to) continue;
      const edge = edges.get(`${from} ${to}`) ?? { from, to, flows: [] };
      if (node.inputs.includes(source)) edge.flows.push({ from: source, to: node.id });
      edges.set(`${from} ${to}`, edge);
    }
  }
  return { items: [...items.values()], edges: [...edges.values()] };
}
