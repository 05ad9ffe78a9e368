import dagre from "@dagrejs/dagre";
import { type Edge, groupsOf, type Item } from "./fold";

export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

export interface Layout {
  width: number;
  height: number;
  cards: Map<string, Box>;
  /** The open groups, each after those around it. */
  frames: Map<string, Box>;
  /** An SVG path for each edge, in their order. */
  paths: string[];
}

interface Point {
  x: number;
  y: number;
}

const card = { width: 148, height: 58 };

/** Joins points with curves that leave and arrive level. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, i) => {
      const before = points[i - 1];
      return before
        ? `C${[(before.x + x) / 2, before.y, (before.x + x) / 2, y, x, y].join(" ")}`
        : `M${[x, y].join(" ")}`;
    })
    .join("");
}

export function layOut(items: Item[], edges: Edge[]): Layout {
  const graph = new dagre.graphlib.Graph({ compound: true });
  graph.setGraph({ rankdir: "LR", nodesep: 16, edgesep: 12, ranksep: 36, marginx: 20, marginy: 20 });
  // Dagre keys plain objects by name, and a node may be called "constructor".
  const key = (id: string) => `:${id}`;
  // A subgraph's output has the name of its group.
  const groupKey = (id: string) => `/${id}`;
  const groups = new Set(items.flatMap(({ id }) => groupsOf(id)));
  const add = (name: string, id: string, size: object) => {
    const parent = groupsOf(id).at(-1);
    graph.setNode(name, size);
    if (parent !== undefined) graph.setParent(name, groupKey(parent));
  };
  for (const id of groups) add(groupKey(id), id, {});
  for (const { id } of items) add(key(id), id, { ...card });
  // Of equals, dagre puts the last edge on top.
  for (const { from, to, flows } of edges.toReversed())
    graph.setEdge(key(from), key(to), { weight: flows.length > 0 ? 4 : 1 });
  if (items.length > 0) dagre.layout(graph);

  const placed = (id: string, keyOf = key) => graph.node(keyOf(id)) as Point & typeof card;
  const box = (id: string, keyOf = key): [string, Box] => {
    const { x, y, width, height } = placed(id, keyOf);
    return [id, { left: x - width / 2, top: y - height / 2, width, height }];
  };
  const path = ({ from, to }: Edge) => {
    const [start, end] = [placed(from), placed(to)];
    const { points } = graph.edge(key(from), key(to)) as { points: Point[] };
    const [left, right] = [start.x + card.width / 2, end.x - card.width / 2];
    // An edge is level for the width of each column that it passes, so that it clears the cards there.
    const passes = points.filter(({ x }) => columns.has(x) && x > left && x < right);
    const level = passes.flatMap(({ x, y }) => [-1, 1].map((side) => ({ x: x + (side * card.width) / 2, y })));
    return curve([{ x: left, y: start.y }, ...level, { x: right, y: end.y }]);
  };
  const columns = new Set(items.map(({ id }) => placed(id).x));
  const { width = 0, height = 0 } = graph.graph() as { width?: number; height?: number };
  return {
    width,
    height,
    cards: new Map(items.map(({ id }) => box(id))),
    frames: new Map([...groups].map((id) => box(id, groupKey))),
    paths: edges.map(path),
  };
}
