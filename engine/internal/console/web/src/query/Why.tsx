import { plural } from "../format";
import type { NodeTrace, Verdict } from "../types";
import { NodeLink } from "./links";

const shortJourney = 16;

interface Props {
  ids: string[];
  id?: string;
  verdicts: Verdict[];
  nodes: NodeTrace[];
  outputs: string[];
  onFollow: (id: string) => void;
  onSelect: (node: string) => void;
}

/** The drops that decided it: not those in a channel whose loss another made good further on. */
function lastDrops(verdicts: Verdict[], nodes: NodeTrace[]): Verdict[] {
  const met = new Set(verdicts.filter((v) => v.outcome !== "absent").map((v) => v.node));
  const metLater = new Set<string>();
  for (const { id, inputs } of nodes.toReversed()) {
    if (met.has(id) || metLater.has(id)) inputs.forEach((input) => metLater.add(input));
  }
  return verdicts.filter((v) => met.has(v.node) && v.outcome !== "kept" && !metLater.has(v.node));
}

/** The answer in a sentence or two; the steps below it give the evidence. */
function conclusion(id: string, verdicts: Verdict[], nodes: NodeTrace[], outputs: string[]): string {
  const shown = verdicts.filter((v) => v.outcome === "kept" && outputs.includes(v.node));
  if (shown.length > 0)
    return `${id} is ${shown.map((v) => `at position ${String(v.position)} of ${v.node}`).join(" and ")}.`;
  const drops = lastDrops(verdicts, nodes);
  const missing = `${id} is not in ${outputs.join(" or ")}.`;
  if (drops.length === 0) return `${missing} No channel leads to it.`;
  const where = [...new Set(drops.map((v) => v.outcome))].map((outcome) => {
    const names = drops.filter((v) => v.outcome === outcome).map((v) => v.node);
    return `${outcome} at ${names.length > 4 ? plural(names.length, "node") : names.join(", ")}`;
  });
  return `${missing} It was ${where.join("; ")}.`;
}

export function Why({ ids, id, verdicts, nodes, outputs, onFollow, onSelect }: Props) {
  if (id === undefined)
    return (
      <p class="empty">Type an id into “Why?” and run, or click an id in any list, to follow it through the graph.</p>
    );
  const having = (outcome: Verdict["outcome"]) => verdicts.filter((v) => v.outcome === outcome);
  // In a long journey, the steps where nothing happened would hide the others.
  const [absent, kept] = [
    having("absent"),
    verdicts.length > shortJourney ? having("kept").filter((v) => !outputs.includes(v.node)) : [],
  ];
  const met = verdicts.filter((v) => !absent.includes(v) && !kept.includes(v));
  const steps = (list: Verdict[]) => (
    <ol class="steps">
      {list.map(({ node, outcome, detail }) => (
        <li key={node}>
          <span class={`tag ${outcome}`}>{outcome}</span>
          <NodeLink id={node} onSelect={onSelect} />
          <Detail text={detail} />
        </li>
      ))}
    </ol>
  );
  return (
    <div class="why">
      {ids.length > 1 && (
        <p class="row">
          {ids.map((other) => (
            <button key={other} aria-pressed={other === id} onClick={() => onFollow(other)}>
              {other}
            </button>
          ))}
        </p>
      )}
      <p id="conclusion">{conclusion(id, verdicts, nodes, outputs)}</p>
      {steps(met)}
      {kept.length > 0 && (
        <details>
          <summary>Passed on by {plural(kept.length, "node")}</summary>
          {steps(kept)}
        </details>
      )}
      {absent.length > 0 && (
        <details open={met.length === 0 || absent.length <= 4}>
          <summary>Not found by {plural(absent.length, "node")}</summary>
          {steps(absent)}
        </details>
      )}
    </div>
  );
}

/** A verdict's sentence, in which clauses come between backquotes. */
export function Detail({ text }: { text: string }) {
  return <span>{text.split(/`([^`]*)`/).map((piece, i) => (i % 2 ? <code key={i}>{piece}</code> : piece))}</span>;
}
