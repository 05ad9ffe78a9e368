import { cause, count, micros, plain, plural } from "../format";
import { Notice } from "../Notice";
import { Table } from "../Table";
import type { NodeTrace, Verdict } from "../types";
import { type Dag, definitionOf } from "./document";
import { candidateColumns, NodeLink } from "./links";
import { lane } from "./Timeline";
import { Detail } from "./Why";

interface Props {
  node: NodeTrace;
  nodes: NodeTrace[];
  dag: Dag;
  /** The id that the verdict is about. */
  about?: string;
  verdict?: Verdict;
  onAsk: (id: string) => void;
  onSelect: (node?: string) => void;
}

export function Inspector({ node, nodes, dag, about, verdict, onAsk, onSelect }: Props) {
  const counts = new Map(nodes.filter((n) => n.status !== "not_run").map((n) => [n.id, count(n.count)]));
  const written = Object.entries(definitionOf(dag, node.id)?.node ?? {}).filter(
    ([key]) => !["id", "op", "in"].includes(key),
  );
  return (
    <aside key={node.id} class="inspector" aria-label="Node">
      <button class="close" aria-label="Close" onClick={() => onSelect()}>
        ×
      </button>
      <h2>
        <code>{node.id}</code> <span class="tag">{node.op}</span>{" "}
        {node.status !== "ok" && <span class={`tag ${node.status}`}>{node.status.replace("_", " ")}</span>}
      </h2>
      {node.error && <Notice title={node.error.code}>{cause(node.error)}</Notice>}
      {verdict && (
        <p class={`notice ${verdict.outcome}`}>
          <strong>{about}</strong> <Detail text={verdict.detail} />
        </p>
      )}
      <dl>
        {node.inputs.length > 0 && (
          <div>
            <dt>in</dt>
            <dd class="inputs">
              {node.inputs.map((id) => (
                <span key={id}>
                  <NodeLink id={id} onSelect={onSelect} /> <span class="muted">{counts.get(id)}</span>
                </span>
              ))}
            </dd>
          </div>
        )}
        {written.map(([key, value]) => (
          <div key={key}>
            <dt>{key}</dt>
            <dd>{plain(value)}</dd>
          </div>
        ))}
      </dl>
      {node.end_us > 0 && (
        <p class="muted">
          {node.candidates.length < node.count && `The first ${count(node.candidates.length)} of `}
          {plural(node.count, "candidate")}, in {micros(node.end_us - node.start_us)} on {lane(node)}.
        </p>
      )}
      {node.candidates.length > 0 && (
        <Table label="Candidates" columns={candidateColumns(onAsk)} rows={node.candidates} />
      )}
    </aside>
  );
}
