// What the text of a DAG says before the node has compiled it. It may be half written.

import { plain } from "../format";
import { asList, asObject } from "../json";
import type { NodeTrace } from "../types";

export type Dag = Record<string, unknown>;

export interface Param {
  name: string;
  type: string;
  /** The default as one would type it; undefined if the parameter is required. */
  fallback?: string;
}

export function paramsOf(dag: Dag): Param[] {
  return Object.entries(asObject(dag.params)).map(([name, declared]) => {
    const { type, default: fallback } = asObject(declared);
    return { name, type: plain(type ?? ""), fallback: fallback === undefined ? undefined : plain(fallback ?? "") };
  });
}

function nodesOf(scope: unknown): Dag[] {
  return asList(asObject(scope).nodes).map(asObject);
}

export interface Definition {
  node: Dag;
  /** The keys and indexes that lead to it from the DAG. */
  path: (string | number)[];
}

/** Finds where a node is written. One such as recall/wide/found is in a template. */
export function definitionOf(dag: Dag, id: string): Definition | undefined {
  let found: Definition | undefined;
  const names = id.split("/");
  // Under a subgraph with "each", the instance's name comes first.
  for (let i = 0; i < names.length; i += found.node.each === undefined ? 1 : 2) {
    const name = names[i];
    const template = found && plain(found.node.template);
    const nodes = nodesOf(template === undefined ? dag : asObject(dag.templates)[template]);
    const index = nodes.findIndex((node) => node.id === name);
    const node = nodes[index];
    if (!node) break;
    found = { node, path: [...(template === undefined ? [] : ["templates", template]), "nodes", index] };
  }
  return found;
}

/** Outlines the graph for a DAG that has not run, or does not compile. Subgraphs stay single nodes. */
export function sketch(dag: Dag): NodeTrace[] {
  const written = new Map(nodesOf(dag).map((node) => [plain(node.id), node]));
  const known = (names: unknown[]) =>
    [...new Set(names.map((name) => plain(asObject(name).node ?? name)))].filter((name) => written.has(name));
  return [...written].map(([id, node]) => ({
    id,
    op: plain(node.op),
    inputs: known([node.in, node.slots, node.cases].flatMap((inputs) => asList(inputs))),
    reads: known([...asList(node.exclude), ...[...plain(node).matchAll(/\$(\w+)/g)].map((match) => match[1])]),
    tables: typeof node.table === "string" ? [node.table] : [],
    status: "not_run",
    count: 0,
    candidates: [],
    wait_us: 0,
    start_us: 0,
    end_us: 0,
    worker: 0,
    member: "",
  }));
}
