import { useState } from "preact/hooks";
import { call } from "../api";
import { classes, micros } from "../format";
import { Notice } from "../Notice";
import type { Answer, Fault, NodeTrace } from "../types";

export function lane({ worker, member }: NodeTrace): string {
  return [member, worker < 0 ? "network" : `worker ${String(worker)}`].filter(Boolean).join(", ");
}

export function Timeline({
  answer,
  selected,
  onSelect,
}: {
  answer: Answer;
  selected?: string;
  onSelect: (node: string) => void;
}) {
  const [slowestFirst, setSlowestFirst] = useState(false);
  const order = (node: NodeTrace) => (slowestFirst ? node.start_us - node.end_us : node.start_us);
  const ran = (answer.trace?.nodes ?? [])
    .filter((node) => node.status !== "not_run")
    .sort((a, b) => order(a) - order(b));
  if (ran.length === 0) return <p class="empty">No node ran.</p>;
  const begin = Math.min(...ran.map((node) => node.start_us));
  const span = Math.max(...ran.map((node) => node.end_us)) - begin || 1;
  const bar = (from: number, to: number) => ({
    left: `${String((100 * (from - begin)) / span)}%`,
    width: `${String((100 * (to - from)) / span)}%`,
  });
  return (
    <div class="timeline">
      <p class="row">
        <span class="muted grow">
          The first node began after {micros(begin)}, and the last ended {micros(span)} later. Thin bars are waits for a
          worker.
        </span>
        <button aria-pressed={slowestFirst} onClick={() => setSlowestFirst(!slowestFirst)}>
          Slowest first
        </button>
        {answer.trace_id && <Download id={answer.trace_id} />}
      </p>
      {ran.map((node) => (
        <button
          key={node.id}
          class={classes("span", node.status)}
          aria-current={node.id === selected}
          onClick={() => onSelect(node.id)}
        >
          <code title={node.id}>{node.id}</code>
          <span class="track">
            <i class="wait" style={bar(Math.max(begin, node.start_us - node.wait_us), node.start_us)} />
            <i style={bar(node.start_us, node.end_us)} />
          </span>
          <span class="numeric">{micros(node.end_us - node.start_us)}</span>
          <span class="muted" title={lane(node)}>
            {lane(node)}
          </span>
        </button>
      ))}
    </div>
  );
}

/** A plain link would not carry the token. */
function Download({ id }: { id: string }) {
  const [failure, setFailure] = useState<Fault>();
  const save = async () => {
    const { text, error } = await call(`v1/traces/${encodeURIComponent(id)}/timeline`);
    setFailure(error);
    if (error) return;
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: `trace-${id}.json` }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <>
      <button title="In Chrome's trace-event format" onClick={() => void save()}>
        Download
      </button>
      {failure && <Notice title={failure.code}>{failure.message}</Notice>}
    </>
  );
}
