// What the text of a DAG says before the node has compiled it. It may be half written.

import { plain } from "../format";
import { asList, asObject } from "../json";
import type { Fault, NodeTrace } from "../types";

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

/** Finds a table in which the DAG looks a parameter up as a key. */
export function tableKeyedBy(dag: Dag, param: string): string | undefined {
  const keyed = [dag, ...Object.values(asObject(dag.templates))]
    .flatMap(nodesOf)
    .find((node) => node.table && !node.cluster && [node.key, node.keys].flat().includes(`$${param}`));
  return typeof keyed?.table === "string" ? keyed.table : undefined;
}

export interface Definition {
  node: Dag;
  /** The keys and indexes that lead to it from the DAG. */
  path: (string | number)[];
}

/** Finds where a node is written. One such as recall/wide/found is in a template. */
export function definitionOf(dag: Dag, id: string): Definition | undefined {
  let found: Definition | undefined;
  // A slash in an id is an error, but that must be marked in the right place too.
  const names = nodesOf(dag).some((node) => node.id === id) ? [id] : id.split("/");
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

/** A fault in a template's own text names the node as it is called there, after the template. */
function templateAtFault(dag: Dag, { message }: Fault): string | undefined {
  return Object.keys(asObject(dag.templates)).find((name) => message.startsWith(`template ${name}: `));
}

/** Finds the text that caused a fault. */
export function definitionAtFault(dag: Dag, fault: Fault): Definition | undefined {
  const name = templateAtFault(dag, fault);
  if (name === undefined) return fault.node === undefined ? undefined : definitionOf(dag, fault.node);
  const template = asObject(asObject(dag.templates)[name]);
  const { node = template, path = [] } = definitionOf(template, fault.node ?? "") ?? {};
  return { node, path: ["templates", name, ...path] };
}

/** Finds the drawn node that caused a fault, or that holds the one that did. */
export function nodeAtFault(dag: Dag, nodes: NodeTrace[], fault: Fault): NodeTrace | undefined {
  const template = templateAtFault(dag, fault);
  if (template === undefined)
    return nodes.find(({ id }) => id === fault.node) ?? nodes.find(({ id }) => fault.node?.startsWith(`${id}/`));
  const users = new Set<unknown>([template]); // which grows while it is walked
  for (const used of users) {
    for (const [name, body] of Object.entries(asObject(dag.templates))) {
      if (nodesOf(body).some((node) => node.template === used)) users.add(name);
    }
  }
  const subgraph = nodesOf(dag).find((node) => users.has(node.template));
  return nodes.find(({ id }) => id === subgraph?.id);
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
